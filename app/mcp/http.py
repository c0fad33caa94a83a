"""Streamable HTTP on loopback, for callers that hold the token."""

from typing import Any

import uvicorn
from mcp.server.lowlevel import Server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from app.serving import holds_token

HOST = "127.0.0.1"


def _behind_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or holds_token(
            Headers(scope=scope).get("authorization", ""), token
        ):
            return await app(scope, receive, send)
        hint = 'Send the header "Authorization: Bearer TOKEN".'
        refusal = PlainTextResponse(hint, 401, {"WWW-Authenticate": "Bearer"})
        return await refusal(scope, receive, send)

    return guarded


def http_server(server: Server[Any], token: str) -> uvicorn.Server:
    # Given a loopback host, the SDK refuses any other Host or Origin.
    app = _behind_token(server.streamable_http_app(host=HOST), token)
    return uvicorn.Server(
        uvicorn.Config(app, log_config=None, ws="none", lifespan="on", timeout_graceful_shutdown=1)
    )
