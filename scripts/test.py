"""Installs what the tests need, and runs them. Arguments go to pytest."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environment import BIN, ROOT, install

# The Debian package for each program. Tests that lack one are skipped, and say so.
PROGRAMS = {
    "chromium": "chromium",
    "dockerd": "docker.io",
    "debootstrap": "debootstrap",
    "git": "git",
    "npm": "npm",
}


def install_programs() -> None:
    missing = [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    if sys.platform == "linux" and not os.path.isdir("/usr/share/fonts/opentype/noto"):
        missing.append("fonts-noto-cjk")
    if not missing:
        return
    if not (shutil.which("apt-get") and os.geteuid() == 0):
        print(f"Not installed, so some tests may be skipped: {', '.join(missing)}")
        return
    quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    apt = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends"]
    subprocess.run([*apt, *missing], env=quiet, stdout=subprocess.DEVNULL, check=True)


with ThreadPoolExecutor() as pool:
    programs = pool.submit(install_programs)
    install("dev")
programs.result()
environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
environment.pop("PYTHONDONTWRITEBYTECODE", None)  # many tests start a new interpreter
# One worker more than cores, as many tests wait. A real model needs every core, so it goes last.
side_by_side = ["-n", str(min(8, (os.cpu_count() or 1) + 1)), "--dist", "worksteal"]
everything = [[*side_by_side, "-m", "not real_model"], ["-m", "real_model"]]
rounds = [sys.argv[1:]] if sys.argv[1:] else everything
pytest = [str(BIN / "python"), "-m", "pytest", "-q"]
codes = [subprocess.run([*pytest, *each], cwd=ROOT, env=environment).returncode for each in rounds]
sys.exit(any(codes))
