"""A Chromium that reaches only loopback, pages for it, and a way to drive the tool."""

import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from app.config.browser import BrowserSettings
from app.tool.browser_use_tool import BrowserUseTool

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1 , EXCLUDE localhost",
]


def browser_settings(**changes):
    """For `Settings(browser=...)`."""
    return BrowserSettings(**{"headless": True, "extra_chromium_args": OFFLINE_FLAGS, **changes})


class Site:
    """Serves what is added to it. `url` and `other_site` are two sites to a browser."""

    def __init__(self):
        self.pages = {}
        self.requests = []
        self.missing = (404, {}, "<p>No such page")
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.requests.append(self)
                page = site.pages.get(urlsplit(self.path).path, site.missing)
                status, headers, body = page(self) if callable(page) else page
                content = body.encode() if isinstance(body, str) else body
                usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(content)}
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in (usual | headers).items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(content)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket.listen(128)  # past the usual 5, a connection waits for a second
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.other_site = f"http://localhost:{self._server.server_port}"

    def add(self, path, body, status=200, **headers):
        """`body` may be a function from the request to status, headers and body."""
        named = {name.replace("_", "-").title(): value for name, value in headers.items()}
        self.pages[path] = body if callable(body) else (status, named, body)
        return self.url + path

    def page(self, html):
        return self.add(f"/page{len(self.pages)}", f"<!doctype html>{html}")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Driver:
    """Calls the tool as a model does, and keeps the last thing that it said."""

    def __init__(self, runtime):
        self.runtime, self.tool = runtime, BrowserUseTool()
        self.result, self.state = None, ""

    async def __call__(self, action, **arguments):
        with self.runtime.active():
            self.result = await self.tool.execute(
                **self.tool.check({"action": action, **arguments})
            )
        self.state = str(self.result)
        return self.state

    def indexes(self, words):
        """The index of each control whose line has `words` in it."""
        controls = re.findall(r"^\[(\d+)\] (.*)", self.state, re.MULTILINE)
        return [int(index) for index, line in controls if words in line]

    def index(self, words):
        found = set(self.indexes(words))
        assert len(found) == 1, f"{len(found)} controls have {words!r} in:\n{self.state}"
        return found.pop()

    async def click(self, words):
        return await self("click_element", index=self.index(words))
