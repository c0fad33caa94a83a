"""Sets the project up on first use, then runs `openmanus` with these arguments."""

import os
import signal
import subprocess
import sys

from environment import BIN, install

install("local,data,web")
command = [str(BIN / "openmanus"), *sys.argv[1:]]
if os.name == "nt":  # Windows cannot replace a process
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.run(command).returncode)
os.execv(command[0], command)
