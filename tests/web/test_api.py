import json
from pathlib import Path

import pytest

from app.sandbox.host import why_not_confine
from tests.rigs.command import configure, openmanus
from tests.rigs.model_server import ModelServer, call
from tests.rigs.web_server import WAIT, WebServer, eventually, obey


@pytest.fixture
def model():
    with ModelServer(obey) as server:
        configure(server, "[server]\nmax_running = 1\nmax_queued = 1\nmax_upload_mb = 1\n")
        yield server
    assert not server.refused


@pytest.fixture
def web(model):
    with WebServer() as server:
        yield server


def test_a_task_with_an_upload_its_events_files_follow_up_and_fork(web):
    files = [("files", ("../../数据.csv", b"1,2"))]
    created = web.http.post(
        "/tasks", data={"prompt": "$ cp 数据.csv out.txt; echo ok"}, files=files
    )
    task_id = created.json()["task_id"]
    streamed = list(web.events(task_id))
    task = web.finished(task_id)
    assert (task["status"], task["result"]["answer"]) == ("success", "Saw ok")
    assert (streamed[0][1]["type"], streamed[-1][1]["type"]) == ("run_started", "run_finished")
    assert list(web.events(task_id, **{"Last-Event-ID": str(streamed[3][0])})) == streamed[4:]
    log = web.http.get(f"/tasks/{task_id}/log", params={"offset": streamed[3][0]}).json()
    assert log == {"events": [e for _, e in streamed[4:]], "offset": streamed[-1][0], "done": True}

    listed = web.http.get(f"/tasks/{task_id}/files").json()["files"]
    assert sorted(file["path"] for file in listed) == ["out.txt", "数据.csv"]
    assert web.http.get(f"/tasks/{task_id}/files/out.txt").content == b"1,2"

    web.post(f"/tasks/{task_id}/messages", prompt="$ rm out.txt; echo gone")
    assert web.finished(task_id)["result"]["answer"] == "Saw gone"
    fork = web.post(f"/tasks/{task_id}/fork", step=2, prompt="$ cat out.txt")
    assert web.finished(fork)["result"]["answer"] == "Saw 1,2"
    assert web.http.delete(f"/tasks/{task_id}").status_code == 204
    assert [task["task_id"] for task in web.http.get("/tasks").json()] == [fork]


def test_the_queue_is_bounded_and_runs_can_be_cancelled_and_resumed(web):
    running, queued = web.submit(f"$ {WAIT}"), web.submit("later")
    web.wait_for(running, "tool_started")
    assert web.http.post("/tasks", json={"prompt": "one too many"}).status_code == 429
    statuses = {task["task_id"]: task["status"] for task in web.http.get("/tasks").json()}
    assert statuses == {running: "running", queued: "queued"}
    for task_id in (queued, running):
        web.post(f"/tasks/{task_id}/cancel")
        assert web.finished(task_id)["status"] == "interrupted"
    web.post(f"/tasks/{queued}/messages")
    assert web.finished(queued)["result"]["answer"] == "Saw later"


def test_words_in_mid_run_reach_the_model(web):
    task_id = web.submit(f"$ {WAIT}")
    web.wait_for(task_id, "tool_started")
    web.post(f"/tasks/{task_id}/messages", prompt="in French")
    web.release(task_id)
    assert web.finished(task_id)["result"]["answer"] == "Saw in French"


def test_questions_and_approvals_wait_and_keep_the_interpreter(model):
    with WebServer("--ask") as web:
        task_id = web.submit("? Which city")
        assert web.finished(task_id)["result"]["answer"] == "Which city"
        assert (
            web.http.post(f"/tasks/{task_id}/approval", json={"approved": True}).status_code == 409
        )

        script = iter([call("python_execute", code=code) for code in ("x = 6", "x = 0", "x * 7")])
        model.script = lambda request: next(script, request.last)
        web.post(f"/tasks/{task_id}/messages", prompt="Oslo")
        for code, approved in [("x = 6", True), ("x = 0", False), ("x * 7", True)]:
            task = web.finished(task_id)
            assert task["status"] == "needs_input"
            assert code in task["approvals"][0]["preview"]
            decision = {"approved": approved, "call_id": task["approvals"][0]["call_id"]}
            web.post(f"/tasks/{task_id}/approval", **decision)
            assert web.http.post(f"/tasks/{task_id}/approval", json=decision).status_code == 409
        assert web.finished(task_id)["result"]["answer"] == "42"


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_after_a_restart_accepted_work_goes_on_and_no_call_is_repeated(model, stop):
    web = WebServer()
    with web:
        running, queued = web.submit(f"$ echo once >> log; {WAIT}"), web.submit("later")
        log = Path(web.wait_for(running, "run_started")["workspace"], "log")
        eventually(log.exists)
        getattr(web.process, stop)()
        web.process.wait()
    with web:
        assert web.finished(running)["status"] == "success"
        assert web.finished(queued)["result"]["answer"] == "Saw later"
        assert [event["type"] for _, event in web.events(running)].count("run_finished") == 1
    assert log.read_text() == "once\n"


def test_a_run_from_the_terminal_appears_and_can_be_continued(web):
    run_id = json.loads(openmanus("-p", "Hi", "--json", "--max-steps", "5").stdout.splitlines()[0])[
        "run_id"
    ]
    assert web.http.get("/tasks").json()[0]["prompt"] == "Hi"
    web.post(f"/tasks/{run_id}/messages", prompt="again")
    assert web.finished(run_id)["result"]["answer"] == "Saw again"
    assert "Another server" in openmanus("serve", "--port", "0").stderr


