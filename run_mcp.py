"""The same as `openmanus mcp`."""

import sys

from app.cli import main

if __name__ == "__main__":
    main(["mcp", *sys.argv[1:]])
