"""A 1,000-step run through a 16k window on each protocol, against the strict scripted server.

python -m benchmarks.long_run [--steps 1000]
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from app.config import Settings
from tests.rigs.long_run import long_run
from tests.rigs.models import PROTOCOLS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps = parser.parse_args().steps
    # A step's cost rises and falls with each compaction, so a sample spans several of them.
    span = steps * 2 // 5
    print(f"CPU a step is the mean of the first and of the last {span} steps.")
    print("protocol   refused  with task  extend   early ms  late ms  late/early")
    for protocol in PROTOCOLS:
        with tempfile.TemporaryDirectory() as folder:
            settings = Settings(home=Path(folder, "home"), workspace_root=Path(folder, "work"))
            run = asyncio.run(long_run(protocol, steps, settings=settings))
        if run.answer != "Done":
            raise SystemExit(f"{protocol} did not finish: {run.answer}")
        early = (run.cpu[span] - run.cpu[0]) / span * 1000
        late = (run.cpu[-1] - run.cpu[-1 - span]) / span * 1000
        print(
            f"{protocol:10} {len(run.refused):7} {run.with_task / run.requests:10.1%} "
            f"{run.extensions / run.requests:7.1%} {early:10.2f} {late:8.2f} {late / early:11.2f}"
        )


if __name__ == "__main__":
    main()
