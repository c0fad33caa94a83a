import signal
import threading
from uuid import uuid4

import pytest

from tests.rigs.command import configure, openmanus
from tests.rigs.model_server import ModelServer, call
from tests.rigs.temporal import NoTemporal, free_port, temporal, worker
from tests.rigs.web_server import WAIT, WebServer, eventually, obey

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def address():
    try:
        with temporal() as found:
            yield found
    except NoTemporal as reason:
        pytest.skip(str(reason))


def join(model, address, timeout=60):
    table = f'address = "{address}"\ntask_queue = "{uuid4()}"\nheartbeat_timeout = {timeout}\n'
    configure(model, f"[cluster]\n{table}")


@pytest.fixture
def model(address):
    with ModelServer(obey) as server:
        join(server, address)
        yield server
    assert not server.refused


def test_runs_are_queued_cancelled_steered_and_answered_across_a_restart(model):
    web = WebServer()
    with web:
        unwanted, steered = web.submit("never"), web.submit(f"$ {WAIT}")
        web.post(f"/tasks/{unwanted}/cancel")
        statuses = [web.http.get(f"/tasks/{each}").json()["status"] for each in (unwanted, steered)]
        assert statuses == ["interrupted", "queued"]
    with worker(), web:
        web.wait_for(steered, "tool_started")
        web.post(f"/tasks/{steered}/messages", prompt="? Which city")
        web.release(steered)
        assert web.finished(steered)["result"]["answer"] == "Which city"
        web.post(f"/tasks/{steered}/messages", prompt="$ touch asleep; sleep 600")
        eventually((web.workspace(steered) / "asleep").exists)
        web.post(f"/tasks/{steered}/cancel")
        assert web.finished(steered)["status"] == "interrupted"
    assert "never" not in [request.last for request in model.requests]


@pytest.mark.parametrize(("stop", "timeout"), [("kill", 8), ("terminate", 600)])
def test_a_dead_workers_run_goes_on_and_no_call_is_repeated(model, address, stop, timeout):
    join(model, address, timeout)
    with WebServer() as web, worker() as first:
        task_id = web.submit(f"$ echo '$ echo second >> log; {WAIT}'; echo first >> log")
        log = web.workspace(task_id) / "log"
        eventually(lambda: log.exists() and "second" in log.read_text())
        with worker():
            getattr(first, stop)()
            assert web.finished(task_id)["status"] == "success"
    assert log.read_text() == "first\nsecond\n"


def test_a_paused_worker_that_wakes_up_neither_writes_nor_calls_a_tool(model, address, tmp_path):
    join(model, address, timeout=8)
    asked, paused = threading.Event(), threading.Event()

    def script(request):
        if asked.is_set():
            return obey(request)
        asked.set()
        paused.wait()
        return call("bash", command="touch stale")

    model.script = script
    with WebServer() as web, open(tmp_path / "errors", "w") as errors, worker(errors) as first:
        task_id = web.submit(f"$ touch fresh; {WAIT}")
        assert asked.wait(120)
        first.send_signal(signal.SIGSTOP)
        paused.set()
        with worker():
            eventually((web.workspace(task_id) / "fresh").exists)
            first.send_signal(signal.SIGCONT)
            eventually(lambda: "is handed over" in (tmp_path / "errors").read_text())
            web.release(task_id)
            assert web.finished(task_id)["status"] == "success"
        events = [event for _, event in web.events(task_id)]
        assert web.finished(web.submit("still here"))["result"]["answer"] == "Saw still here"
        assert not (web.workspace(task_id) / "stale").exists()
    assert "touch stale" not in str(events)
    assert [event["type"] for event in events].count("run_finished") == 1


def test_work_is_accepted_while_temporal_is_down(model):
    port = free_port()
    join(model, f"127.0.0.1:{port}")
    assert "Cannot reach Temporal" in openmanus("worker").stderr
    with WebServer() as web:
        task_id = web.submit("Hi")
        with temporal(port), worker():
            assert web.finished(task_id)["result"]["answer"] == "Saw Hi"


def test_flags_and_settings_in_the_wrong_place_are_refused(model):
    assert "--ask has no effect here" in openmanus("serve", "--ask", "--port", "0").stderr
    configure(model)
    assert "under [cluster]" in openmanus("worker").stderr
