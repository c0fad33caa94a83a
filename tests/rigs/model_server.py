"""A scripted model server on loopback, which refuses what real providers refuse.

    script = [call("bash", command="ls"), Fail(503), "There are two files."]
    with ModelServer(script) as server:
        agent = Manus(llm=LLM(llm_config=LLMSettings(**server.settings())))  # in process
        config_path.write_text(server.config())                              # for a command
        ...
    assert not server.refused
    assert server.requests[1].last == "a.txt b.txt"

A script is a list with one step for each request, or a function from `Request` to a step.
A step is a text, a `call`, a list of calls, a `Turn`, or a fault: `Fail`, `Raw` or `Cut`.
One script serves every protocol: `server.settings("anthropic")`, and so on.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rigs.model_protocols import PROTOCOLS, Call, Refusal, Request, Turn

__all__ = ["Cut", "Fail", "ModelServer", "Raw", "Request", "Turn", "call"]


def call(name, /, **arguments):
    return Call(name, json.dumps(arguments))


@dataclass
class Fail:
    """An error status. `body` is the message, or the whole JSON. By default: retry at once."""

    status: int = 500
    body: object = "The server had an error."
    headers: dict = field(default_factory=lambda: {"Retry-After": "0"})


@dataclass
class Raw:
    """A 200 with this exact body. A list is sent as server-sent events."""

    body: object
    content_type: str = "application/json"


@dataclass
class Cut:
    """Half of the stream of `step`, then `stall` seconds of silence, then the end."""

    step: object = "This reply never arrives in full."
    stall: float = 0
    cleanly: bool = False
    """End the HTTP body properly, instead of dropping the connection."""


class ModelServer:
    def __init__(self, script=(), *, window=None, delay=0, key=None, strict=True, pages=None):
        """`key` is demanded if given. `pages` maps other paths, such as /v1/models, to JSON.

        A benchmark sets `strict=False`, which skips the checks and keeps no request bodies.
        """
        self.script = script if callable(script) else iter(script)
        self.window, self.delay, self.key, self.strict = window, delay, key, strict
        self.pages = pages or {}
        self.requests = []
        """Every request for a reply, refused ones included."""
        self.refused = []
        """The reason for each request that broke a provider's rule or the window."""
        self.connections = self.active = self.most_active = 0
        self.lock, self.stopping = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()

    def settings(self, protocol="chat", **more):
        """The keys of an `[llm]` table that points here."""
        table = {"model": "test-model", "base_url": self.url, "api_key": self.key or "test-key"}
        if protocol == "ollama":
            self.pages.setdefault("/api/show", {"capabilities": ["completion", "tools", "vision"]})
        return table | ({} if protocol == "chat" else {"api_type": protocol}) | more

    def config(self, protocol="chat", **more):
        """The text of a config.toml that points here."""
        pairs = self.settings(protocol, **more).items()
        return "[llm]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in pairs)

    def step_for(self, protocol, request):
        offered = [request.headers.get(name) for name in ("authorization", "x-api-key", "api-key")]
        if self.key and self.key not in offered and f"Bearer {self.key}" not in offered:
            return Fail(401, "Incorrect API key provided.")
        try:
            if self.strict:
                protocol.check(request)
            if self.window and request.tokens + request.max_tokens > self.window:
                raise Refusal(protocol.overflow(request, self.window))
        except Refusal as refusal:
            self.refused.append(str(refusal))
            return Fail(400, str(refusal))
        if callable(self.script):
            return self.script(request)
        with self.lock:
            return next(self.script, Fail(400, "The script has no more replies."))


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        self.server.owner.connections += 1
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        page = self.server.owner.pages.get(self.path)
        self.send(404 if page is None else 200, json.dumps(page or {"detail": "Not Found"}))

    def do_POST(self):
        server = self.server.owner
        length = int(self.headers.get("Content-Length", 0))
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionError("The client went away in mid-request.")
        protocol = next((each for each in PROTOCOLS if each.serves(self.path)), None)
        if not protocol:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(protocol, self.path, headers, content, time.time())
        with server.lock:
            server.requests.append(request)
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        try:
            step = server.step_for(protocol, request)
            server.stopping.wait(server.delay)
        finally:
            with server.lock:
                server.active -= 1
        self.play(step, protocol, request)
        if not server.strict:
            request.forget_body()
        return None

    def play(self, step, protocol, request):
        if isinstance(step, Fail):
            body = protocol.error(step.body) if isinstance(step.body, str) else step.body
            self.send(step.status, json.dumps(body), headers=step.headers)
        elif isinstance(step, Raw) and isinstance(step.body, list):
            self.send(200, b"".join(protocol.frames(step.body)), protocol.content_type)
        elif isinstance(step, Raw):
            text = step.body if isinstance(step.body, str) else json.dumps(step.body)
            self.send(200, text, step.content_type)
        elif isinstance(step, Cut):
            frames = protocol.frames(protocol.events(Turn.of(step.step), request))
            half = b"".join(frames[: len(frames) // 2])
            self.send(200, half, protocol.content_type, missing=0 if step.cleanly else 99)
            self.server.owner.stopping.wait(step.stall)
            self.close_connection = not step.cleanly
        elif protocol.streams(request):
            frames = protocol.frames(protocol.events(Turn.of(step), request))
            self.send(200, b"".join(frames), protocol.content_type)
        else:
            self.send(200, json.dumps(protocol.whole(Turn.of(step), request)))

    def send(self, status, body, content_type="application/json", headers=None, missing=0):
        content = body.encode() if isinstance(body, str) else body
        fields = {"Content-Type": content_type, "Content-Length": len(content) + missing}
        lines = "".join(
            f"{name}: {value}\r\n" for name, value in (fields | (headers or {})).items()
        )
        self.wfile.write(f"HTTP/1.1 {status} Scripted\r\n{lines}\r\n".encode() + content)
