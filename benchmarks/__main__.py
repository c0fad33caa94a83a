"""Every comparison with a peer, and then each figure beside its target: `python -m benchmarks`.

It takes about an hour on two cores, most of it for the peer on the real model.
"""

import argparse
import subprocess
import sys

from benchmarks.targets import MET, MISSED

PARTS = ["overhead", "browser_speed", "small_model"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--skip", choices=PARTS, action="append", default=[])
skipped, verdicts = parser.parse_args().skip, []
for part in (part for part in PARTS if part not in skipped):
    print(f"\n== {part}", flush=True)
    command = [sys.executable, "-u", "-m", f"benchmarks.{part}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            if line.startswith((MET, MISSED)):
                verdicts.append(line)
    if process.returncode:
        verdicts.append(f"{MISSED}{part} exited with {process.returncode}\n")
print("\n== targets\n", *verdicts, sep="", end="")
sys.exit(any(line.startswith(MISSED) for line in verdicts))
