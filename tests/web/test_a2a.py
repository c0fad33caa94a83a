import httpx
import pytest
from a2a import types
from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, create_client
from a2a.helpers import new_data_part
from a2a.types import Part, TaskState
from a2a.utils import errors

from tests.rigs.command import configure
from tests.rigs.model_server import ModelServer
from tests.rigs.web_server import WAIT, WebServer, obey


@pytest.fixture
def web():
    with ModelServer(obey) as model:
        configure(model, '[approvals]\npython_execute = "ask"\n')
        with WebServer() as server:
            yield server
    assert not model.refused


@pytest.fixture
async def http(web):
    headers = {"Authorization": f"Bearer {web.token}", "Connection": "close"}
    async with httpx.AsyncClient(headers=headers, timeout=90, trust_env=False) as client:
        yield client


async def connect(web, http, **config):
    return await create_client(web.url, ClientConfig(httpx_client=http, **config))


def request(*parts, **ids):
    parts = [Part(text=part) if isinstance(part, str) else part for part in parts]
    message = types.Message(message_id="m", role=types.Role.ROLE_USER, parts=parts, **ids)
    return types.SendMessageRequest(message=message)


async def send(client, *parts, **ids):
    [response] = [each async for each in client.send_message(request(*parts, **ids))]
    return response.task


def said(task):
    return task.status.state, task.status.message.parts[0].text


async def test_files_go_in_and_come_out_and_tasks_outlive_the_server(web, http):
    client = await connect(web, http, streaming=False)
    upload = Part(raw=b"\x00\xff", filename="../图.bin")
    first = await send(client, "$ cp 图.bin out.png; truncate -s 30M big; echo ok", upload)
    assert said(first) == (TaskState.TASK_STATE_COMPLETED, "Saw ok")
    parts = {artifact.name: artifact.parts[0] for artifact in first.artifacts}
    assert (list(parts), parts["answer"].text) == (["answer", "big", "out.png"], "Saw ok")
    assert (parts["out.png"].raw, parts["out.png"].media_type) == (b"\x00\xff", "image/png")
    assert len((await http.get(parts["big"].url)).content) == 30 * 2**20

    second = await send(client, "$ ls out.png", context_id=first.context_id)
    assert (second.id != first.id, said(second)[1]) == (True, "Saw out.png")
    web.__exit__()
    web.__enter__()
    assert await client.get_task(types.GetTaskRequest(id=first.id)) == first
    assert web.finished(first.context_id)["result"]["answer"] == "Saw out.png"


async def test_a_stream_shows_the_steps_and_can_be_joined_and_cancelled(web, http):
    client = await connect(web, http)
    events = [each async for each in client.send_message(request("$ echo hi | tee a.txt"))]
    kinds = [each.WhichOneof("payload") for each in events]
    assert kinds == ["task", "status_update", "artifact_update", "artifact_update", "status_update"]
    assert said(events[1].status_update) == (TaskState.TASK_STATE_WORKING, "[bash]")
    assert events[3].artifact_update.artifact.parts[0].raw == b"hi\n"
    assert said(events[4].status_update) == (TaskState.TASK_STATE_COMPLETED, "Saw hi")

    stream = client.send_message(request(f"$ {WAIT}"))
    task = (await anext(stream)).task
    await anext(stream)
    joined = client.subscribe(types.SubscribeToTaskRequest(id=task.id))
    assert (await anext(joined)).task.id == task.id
    cancelled = await client.cancel_task(types.CancelTaskRequest(id=task.id))
    assert cancelled.status.state == TaskState.TASK_STATE_CANCELED
    for each in (stream, joined):
        assert [event async for event in each][-1].status_update.status == cancelled.status
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(types.CancelTaskRequest(id=task.id))


async def test_questions_and_approvals_go_on_in_the_same_task(web, http):
    client = await connect(web, http, streaming=False)
    task = await send(client, "? Which code", context_id="chosen-by-the-client")
    assert said(task) == (TaskState.TASK_STATE_INPUT_REQUIRED, "Which code")
    asked = await send(client, ">>> 6 * 7", task_id=task.id)
    assert "needs your approval" in said(asked)[1]
    done = await send(client, new_data_part({"approved": True}), task_id=task.id)
    assert (done.id, done.context_id, said(done)[1]) == (task.id, "chosen-by-the-client", "Saw 42")

    unanswered = await send(client, "? Still there")
    cancelled = await client.cancel_task(types.CancelTaskRequest(id=unanswered.id))
    assert cancelled.status.state == TaskState.TASK_STATE_CANCELED


async def test_an_older_client_is_served_and_bad_requests_are_refused(web, http):
    card = await A2ACardResolver(http, web.url).get_agent_card()
    del card.supported_interfaces[0]
    older = await create_client(card, ClientConfig(httpx_client=http, streaming=False))
    task = await send(older, "Hi")
    assert said(task) == (TaskState.TASK_STATE_COMPLETED, "Saw Hi")

    client = await connect(web, http, streaming=False)
    for error, parts, ids in [
        (errors.InvalidParamsError, [" "], {}),
        (errors.InvalidParamsError, [new_data_part({"approved": True})], {}),
        (errors.InvalidParamsError, ["Hi"], {"context_id": "../up"}),
        (errors.ContentTypeNotSupportedError, ["Hi", Part(url=web.url)], {}),
        (errors.TaskNotFoundError, ["Hi"], {"task_id": "absent.0"}),
        (errors.UnsupportedOperationError, ["Hi"], {"task_id": task.id}),
    ]:
        with pytest.raises(error):
            await send(client, *parts, **ids)
    assert len(web.http.get("/tasks").json()) == 1

    del http.headers["Authorization"]
    with pytest.raises(A2AClientError, match="401"):
        await send(await connect(web, http, streaming=False), "Hi")
