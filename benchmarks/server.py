"""Many runs at once in one server, and a cluster that loses a worker.

python -m benchmarks.server [in_process] [python] [cluster] [--runs N]

The scripted model takes 1 s a reply. Each run has five steps, and a client that streams its events.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil

from app.journal import journal_path, read_lines
from app.serving import allow_many_open_files
from tests.rigs.command import configure
from tests.rigs.model_protocols import Call
from tests.rigs.model_server import ModelServer, Request, call
from tests.rigs.temporal import temporal, worker
from tests.rigs.web_server import WebServer, eventually

STEPS, REPLY_SECONDS = 5, 1
AGENT = '[agents.planner]\nprompt = "Make plans."\ntools = ["planning"]\n'


def make_plan(step: int) -> Call:
    return call("planning", command="create", title=f"Plan {step}", steps=["Think", "Act"])


def run_python(step: int) -> Call:
    return call("python_execute", code=f"with open('calls', 'a') as f: print({step}, file=f)")


@contextmanager
def model(tool: Callable[[int], Call], config: str) -> Iterator[None]:
    """In a process of its own, so that it does not hold up the clients that we time."""

    def script(request: Request) -> Call | str:
        step = 1 + sum(message["role"] == "tool" for message in request.body["messages"])
        return tool(step) if step < STEPS else "Done."

    def serve() -> None:
        with server:
            server.stopping.wait()

    server = ModelServer(script, delay=REPLY_SECONDS, strict=False)
    configure(server, config)
    process = multiprocessing.get_context("fork").Process(target=serve)
    process.start()
    try:
        yield
    finally:
        process.kill()


def fetch(web: WebServer, path: str, body: dict[str, str] | None = None) -> bytes:
    with closing(HTTPConnection("127.0.0.1", web.port)) as connection:
        headers = {"Authorization": f"Bearer {web.token}"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        assert response.status < 300, response.read()
        return response.read()


def run_one(web: WebServer, agent: str, streams: dict[str, bytes]) -> float:
    task_id = json.loads(fetch(web, "/tasks", {"prompt": "Go.", "agent": agent}))["task_id"]
    streams[task_id] = b""
    streams[task_id] = fetch(web, f"/tasks/{task_id}/events")
    return time.perf_counter()


def journal(task_id: str) -> list[bytes]:
    path = journal_path(Path(os.environ["OPENMANUS_HOME"]), task_id)
    return [line.rstrip() for _, line in read_lines(path)]


def report_runs(streams: dict[str, bytes]) -> None:
    whole = finished = 0
    for task_id, stream in streams.items():
        received = [line[6:] for line in stream.split(b"\n") if line.startswith(b"data: ")]
        events = list(map(json.loads, received))
        whole += received == journal(task_id)
        finished += events[-1].get("status") == "success" and (
            sum(event["type"] == "model_reply" for event in events) == STEPS
        )
    print(f"  {finished} of {len(streams)} succeeded; {whole} streams had every event, in order")


def at_once(title: str, agent: str, tool: Callable[[int], Call], runs: int) -> None:
    with model(tool, f"[server]\nmax_running = {runs}\n{AGENT}"), WebServer() as web:
        run_one(web, agent, {})  # the first run imports the provider's SDK
        server = psutil.Process(web.process.pid)
        streams: dict[str, bytes] = {}
        latencies, resident = [], 0
        cpu, began = sum(server.cpu_times()[:2]), time.perf_counter()
        with ThreadPoolExecutor(runs + 1) as pool:
            clients = [pool.submit(run_one, web, agent, streams) for _ in range(runs)]

            def tree_memory() -> int:
                most = 0
                while tool is run_python and not all(client.done() for client in clients):
                    time.sleep(2)
                    most = max(most, sum(map(share_of_memory, [server, *server.children(True)])))
                return most

            tree = pool.submit(tree_memory)
            while not all(client.done() for client in clients):
                if known := list(streams):
                    asked = time.perf_counter()
                    fetch(web, f"/tasks/{known[len(latencies) % len(known)]}")
                    latencies.append(time.perf_counter() - asked)
                resident = max(resident, server.memory_info().rss)
                time.sleep(0.02)
        seconds = max(client.result() for client in clients) - began
        cpu = sum(server.cpu_times()[:2]) - cpu
    print(f"{runs} runs at once, {title}:")
    print(f"  {seconds:.2f} s, {seconds / (STEPS * REPLY_SECONDS):.2f} times the ideal")
    print(f"  server: {resident / 1e6:.0f} MB at most, {cpu / runs * 1000:.1f} ms of CPU a run")
    if tree.result():
        print(f"  with the sandboxes: {tree.result() / 1e6:.0f} MB (proportional set size)")
    p95 = statistics.quantiles(latencies, n=20, method="inclusive")[-1]
    print(f"  status requests: {p95 * 1000:.0f} ms at p95, of {len(latencies)}")
    report_runs(streams)


def share_of_memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_full_info().pss)
    return 0


def in_process(runs: int | None) -> None:
    at_once("tools in process", "planner", make_plan, runs or 200)


def python(runs: int | None) -> None:
    at_once("Manus with python_execute", "manus", run_python, runs or 200)


def cluster(runs: int | None) -> None:
    runs = runs or 50
    with ExitStack() as stack:
        address = stack.enter_context(temporal())
        config = f'[cluster]\naddress = "{address}"\nheartbeat_timeout = 10\n'
        stack.enter_context(model(run_python, config))
        victim, *_ = [stack.enter_context(worker()) for _ in range(3)]
        web = stack.enter_context(WebServer())
        streams: dict[str, bytes] = {}
        began = time.perf_counter()

        def victim_is_midway() -> bool:
            held = (Path(file.path) for file in psutil.Process(victim.pid).open_files())
            journals = (path for path in held if path.name == "journal.jsonl")
            return any(path.read_bytes().count(b'"tool_finished"') == 2 for path in journals)

        with ThreadPoolExecutor(runs) as pool:
            clients = [pool.submit(run_one, web, "manus", streams) for _ in range(runs)]
            eventually(victim_is_midway)
            victim.kill()
        seconds = max(client.result() for client in clients) - began
        logs = [web.workspace(task_id) / "calls" for task_id in streams]
    counts = [count for log in logs for count in Counter(log.read_text().split()).values()]
    resumed = sum(stream.count(b'{"type":"run_started"') > 1 for stream in streams.values())
    print(f"{runs} runs on three workers, one of them killed: {seconds:.1f} s")
    print(f"  {resumed} resumed; {sum(counts) - len(counts)} of {sum(counts)} calls repeated")
    report_runs(streams)


def main() -> None:
    parts = {part.__name__: part for part in (in_process, python, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int)
    arguments = parser.parse_args()
    allow_many_open_files()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["OPENMANUS_HOME"] = f"{folder}/home"
            os.environ["OPENMANUS_CONFIG"] = f"{folder}/config.toml"
            parts[name](arguments.runs)


if __name__ == "__main__":
    main()
