"""A stand-in for the part of Daytona's API that we use. Its processes run on this machine.

Requests are checked against the SDK's own wire models, and anything else is refused.
"""

import json
import os
import re
import subprocess
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Condition, Thread
from urllib.parse import parse_qs, urlsplit

from daytona.v2._gen.toolbox import CreateProcessRequest, StdinRequest

KEY = "dtn_0123456789abcdef"


class Process:
    def __init__(self, request):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        variables = {"PATH": os.environ["PATH"], **request.env}
        self.child = subprocess.Popen(request.argv, env=variables, bufsize=0, **pipes)
        self.frames, self.news, self.open_streams = [], Condition(), 2
        for channel in ("stdout", "stderr"):
            Thread(target=self._collect, args=(channel,), daemon=True).start()

    def _collect(self, channel):
        with getattr(self.child, channel) as stream:
            while True:
                data = stream.read(65536)
                with self.news:
                    self.frames += [(channel, data)] * bool(data)
                    self.open_streams -= not data
                    self.news.notify_all()
                if not data:
                    return

    def follow(self, start):
        for index in count(start):
            with self.news:
                self.news.wait_for(lambda at=index: at < len(self.frames) or not self.open_streams)
                if index >= len(self.frames):
                    return
            yield index + 1, *self.frames[index]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def handle_any(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        route = f"{self.command} {re.sub(r'sb_[0-9]+', 'ID', url.path)}"
        name = "".join(re.findall(r"sb_[0-9]+", url.path))
        server = self.server
        server.requests.append((route, body))
        expected = f"token-{name}" if url.path.startswith("/toolbox") else KEY
        if self.headers.get("Authorization") != f"Bearer {expected}":
            return self.reply(401, {"code": "UNAUTHORIZED", "message": "invalid API key"})
        if route == "POST /sandboxes":
            name = f"sb_{len(server.requests)}"
            server.sandboxes[name] = None
            toolbox = f"{server.url}/toolbox"
            return self.reply(201, {"id": name, "status": "running", "toolbox_proxy_url": toolbox})
        if route == "GET /sandboxes/batch-wait":
            running = [{"id": name, "status": "running"} for name in server.sandboxes]
            return self.reply(200, {"sandboxes": running})
        if name not in server.sandboxes:
            return self.reply(404, {"code": "NOT_FOUND", "message": f"not found: {route}"})
        process = server.sandboxes[name]
        match route:
            case "POST /sandboxes/ID/access-token":
                token = {"access_token": f"token-{name}", "token_type": "Bearer"}
                self.reply(200, token | {"expires_at": "2100-01-01T00:00:00Z", "operations": []})
            case "DELETE /sandboxes/ID":
                server.delete(name)
                self.reply(202, {})
            case "PATCH /sandboxes/ID/lifecycle-policy":
                self.reply(200, {"id": name, "lifecycle_policy": body | {"wake_on_request": False}})
            case "POST /toolbox/ID/processes":
                server.sandboxes[name] = Process(CreateProcessRequest.from_dict(body))
                fixed = {"id": "p", "kind": "exec", "state": "running", "cwd": "/", "stdin": "open"}
                logs = {"keepLogs": "on_exit_ttl", "truncatedHead": False}
                self.reply(201, fixed | logs | {"createdAt": "2027-01-01T00:00:00Z"})
            case "POST /toolbox/ID/processes/p/stdin":
                with suppress(BrokenPipeError):
                    process.child.stdin.write(b64decode(StdinRequest.from_dict(body).data))
                self.reply(200, {})
            case "GET /toolbox/ID/processes/p/logs":
                with suppress(ConnectionError):
                    self.stream(process, int(parse_qs(url.query).get("cursor", ["0"])[0]))
            case _:
                self.reply(404, {"code": "NOT_FOUND", "message": f"no route {route}"})
        return None

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any

    def stream(self, process, start):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for cursor, channel, data in process.follow(start):
            frame = {"channel": channel, "data": b64encode(data).decode(), "cursor": str(cursor)}
            frame["timestamp"] = int(time.time() * 1000)
            self.wfile.write(f"event: log\ndata: {json.dumps(frame)}\n\n".encode())
            if cursor % 7 == 0:
                return  # as a proxy would, cut the stream now and then
        self.wfile.write(b'event: eof\ndata: {"cursor": "end"}\n\n')


class DaytonaServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.sandboxes = [], {}
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def delete(self, name):
        if process := self.sandboxes.pop(name):
            process.child.stdin.close()
            process.child.wait()

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()
        for name in list(self.sandboxes):
            self.delete(name)
