"""Reads a workbook in a child process, which is this file run as a program.

The library makes room for every cell between the first and the last that is filled. One stray
value in a far corner takes up to 3 GB, and when that is refused it aborts its process.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from io import BytesIO
from typing import Any

Sheets = dict[str, list[list[Any]]]
MAX_CELLS = 20_000_000
BYTES_PER_CELL, BYTES_PER_UNPACKED_BYTE = 40, 20
OUT_OF_ROOM = (b"Cell limit exceeded", b"memory allocation of", b"MemoryError")
TOO_WIDE = (
    f"The workbook spans more than {MAX_CELLS // 10**6} million cells. "
    "If a stray value lies far from the table, delete it."
)


def read_in_child(content: bytes, unpacked_size: int) -> Sheets | None:
    """None if it spans too many cells."""
    memory = MAX_CELLS * BYTES_PER_CELL + unpacked_size * BYTES_PER_UNPACKED_BYTE
    command = [sys.executable, "-E", "-P", __file__, str(memory)]
    child = subprocess.run(command, input=content, capture_output=True)
    if any(sign in child.stderr for sign in OUT_OF_ROOM):
        return None
    if child.returncode:
        raise ValueError(child.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    sheets: Sheets | None = pickle.loads(child.stdout)
    return sheets


def _read(content: bytes) -> Sheets | None:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    book = CalamineWorkbook.from_filelike(BytesIO(content))
    knows_merges = b"opendocument" not in content[:100]
    sheets, cells = {}, 0
    for name in (each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet):
        sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
        last_row, last_column = sheet.end or (0, 0)
        if (cells := cells + (last_row + 1) * (last_column + 1)) > MAX_CELLS:
            return None
        sheets[name] = grid = sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if knows_merges else []:
            # A label that is merged over several rows belongs to each. A number counts once.
            if (
                top < last_row
                and left <= last_column
                and not isinstance(grid[top][left], int | float)
            ):
                for row in grid[top : bottom + 1]:
                    row[left] = grid[top][left]
    return sheets


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # Windows and macOS have no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
    pickle.dump(_read(sys.stdin.buffer.read()), sys.stdout.buffer)
