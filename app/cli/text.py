"""Text on a terminal: shown harmlessly, fitted to its width, and read as yes or no."""

import re
import shutil
import sys

# Escape sequences could rewrite the screen, and direction marks could disguise a command.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def is_yes(reply: str) -> bool:
    return reply.strip().lower() in ("y", "yes")


def confirmed(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return is_yes(sys.stdin.readline())


def fitted(text: str, reserved: int = 0) -> str:
    """One line that fits the terminal beside `reserved` other characters."""
    width = max(shutil.get_terminal_size((140, 24)).columns - reserved, 20)
    line = harmless(" ".join(text[:1000].split()))
    return line if len(line) <= width else f"{line[: width - 3]}..."
