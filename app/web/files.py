"""Serves a workspace's files: as downloads, and as a site in an origin of its own."""

import codecs
import hmac
import mimetypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, RedirectResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from app.exceptions import ToolError
from app.web.guard import host_name
from app.workspace import Workspace

# What the agent built may run its scripts, and can load or send nothing beyond its own files.
PREVIEW_HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "form-action 'self'; sandbox allow-scripts allow-same-origin allow-forms allow-modals "
    "allow-pointer-lock allow-downloads",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _open(folder: str, name: str) -> BinaryIO | None:
    with suppress(OSError, ValueError, ToolError):
        return Workspace(Path(folder)).open(name)
    return None


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 20), b"")


def download(folder: str, name: str) -> Response:
    if not (file := _open(folder, name)):
        raise HTTPException(404, "There is no such file in the workspace.")
    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], errors='replace')}"
    headers = {"Content-Disposition": disposition}
    return StreamingResponse(_pieces(file), headers=headers, media_type="application/octet-stream")


class Previews:
    """Each workspace gets a host under .localhost, whose unguessable name is the permission."""

    def __init__(self, token: str) -> None:
        self._key = token.encode()
        self._folders: dict[str, str] = {}

    def host_for(self, folder: str) -> str:
        host = f"{hmac.digest(self._key, os.fsencode(folder), 'sha256').hex()[:32]}.localhost"
        self._folders[host] = folder
        return host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        folder = self._folders.get(host_name(Headers(scope=scope)))
        response = _page(folder, scope["path"].removeprefix("/")) if folder else None
        response = response or PlainTextResponse("Not found.", 404)
        response.headers.update(PREVIEW_HEADERS)
        await response(scope, receive, send)


def _page(folder: str, name: str) -> Response | None:
    name += "index.html" if not name or name.endswith("/") else ""
    if file := _open(folder, name):
        return StreamingResponse(_pieces(file), headers={"Content-Type": _type_of(name, file)})
    if index := _open(folder, f"{name}/index.html"):  # its relative links need the slash
        index.close()
        return RedirectResponse(f"/{quote(name)}/")
    return None


def _type_of(name: str, file: BinaryIO) -> str:
    kind = mimetypes.guess_type(name, strict=False)[0] or "text/plain"
    head = file.read(65536)
    file.seek(0)
    with suppress(UnicodeError):  # otherwise the page's own <meta charset> must have its say
        codecs.getincrementaldecoder("utf-8")().decode(head)
        kind += "; charset=utf-8" if kind.startswith("text/") else ""
    return kind
