"""The messages between host and worker: a line of JSON, then `size` bytes."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

MAX_HEADER = 64_000_000
MAX_CONTENT = 256_000_000


def pack(header: dict[str, Any], content: bytes = b"") -> bytes:
    return json.dumps({**header, "size": len(content)}).encode() + b"\n" + content


def unpack(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """The next message. Raises EOFError when the other side is gone."""
    line = stream.readline(MAX_HEADER)
    if not line.endswith(b"\n"):
        raise EOFError
    header = json.loads(line)
    size = header.pop("size")
    if not 0 <= size <= MAX_CONTENT:
        raise ValueError(f"a message of {size} bytes")
    content = stream.read(size)
    if len(content) < size:
        raise EOFError
    return header, content
