"""The same as `openmanus flow`."""

import sys

from app.cli import main

if __name__ == "__main__":
    main(["flow", *sys.argv[1:]])
