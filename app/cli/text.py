"""Makes text from a model, a tool or a file name fit for a terminal."""

import re
import shutil

# Escape sequences could rewrite the screen, and direction marks could disguise a command.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, reserved: int = 0) -> str:
    width = max(shutil.get_terminal_size((120, 24)).columns - reserved, 20)
    line = harmless(" ".join(text[:1000].split()))
    return line if len(line) <= width else f"{line[: width - 3]}..."
