"""The routes under /tasks."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from app.events import AnyEvent
from app.web.board import Task
from app.web.bodies import Decision, NewFork, NewMessage, NewTask, documented, read_body
from app.web.desk import Desk
from app.web.files import download
from app.workspace import Workspace


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]
Offset = Annotated[int, Query(ge=0, lt=2**62)]
router = APIRouter(prefix="/tasks")


class Accepted(BaseModel):
    task_id: str


class Log(BaseModel):
    events: list[AnyEvent]
    offset: int
    """Ask for this next."""
    done: bool
    """The run is at rest, and there are no more events."""


class File(BaseModel):
    path: str
    size: int
    modified: float


class Files(BaseModel):
    files: list[File]
    preview_url: str
    """Add a path to see that file in an isolated origin. Whoever has it can read these files."""


@router.post("", status_code=202, openapi_extra=documented(NewTask))
async def create_task(request: Request, desk: TheDesk) -> Accepted:
    """Queue a run, and return its id at once."""
    body, uploads = await read_body(request, NewTask)
    return Accepted(task_id=await desk.submit(body.prompt, body.agent, uploads))


@router.get("")
async def list_tasks(
    desk: TheDesk, offset: Offset = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Task]:
    """Newest first, with the runs that were made in a terminal."""
    return await desk.board.listing(offset, limit)


@router.get("/{task_id}")
async def get_task(task_id: str, desk: TheDesk) -> Task:
    """Its status, and its result once it has ended."""
    return await desk.board.get(task_id, result=True)


@router.delete("/{task_id}", status_code=204)
async def delete_task(task_id: str, desk: TheDesk) -> None:
    """Delete its journal and snapshots. The workspace stays."""
    await desk.delete(task_id)


@router.get(
    "/{task_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream_events(
    task_id: str,
    desk: TheDesk,
    offset: Offset = 0,
    last_event_id: Annotated[int, Header(ge=0, lt=2**62)] = 0,
) -> Response:
    """Server-sent events, until the run is at rest. Send Last-Event-ID to go on after a break."""
    await desk.readable(task_id)

    async def frames() -> AsyncIterator[bytes]:
        async for batch in desk.streams.follow(task_id, last_event_id or offset):
            yield b"".join(b"id: %d\ndata: %b\n\n" % each for each in batch) or b":\n\n"

    return StreamingResponse(frames(), media_type="text/event-stream")


@router.get("/{task_id}/log", response_model=Log)
async def read_log(task_id: str, desk: TheDesk, offset: Offset = 0) -> Response:
    """The same events for polling, up to 1,000 at a time."""
    at_rest = not (await desk.readable(task_id)).active
    lines = desk.streams.lines(task_id, offset)
    offset = lines[-1][0] if lines else offset
    done = b"true" if at_rest and not desk.streams.lines(task_id, offset, 1) else b"false"
    events = b",".join(line for _, line in lines)  # they are JSON already
    body = b'{"events":[%b],"offset":%d,"done":%b}' % (events, offset, done)
    return Response(body, media_type="application/json")


@router.post("/{task_id}/messages", status_code=202, openapi_extra=documented(NewMessage))
async def send_message(task_id: str, request: Request, desk: TheDesk) -> Accepted:
    """A follow-up, an answer, or words for a run under way. Without a prompt, it resumes."""
    body, uploads = await read_body(request, NewMessage)
    await desk.send(task_id, body.prompt, uploads)
    return Accepted(task_id=task_id)


@router.post("/{task_id}/approval", status_code=202)
async def decide(task_id: str, body: Decision, desk: TheDesk) -> Accepted:
    """Allow or refuse the calls in the task's `approvals`, and go on."""
    await desk.decide(task_id, body.approved, body.prompt, body.call_id)
    return Accepted(task_id=task_id)


@router.post("/{task_id}/cancel", status_code=202)
async def cancel_task(task_id: str, desk: TheDesk) -> Accepted:
    """Stop it. It ends as `interrupted`, and can be resumed."""
    await desk.cancel(task_id)
    return Accepted(task_id=task_id)


@router.post("/{task_id}/fork", status_code=202)
async def fork_task(task_id: str, body: NewFork, desk: TheDesk) -> Accepted:
    """Start a new run from the conversation and the files after a step."""
    return Accepted(task_id=await desk.fork(task_id, body.step, body.prompt))


@router.get("/{task_id}/files")
async def list_files(task_id: str, request: Request, desk: TheDesk) -> Files:
    """The workspace's files, shallow ones first."""
    folder = (await desk.readable(task_id)).workspace
    found = await asyncio.to_thread(lambda: list(Workspace(Path(folder)).walk()))
    files = [
        File(path=name.encode(errors="replace").decode(), size=s.st_size, modified=s.st_mtime)
        for name, s in found
    ]
    host = request.app.state.previews.host_for(folder)
    return Files(files=files, preview_url=f"http://{host}:{request.url.port or 80}/")


@router.get(
    "/{task_id}/files/{path:path}",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
async def download_file(task_id: str, path: str, desk: TheDesk) -> Response:
    """One file. No symlink is followed."""
    return download((await desk.readable(task_id)).workspace, path)
