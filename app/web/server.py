"""Puts the app together, and serves it."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.types import ASGIApp

from app import runs
from app.claim import Claim
from app.config import Settings
from app.exceptions import ConfigError, OpenManusError
from app.journal import CannotRecord
from app.runs.delivery import Courier
from app.web import api
from app.web.desk import Desk, NotNow
from app.web.files import Previews
from app.web.guard import A2A_CARD, Guard, server_token
from app.web.queue import Dispatch, QueueFull

STATIC = Path(__file__).with_name("static")
STATUS_CODES: dict[type, int] = {
    runs.NoSuchRun: 404,
    NotNow: 409,
    runs.RunBusy: 409,
    runs.UnreadableJournal: 409,
    QueueFull: 429,
    CannotRecord: 507,
}


class Problem(BaseModel):
    detail: str


class Info(BaseModel):
    agents: list[str]
    max_upload_mb: int
    model: str | None = None
    sandbox: str | None = None
    problem: str | None = None
    """Why no run can start, such as that no model is set, and how to put it right."""


def create_app(settings: Settings, dispatch: Dispatch | None = None) -> FastAPI:
    token = settings.server.token = server_token(settings)  # in the settings, it is masked
    desk = Desk(settings, dispatch or Courier(settings))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        desk.queue.open()
        yield
        await desk.queue.close()

    # The stock docs page loads its script from a CDN.
    app = FastAPI(title="openmanus", lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.desk, app.state.previews = desk, Previews(token)
    app.add_middleware(Guard, app.state.previews, settings, token)
    for kind in (OpenManusError, RequestValidationError, OSError):
        app.add_exception_handler(kind, _refuse)
    needs_token = [Depends(HTTPBearer(auto_error=False))]  # for the docs: `Guard` enforces it
    app.include_router(api.router, dependencies=needs_token, responses={"4XX": {"model": Problem}})
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/info", dependencies=needs_token)
    async def info() -> Info:
        """What this server can run."""
        found = Info(agents=desk.agents, max_upload_mb=settings.server.max_upload_mb)
        try:
            found.sandbox = desk.check()
            found.model = settings.llm["default"].model if "default" in settings.llm else None
        except ConfigError as error:
            found.problem = error.message
        return found

    @cache
    def a2a() -> ASGIApp:  # its SDK is slow to import, and most servers never need it
        from app.web.agent2agent import create_a2a

        return create_a2a(desk)

    async def answer_a2a(request: Request) -> Any:
        return await asyncio.to_thread(a2a)

    app.add_route("/a2a", answer_a2a, ["POST"], include_in_schema=False)
    app.add_route(A2A_CARD, answer_a2a, include_in_schema=False)
    app.add_route("/", lambda _: FileResponse(STATIC / "index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(STATIC / "docs.html"), include_in_schema=False)
    return app


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        faults = (": ".join([*map(str, each["loc"][-1:]), each["msg"]]) for each in error.errors())
        detail = "; ".join(faults)
    else:
        detail = str(error)
    status = 507 if isinstance(error, OSError) else STATUS_CODES.get(type(error), 422)
    headers = {"Retry-After": "5"} if status == 429 else None
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=3)
        super().__init__(config)
        self.desk: Desk = app.state.desk

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self.desk.queue.close()  # first, or the open event streams would hold everything up
        await super().shutdown(sockets)


def serve(app: FastAPI, listener: socket.socket) -> None:
    asyncio.run(Server(app).serve([listener]))


def only_server(settings: Settings) -> "closing[Claim]":
    """Two servers on one home folder would both deliver its queue."""
    folder = settings.home / "server"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return closing(Claim(folder))
    except runs.RunBusy:
        raise ConfigError(f"Another server is already using {settings.home}.") from None
