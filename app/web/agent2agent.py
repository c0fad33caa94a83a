"""The Agent2Agent protocol, on the same desk as the HTTP API. Nothing is stored twice.

A context is a run. A task is the part of it from one message on, and its id holds the journal's
offset at that point, so tasks outlive the server and a follow-up leaves the earlier ones alone.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from a2a import types
from a2a.helpers import get_data_parts, get_message_text
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.utils import errors
from starlette.requests import Request
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from app.exceptions import OpenManusError
from app.journal import ID_RULE, RUN_ID, NoSuchRun, journal_path
from app.runs.edges import edges, reading, size_of
from app.runtime import new_run_id
from app.web.a2a_shapes import ENDED, WORKING, TaskId, card, origin, progress, task_from, uploads_of
from app.web.desk import Desk, NotNow
from app.web.queue import QueueFull


def create_a2a(desk: Desk) -> ASGIApp:
    rpc = create_jsonrpc_routes(Handler(desk), "/a2a", enable_v0_3_compat=True)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        origin.set(str(Request(scope).base_url))
        await Router([*rpc, *create_agent_card_routes(card())])(scope, receive, send)

    return app


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except NoSuchRun as error:
        raise errors.TaskNotFoundError(error.message) from None
    except (NotNow, QueueFull) as error:
        raise errors.UnsupportedOperationError(error.message) from None
    except OpenManusError as error:
        raise errors.InvalidParamsError(error.message) from None


class Handler(RequestHandler):
    def __init__(self, desk: Desk) -> None:
        self.desk = desk

    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        task_id, offset = await self._accept(params)
        if not params.configuration.return_immediately:
            await self._wait(task_id, offset)
        return await self._task(task_id)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async for event in self._stream(*await self._accept(params)):
            yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        task_id = await self._unended(params.id, errors.UnsupportedOperationError)
        async for event in self._stream(task_id, task_id.offset):
            yield event

    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        return await self._task(TaskId.parse(params.id))

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        task_id = await self._unended(params.id, errors.TaskNotCancelableError)
        with _refusals():
            await self.desk.cancel(task_id.run_id)
        await self._wait(task_id, self._end_of(task_id.run_id))
        return await self._task(task_id)

    async def _accept(self, params: types.SendMessageRequest) -> tuple[TaskId, int]:
        """The message's task, and the offset at which what follows from it begins."""
        desk, message = self.desk, params.message
        prompt, uploads = get_message_text(message).strip(), uploads_of(message)
        data = [each for each in get_data_parts(message.parts) if isinstance(each, dict)]
        approved = next((each["approved"] for each in data if "approved" in each), None)
        if not (prompt or isinstance(approved, bool)):
            raise errors.InvalidParamsError("The message needs a text part.")
        named = message.task_id and await self._unended(
            message.task_id, errors.UnsupportedOperationError
        )
        run_id = named.run_id if named else message.context_id or new_run_id()
        if message.context_id not in ("", run_id):
            raise errors.InvalidParamsError("That task belongs to another context.")
        if not RUN_ID.fullmatch(run_id):
            raise errors.InvalidParamsError(f"That cannot be a contextId. {ID_RULE}")
        with _refusals():
            try:
                is_active = (await desk.board.get(run_id)).active
            except NoSuchRun:
                if not prompt:
                    raise errors.InvalidParamsError("There is nothing to approve.") from None
                agent = str(params.metadata["agent"]) if "agent" in params.metadata else "manus"
                return TaskId(await desk.submit(prompt, agent, uploads, run_id), 0), 0
            if is_active and not named:
                raise NotNow("A task is under way in this context. Send its taskId to steer it.")
            offset = self._end_of(run_id)
            if isinstance(approved, bool):
                await desk.decide(run_id, approved, prompt or None)
            else:
                await desk.send(run_id, prompt, uploads)
        return named or TaskId(run_id, offset), offset

    def _end_of(self, run_id: str) -> int:
        return size_of(journal_path(self.desk.settings.home, run_id))

    async def _wait(self, task_id: TaskId, offset: int) -> None:
        async for _ in self.desk.streams.follow(task_id.run_id, offset):
            pass

    async def _stream(self, task_id: TaskId, offset: int) -> AsyncGenerator[Event]:
        ids: dict[str, Any] = {"task_id": str(task_id), "context_id": task_id.run_id}
        yield types.Task(id=str(task_id), context_id=task_id.run_id, status={"state": WORKING})
        async for batch in self.desk.streams.follow(task_id.run_id, offset):
            for end, line in batch:
                if status := progress(task_id, end, line):
                    yield types.TaskStatusUpdateEvent(**ids, status=status)
        task = await self._task(task_id)
        for artifact in task.artifacts:
            yield types.TaskArtifactUpdateEvent(**ids, artifact=artifact, last_chunk=True)
        yield types.TaskStatusUpdateEvent(**ids, status=task.status)

    async def _task(self, task_id: TaskId) -> types.Task:
        with _refusals():
            run = await self.desk.readable(task_id.run_id)
            journal = journal_path(self.desk.settings.home, task_id.run_id)
            since = await reading(journal, lambda: edges(journal, task_id.offset))
        if not (since or run.active):
            raise errors.TaskNotFoundError
        return await asyncio.to_thread(task_from, task_id, run, since)

    async def _unended(self, name: str, refusal: type[errors.A2AError]) -> TaskId:
        task_id = TaskId.parse(name)
        if (await self._task(task_id)).status.state in ENDED:
            raise refusal("That task has ended. Send only its contextId to follow it up.")
        return task_id

    async def _unsupported(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_list_tasks = on_get_extended_agent_card = _unsupported
    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push
