"""Serves a workspace's files: as downloads, and as a site in an origin of its own."""

import hmac
import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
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


def file_response(folder: str, name: str, media_type: str, headers: dict[str, str]) -> Response:
    try:
        file = Workspace(Path(folder)).open(name)
    except (OSError, ValueError, ToolError):
        raise HTTPException(404, "There is no such file in the workspace.") from None
    return StreamingResponse(_pieces(file), headers=headers, media_type=media_type)


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 20), b"")


def download(folder: str, name: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], errors='replace')}"
    headers = {"Content-Disposition": disposition}
    return file_response(folder, name, "application/octet-stream", headers)


class Previews:
    """Each workspace gets a host under .localhost, whose unguessable name is the permission."""

    def __init__(self, token: str) -> None:
        self._key = token.encode()
        self._folders: dict[str, str] = {}

    def host_for(self, folder: str) -> str:
        host = f"{hmac.digest(self._key, folder.encode(), 'sha256').hex()[:32]}.localhost"
        self._folders[host] = folder
        return host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["path"].removeprefix("/")
        name += "index.html" if not name or name.endswith("/") else ""
        media_type = mimetypes.guess_type(name)[0] or "text/plain"
        try:
            folder = self._folders[host_name(Request(scope).headers)]
            response = file_response(folder, name, media_type, PREVIEW_HEADERS)
        except (KeyError, HTTPException):
            response = PlainTextResponse("Not found.", 404, PREVIEW_HEADERS)
        await response(scope, receive, send)