def test_bad_requests_are_refused_with_their_cause(web):
    post, get = web.http.post, web.http.get
    endless = iter(lambda: b" " * 100_000, None)
    refusals = [
        (get("/tasks", headers={"Authorization": "Bearer wrong"}), 401, "Bearer TOKEN"),
        (get("/", headers={"Host": "rebound.example"}), 421, "allowed_hosts"),
        (get("/", headers={"Host": "localhost:port"}), 421, "allowed_hosts"),
        (get("/tasks", headers={"Origin": "http://127.0.0.1:1"}), 403, "other sites"),
        (get("/tasks", headers={"Origin": "null"}), 403, "other sites"),
        (get("/tasks/absent"), 404, "no run"),
        (post("/tasks", json={"prompt": " "}), 422, "prompt"),
        (post("/tasks", content="{"), 422, "JSON"),
        (post("/tasks", json={"prompt": "Go", "agent": "nobody"}), 422, "swe"),
        (
            post("/tasks", data={"prompt": "Go"}, files={"files": ("a", b"x" * 1_100_000)}),
            413,
            "1 MB",
        ),
        (post("/tasks", content=(next(endless) for _ in range(45))), 413, "4 MB"),
    ]
    for response, status, words in refusals:
        assert (response.status_code, words in response.json()["detail"]) == (status, True), words
    assert get("/tasks").json() == []


def test_no_download_or_preview_leaves_the_workspace(web, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    task_id = web.submit(
        f"$ ln -s {tmp_path}/private.txt link; ln -s {tmp_path} dir; echo hi > index.html"
    )
    web.finished(task_id)
    preview = {"Host": web.http.get(f"/tasks/{task_id}/files").json()["preview_url"].split("/")[2]}
    assert web.http.get("/", headers=preview).text == "hi\n"
    for path in (
        "link",
        "dir/private.txt",
        "%2e%2e/" * 3 + "private.txt",
        f"{tmp_path}/private.txt",
    ):
        assert web.http.get(f"/tasks/{task_id}/files/{path}").status_code == 404
        assert web.http.get(f"/{path}", headers=preview).status_code == 404
    assert web.http.get("/tasks", headers=preview).status_code == 404
    assert web.http.get("/", headers={"Host": "guess.localhost"}).status_code == 404


def test_with_no_model_the_server_starts_and_says_how_to_set_one():
    with WebServer() as web:
        assert "--model local" in web.http.get("/info").json()["problem"]
        assert "--model local" in web.http.post("/tasks", json={"prompt": "Go"}).json()["detail"]
        assert "/tasks/{task_id}/events" in web.http.get("/openapi.json").json()["paths"]


def test_runs_that_wait_for_an_answer_take_no_place_and_hold_nothing(web):
    asking = []
    for _ in range(3):
        asking.append(web.submit("? Which city"))
        assert web.finished(asking[-1])["status"] == "needs_input"
    web.post(f"/tasks/{asking[0]}/messages", prompt="Oslo")
    assert web.finished(asking[0])["result"]["answer"] == "Saw Oslo"

    assert web.http.delete(f"/tasks/{asking[1]}").status_code == 204
    assert openmanus("resume", asking[2], "-p", "Lima").stdout.strip() == "Saw Lima"
    web.post(f"/tasks/{asking[2]}/messages", prompt="Thanks")
    assert web.finished(asking[2])["status"] == "success"
    assert "Saw Lima" in web.http.get(f"/tasks/{asking[2]}/log").text


def test_a_flow_is_a_task_too(web, model):
    done = call("terminate", status="success", answer="Done.")
    model.script = lambda request: done if "Your step" in request.text else "Done."
    task = web.finished(web.submit(agent="Flow"))
    assert (task["agent"], task["status"]) == ("flow", "success")


def test_a_previewed_site_keeps_its_links_and_encodings(web):
    task_id = web.submit()
    web.finished(task_id)
    site = web.workspace(task_id) / "网 站"
    site.mkdir()
    (site / "index.html").write_text("<p>你好", encoding="utf-8")
    (site / "old.html").write_text("<meta charset=gbk><p>你好", encoding="gbk")
    host = web.http.get(f"/tasks/{task_id}/files").json()["preview_url"].split("/")[2]

    def get(path):
        return web.http.get(path, headers={"Host": host})

    index = get(get("/网 站").headers["location"])
    assert (index.headers["content-type"], index.text) == ("text/html; charset=utf-8", "<p>你好")
    assert get("/网 站/old.html").headers["content-type"] == "text/html"
    assert "default-src 'self'" in index.headers["content-security-policy"]


@pytest.mark.skipif(bool(why_not_confine()), reason="this system cannot confine code")
@pytest.mark.parametrize("chosen", ["", "a-Token-from-the-Environment-1"])
def test_confined_code_cannot_read_the_token(model, monkeypatch, tmp_path, chosen):
    monkeypatch.setenv("OPENMANUS_TOKEN", chosen)
    with WebServer("--sandbox", "confined") as web:
        own = f"/proc/{web.process.pid}"
        places = f"{tmp_path}/home/server-token {own}/environ {own}/cmdline"
        task_id = web.submit(f"$ (env; cat {places}) > seen")
        web.finished(task_id)
        seen = (web.workspace(task_id) / "seen").read_text()
    assert "PATH=" in seen
    assert web.token not in seen
