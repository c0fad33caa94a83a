"""This API runs code, so a request must name our host, come from our page and hold the token."""

import os
import re
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.claim import owner_only
from app.config import Settings
from app.exceptions import ConfigError
from app.serving import holds_token

LOOPBACK = ("localhost", "127.0.0.1", "::1")
A2A_CARD = "/.well-known/agent-card.json"
PUBLIC = ("/", "/docs", "/openapi.json", A2A_CARD)
TAKES_FILES = re.compile(r"/tasks(/[^/]+/messages)?")
MAX_JSON_BYTES = 4_000_000
SAFE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-src http://*.localhost:*; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def server_token(settings: Settings) -> str:
    """It is kept, so that links and programs still work after a restart."""
    if chosen := settings.server.token or os.environ.get("OPENMANUS_TOKEN", "").strip():
        if not re.fullmatch(r"[\w.~+/=-]{16,}", chosen, re.ASCII):
            raise ConfigError("The token must be 16 or more letters, digits or any of -_.~+/=")
        return chosen
    path = settings.home / "server-token"
    if not path.exists() or not path.stat().st_size:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "w", opener=owner_only) as file:
            file.write(secrets.token_urlsafe(24))
    return path.read_text().strip()


def host_name(headers: Headers) -> str:
    try:
        host = urlsplit(f"//{headers.get('host', '')}")
        return host.hostname if host.hostname and host.port != 0 else ""
    except ValueError:
        return ""


class Guard:
    """The token travels in a header only. A cookie would go to every port of localhost."""

    def __init__(self, app: ASGIApp, previews: ASGIApp, settings: Settings, token: str) -> None:
        self.app, self.previews, self.token = app, previews, token
        self.hosts = {*LOOPBACK, *map(str.lower, settings.server.allowed_hosts)}
        self.max_upload = settings.server.max_upload_mb * 10**6

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        if (host := host_name(headers)).endswith(".localhost") and host not in self.hosts:
            return await self.previews(scope, receive, send)
        is_form = headers.get("content-type", "").startswith("multipart/")
        has_files = scope["path"] == "/a2a" or (is_form and TAKES_FILES.fullmatch(scope["path"]))
        limit, received = self.max_upload if has_files else MAX_JSON_BYTES, 0
        too_big = HTTPException(413, f"The request is over the limit of {limit // 10**6} MB.")

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_big
            return message

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFE_HEADERS)
            await send(message)

        announced = int(headers.get("content-length", 0))
        if refusal := self._refusal(scope["path"], headers) or (announced > limit and too_big):
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            return await response(scope, receive, send_safely)
        return await self.app(scope, receive_within_limit, send_safely)

    def _refusal(self, path: str, headers: Headers) -> HTTPException | None:
        if host_name(headers) not in self.hosts:
            return HTTPException(421, "Unknown Host. Add it to allowed_hosts under [server].")
        if "origin" in headers and headers["origin"].partition("://")[2] != headers["host"]:
            return HTTPException(403, "Requests from other sites are refused.")
        if path in PUBLIC or path.startswith("/static/"):
            return None
        if holds_token(headers.get("authorization", ""), self.token):
            return None
        hint = 'Send the header "Authorization: Bearer TOKEN", with the token of the printed link.'
        return HTTPException(401, hint, {"WWW-Authenticate": "Bearer"})
