"""`openmanus serve` as a child process, with a client that holds its token."""

import json
import subprocess
import time
from pathlib import Path

import httpx2

from tests.rigs.command import COMMAND
from tests.rigs.model_server import call

WAIT = "until [ -e go ]; do sleep 0.05; done"
TOOLS = {"$": ("bash", "command"), ">>>": ("python_execute", "code"), "?": ("ask_human", "inquire")}


class WebServer:
    """Call `configure(model_server)` first. It can be stopped and started again."""

    def __init__(self, *flags):
        self.flags, self.port = flags, 0

    def __enter__(self):
        command = [*COMMAND, "serve", "--port", str(self.port), *self.flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.link = self.process.stdout.readline().split()[1]
        address, _, self.token = self.link.partition("/#token=")
        self.port = int(address.rpartition(":")[2])
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        return self

    def __exit__(self, *exc_info):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=30)

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.status_code == 202, response.text
        return response.json()["task_id"]

    def submit(self, prompt="Go", **more):
        return self.post("/tasks", prompt=prompt, **more)

    def events(self, task_id, **headers):
        """Pairs of id and event, until the run is at rest."""
        with self.http.stream("GET", f"/tasks/{task_id}/events", headers=headers) as response:
            for line in response.iter_lines():
                if line.startswith("id: "):
                    offset = int(line[4:])
                elif line.startswith("data: "):
                    yield offset, json.loads(line[6:])

    def wait_for(self, task_id, event_type):
        return next(event for _, event in self.events(task_id) if event["type"] == event_type)

    def finished(self, task_id):
        for _ in range(2400):
            task = self.http.get(f"/tasks/{task_id}").json()
            if task["status"] not in ("queued", "running"):
                return task
            time.sleep(0.05)
        raise TimeoutError(task)

    def workspace(self, task_id):
        return Path(self.http.get(f"/tasks/{task_id}").json()["workspace"])

    def release(self, task_id):
        """Ends a `WAIT`."""
        (self.workspace(task_id) / "go").touch()


def eventually(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def obey(request):
    """A model that runs "$ command" and ">>> code", asks "? question", and repeats the rest."""
    last = request.last.splitlines()[-1]
    sign, _, rest = last.partition(" ")
    return call(TOOLS[sign][0], **{TOOLS[sign][1]: rest}) if sign in TOOLS else f"Saw {last}"
