"""Our runs, events and files as Agent2Agent's tasks, messages and artifacts."""

import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote

from a2a import types
from a2a.types import Part, TaskState
from a2a.utils import errors

from app.events import ModelReply, RunFinished, RunStarted, parse_event
from app.exceptions import ConfigError
from app.journal import is_type
from app.schema import Status
from app.web.board import Task
from app.web.bodies import MAX_FILES, file_name
from app.web.desk import Upload
from app.workspace import Workspace

INLINE_BYTES = 20_000_000
"""For a task's files together. The rest are links."""
origin: ContextVar[str] = ContextVar("origin")
"""The server's address, as the client of this request reaches it."""
WORKING, COMPLETED = TaskState.TASK_STATE_WORKING, TaskState.TASK_STATE_COMPLETED
FAILED, CANCELED = TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_CANCELED
ENDED = (COMPLETED, FAILED, CANCELED)
STATES = {
    Status.SUCCESS: COMPLETED,
    Status.INTERRUPTED: CANCELED,
    Status.NEEDS_INPUT: TaskState.TASK_STATE_INPUT_REQUIRED,
}


class TaskId(NamedTuple):
    run_id: str
    offset: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"(.+)\.([0-9]{1,15})", text)):
            raise errors.TaskNotFoundError
        return cls(found[1], int(found[2]))

    def __str__(self) -> str:
        return f"{self.run_id}.{self.offset}"


def card() -> types.AgentCard:
    does = "Carries out a task with Python, a shell, an editor, a browser and search."
    return types.AgentCard(
        name="openmanus",
        description=does,
        version=version("openmanus"),
        supported_interfaces=[
            {
                "url": f"{origin.get()}a2a",
                "protocol_binding": "JSONRPC",
                "protocol_version": protocol,
            }
            for protocol in ("1.0", "0.3")
        ],
        capabilities={"streaming": True},
        security_schemes={
            "token": types.SecurityScheme(http_auth_security_scheme={"scheme": "Bearer"})
        },
        security_requirements=[{"schemes": {"token": {}}}],
        default_input_modes=["text/plain", "*/*"],
        default_output_modes=["text/plain", "*/*"],
        skills=[{"id": "task", "name": "Any task", "description": does, "tags": ["code", "web"]}],
    )


def uploads_of(message: types.Message) -> list[Upload]:
    if any(part.HasField("url") for part in message.parts):
        raise errors.ContentTypeNotSupportedError("Send a file's bytes: no URL is fetched.")
    files = [part for part in message.parts if part.HasField("raw")]
    if len(files) > MAX_FILES:
        raise errors.InvalidParamsError(f"A message can have up to {MAX_FILES} files.")
    try:
        return [(file_name(part.filename or "attachment"), BytesIO(part.raw)) for part in files]
    except ConfigError as error:
        raise errors.InvalidParamsError(error.message) from None


def progress(task_id: TaskId, end: int, line: bytes) -> types.TaskStatus | None:
    """What the model said and which tools it called, for each step but the answer."""
    reply = parse_event(line) if is_type(line, "model_reply") else None
    if not (isinstance(reply, ModelReply) and reply.message.tool_calls):
        return None
    names = ", ".join(call.function.name for call in reply.message.tool_calls)
    return _status(task_id, WORKING, f"{reply.message.content or ''}\n[{names}]".strip(), end)


def task_from(task_id: TaskId, run: Task, since: list[RunStarted | RunFinished]) -> types.Task:
    """A task goes on through questions and restarts, up to the first other end."""
    ends = [event for event in since if isinstance(event, RunFinished)]
    end = next((event for event in ends if event.status != Status.NEEDS_INPUT), None)
    if not (end or run.active) and isinstance(since[-1], RunFinished):
        end = since[-1]
    task = types.Task(id=str(task_id), context_id=task_id.run_id)
    if not end:
        states = {"queued": TaskState.TASK_STATE_SUBMITTED, "running": WORKING}
        task.status.state = states.get(run.status, FAILED)
        return task
    state = STATES.get(end.status, FAILED)
    task.status.CopyFrom(_status(task_id, state, end.answer, end.time))
    if state == COMPLETED:
        task.artifacts.add(artifact_id="answer", name="answer", parts=[Part(text=end.answer)])
    written = {path for event in ends if event.time <= end.time for path in event.files}
    task.artifacts.extend(_files(run, sorted(written)))
    return task


def _status(task_id: TaskId, state: TaskState, text: str, mark: float) -> types.TaskStatus:
    message = types.Message(
        message_id=f"{task_id}.{mark}",
        task_id=str(task_id),
        context_id=task_id.run_id,
        role=types.Role.ROLE_AGENT,
        parts=[Part(text=text)],
    )
    return types.TaskStatus(state=state, message=message)


def _files(run: Task, paths: list[str]) -> Iterator[types.Artifact]:
    workspace, room = Workspace(Path(run.workspace)), INLINE_BYTES
    for path in paths:
        with suppress(OSError, ValueError):  # it is gone, or is a symlink by now
            name = Path(path).relative_to(workspace.path).as_posix()
            kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
            part = Part(filename=name, media_type=kind)
            with workspace.open(name) as file:
                if (size := os.fstat(file.fileno()).st_size) <= room:
                    part.raw, room = file.read(size), room - size
                else:
                    part.url = f"{origin.get()}tasks/{run.task_id}/files/{quote(name)}"
            yield types.Artifact(artifact_id=f"file:{name}", name=name, parts=[part])
