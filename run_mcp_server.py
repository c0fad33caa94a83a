"""The same as `openmanus mcp-server`."""

import sys

from app.cli import main

if __name__ == "__main__":
    main(["mcp-server", *sys.argv[1:]])
