"""Changes to text files that leave every other byte as it was."""

import re
from dataclasses import dataclass
from io import StringIO

from app.exceptions import ToolError
from app.sandbox.text import BOM, encoding_of

LINE_END = re.compile(r"\r\n|\r|\n")
NEWLINE = re.compile(r"\r?\n")
ANY_LINE_END = r"(?:\r\n?+|\n(?<!\r\n))"
MAX_EDITED_BYTES = 50_000_000
MAX_LISTED_MATCHES = 20


def _lines(text: str) -> list[str]:
    """With their endings. `str.splitlines` would also split at a form feed."""
    return StringIO(text, newline="").readlines()


class TextFile:
    def __init__(self, path: str, content: bytes) -> None:
        if len(content) > MAX_EDITED_BYTES:
            raise ToolError(f"{path} is over 50 MB. Work on it with code.")
        self.path, self.encoding = path, encoding_of(content)
        text = content.decode(self.encoding, errors="replace")
        if text.encode(self.encoding, errors="replace") != content:  # odd bytes must stay
            self.encoding = "utf-8" if self.encoding == "utf-8" else "ascii"
            text = content.decode(self.encoding, errors="surrogateescape")
        if "\0" in text:
            raise ToolError(f"{path} is not a text file. Work on it with code.")
        self.bom = BOM if text.startswith(BOM) else ""
        self.text = text.removeprefix(BOM)

    def lines(self) -> list[str]:
        return _lines(self.text)

    def line_at(self, offset: int) -> int:
        before = self.text[:offset]
        return before.count("\n") + before.count("\r") - before.count("\r\n") + 1

    def splice(self, start: int, end: int, new: str) -> bytes:
        """The file with `new` from `start` to `end`, in the line endings used at that place."""
        if nearby := NEWLINE.search(self.text, start) or LINE_END.search(self.text):
            new = NEWLINE.sub(nearby[0], new)
        text = self.bom + self.text[:start] + new + self.text[end:]
        try:
            return text.encode(self.encoding, errors="surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.path} is in {self.encoding}, which cannot hold "
                f"{error.object[error.start]!a}. Nothing was changed."
            ) from None

    def find(self, old: str) -> tuple[int, int]:
        """The one place where `old` is, whatever the line endings of either."""
        pattern = ANY_LINE_END.join(map(re.escape, LINE_END.split(old.removeprefix(BOM))))
        search, start = re.compile(pattern).search, 0
        matches: list[re.Match[str]] = []
        while len(matches) < MAX_LISTED_MATCHES and (match := search(self.text, start)):
            matches.append(match)
            start = match.start() + 1  # overlapping matches are ambiguous too
        if len(matches) == 1:
            return matches[0].span()
        if matches:
            lines = ", ".join(str(self.line_at(match.start())) for match in matches)
            raise ToolError(
                f"old_str occurs more than once in {self.path}, at lines {lines}. "
                "Include enough of the text around it to make it unique."
            )
        hint = "View the file, and copy the text exactly."
        if old.split() and (near := re.search(r"\s+".join(map(re.escape, old.split())), self.text)):
            hint = f"Line {self.line_at(near.start())} differs only in spacing: {near[0][:500]!r}"
        raise ToolError(f"old_str was not found in {self.path}. {hint}")

    def insert(self, after_line: int, new: str) -> bytes:
        lines = self.lines()
        if not 0 <= after_line <= len(lines):
            raise ToolError(f"insert_line must be from 0 to {len(lines)}, not {after_line}.")
        offset = sum(map(len, lines[:after_line]))
        if offset and self.text[offset - 1] not in "\r\n":  # the last line has no ending
            return self.splice(offset, offset, "\n" + new)
        return self.splice(offset, offset, new if new.endswith("\n") else new + "\n")

    def numbered(self, first: int = 1, last: int | None = None) -> str:
        lines = enumerate(self.lines()[first - 1 : last], first)
        text = "\n".join(f"{number}\t" + line.rstrip("\r\n") for number, line in lines)
        return text.encode(errors="replace").decode()


@dataclass
class Change:
    """None stands for a file that does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    lines: tuple[int, int] | None = None
    """Where the new text is."""

    def diff(self) -> str:
        from difflib import unified_diff

        try:
            old, new = (
                TextFile(self.path, each or b"").lines() for each in (self.before, self.after)
            )
        except ToolError:  # what is replaced is no text
            old = [f"({len(self.before or b'')} bytes that are not text)\n"]
            new = _lines((self.after or b"").decode(errors="replace"))
        names = ["/dev/null" if each is None else self.path for each in (self.before, self.after)]
        lines = unified_diff(old, new, names[0], names[1])
        diff = "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            for line in lines
        )
        return diff or f"Write {self.path}, with no change to its text."
