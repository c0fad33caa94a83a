"""An image registry on loopback that serves one small image, `tiny`."""

import io
import json
import os
import tarfile
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def digest(content):
    return f"sha256:{sha256(content).hexdigest()}"


def image_files():
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        entry = tarfile.TarInfo("noise")
        entry.size = 3_000_000
        archive.addfile(entry, io.BytesIO(os.urandom(entry.size)))
    layer = layer.getvalue()
    rootfs = {"type": "layers", "diff_ids": [digest(layer)]}
    config = json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs}).encode()

    def reference(kind, blob):
        media_type = f"application/vnd.docker.{kind}"
        return {"mediaType": media_type, "size": len(blob), "digest": digest(blob)}

    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": reference("container.image.v1+json", config),
        "layers": [reference("image.rootfs.diff.tar.gzip", layer)],
    }
    manifest = json.dumps(manifest).encode()
    files = {f"/v2/tiny/blobs/{digest(blob)}": blob for blob in (layer, config)}
    files |= {f"/v2/tiny/manifests/{name}": manifest for name in ("latest", digest(manifest))}
    return files | {"/v2/": b"{}"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def handle(self):
        if self.rfile.peek(1)[:1] != b"\x16":  # the engine tries TLS first
            super().handle()

    def do_GET(self):
        missing = b'{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}'
        content = self.server.files.get(self.path, missing)
        self.send_response(404 if content is missing else 200)
        self.send_header("Content-Type", MANIFEST)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Docker-Content-Digest", digest(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.address = image_files(), f"127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()
