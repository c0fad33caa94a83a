"""The part of the Hugging Face hub that a download uses, on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        listing = re.match(r"/api/models/([^/]+/[^/]+)/tree/", self.path)
        download = re.match(r"/([^/]+/[^/]+)/resolve/\w+/(.+)", self.path)
        files = self.server.repos.get((listing or download or "  ")[1])
        if files is None or (download and download[2] not in files):
            self.send_response(404)
            self.send_header("X-Error-Code", "EntryNotFound" if files else "RepoNotFound")
            self.end_headers()
            return
        if listing:
            entries = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
            body = json.dumps(entries).encode()
        else:
            body = files[download[2]]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        if self.command == "GET":
            self.server.downloads += [download[2]] if download else []
            self.wfile.write(body)

    do_HEAD = do_GET


@contextmanager
def hub(repos, monkeypatch, tmp_path):
    """Child processes download from `repos`, which maps an id to its files' names and bytes."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repos, server.downloads = repos, []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.downloads
        finally:
            server.shutdown()
