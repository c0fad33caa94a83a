"""A small stdio MCP server without the SDK, so that it starts at once and can misbehave.

Its arguments are quirks: exit, hang, stubborn, no-probe, banner, many, wait=PATH, meet=A,B.
It appends each message that it gets to the file that STUB_LOG names.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
SHAPES = {
    "type": "object",
    "properties": {
        "point": {"$ref": "#/$defs/Point"},
        "size": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
        "filter[name]": {"type": "string"},
    },
    "$defs": {"Point": {"type": "object", "properties": {"x": {"type": "number"}}}},
}
NAMES = ["slow", "die", "mixed", "grow", "fail", "about", "ticking", "big", "data"]
NAMES += ["files.read", "files/read", "天气", "long" * 30]
SUBJECTS = ["invoice", "ticket", "branch", "calendar", "customer", "photo", "playlist", "parcel"]


def stub(*quirks, **fields):
    """The entry for mcp.json."""
    return {"command": sys.executable, "args": ["-S", __file__, *map(str, quirks)], **fields}


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


def tool(name, schema=None, **more):
    return {"name": name, "inputSchema": schema or {"type": "object"}, **more}


def text(value):
    return {"type": "text", "text": value}


class Stub:
    def __init__(self, quirks):
        self.quirks, self.lock = quirks, threading.Lock()
        echo = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
        self.tools = [tool("echo", echo, annotations={"readOnlyHint": True})]
        self.tools += [tool("shapes", SHAPES), *map(tool, NAMES)]
        for subject in SUBJECTS if "many" in quirks else []:
            for verb in ("create", "delete", "list", "update", "archive"):
                self.tools.append(tool(f"{verb}_{subject}", description=f"{verb} one {subject}."))

    def send(self, **message):
        with self.lock:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def handle(self, id, method, params):
        if method == "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "stub", "version": "1"},
            }
        elif method == "tools/list":
            result = {"tools": self.tools[1:]}
            if not params.get("cursor"):
                result = {"tools": self.tools[:1], "nextCursor": "rest"}
        elif method == "tools/call":
            result = self.call(params["name"], params.get("arguments", {}), params.get("_meta", {}))
        elif "no-probe" in self.quirks:
            os._exit(1)
        else:
            return self.send(id=id, error={"code": -32601, "message": "No such method"})
        return self.send(id=id, result=result)

    def call(self, name, arguments, meta):
        match name:
            case "echo":
                return {"content": [text(arguments["text"])]}
            case "slow":
                time.sleep(600)
            case "die":
                print("out of cheese", file=sys.stderr, flush=True)
                os._exit(1)
            case "ticking":
                for tick in range(25):
                    time.sleep(0.1)
                    progress = {"progressToken": meta["progressToken"], "progress": tick}
                    self.send(method="notifications/progress", params=progress)
            case "mixed":
                image = {"type": "image", "data": PNG, "mimeType": "image/png"}
                note = {"type": "resource", "resource": {"uri": "note://1", "text": "a note"}}
                link = {"type": "resource_link", "uri": "note://2", "name": "second"}
                return {"content": [text("first"), image, text("second"), image, note, link]}
            case "data":
                return {"content": [text(each) for each in arguments["texts"]]} | {
                    "structuredContent": arguments["structured"]
                }
            case "grow":
                self.tools = [tool("grown"), *(t for t in self.tools if t["name"] != "fail")]
                self.send(method="notifications/tools/list_changed")
            case "fail":
                return {"content": [text("no such row")], "isError": True}
            case "big":
                return {"content": [text("x" * arguments["size"])]}
            case "about":
                about = {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}
                if arguments.get("child"):
                    about["child"] = subprocess.Popen(["sleep", "600"]).pid
                return {"content": [text(json.dumps(about))]}
        return {"content": [text(f"{name} got {json.dumps(arguments)}")]}


def note(entry):
    if log := os.environ.get("STUB_LOG"):
        with open(log, "a") as file:
            print(json.dumps(entry), file=file)


def main(quirks):
    note({"pid": os.getpid()})
    if "stubborn" in quirks:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "banner" in quirks:
        sys.stdout.buffer.write(b"Server ready \xff\n\n")
    if "meet" in quirks:
        own, other = map(Path, quirks["meet"].split(","))
        own.touch()
        wait_until(other.exists)
    if "wait" in quirks:
        wait_until(Path(quirks["wait"]).exists)
    server = Stub(quirks)
    for line in sys.stdin:
        note(message := json.loads(line))
        if "exit" in quirks:
            sys.exit(f"bad token {os.environ.get('SERVICE_TOKEN')}")
        if "id" in message and "hang" not in quirks:
            request = (message["id"], message["method"], message.get("params") or {})
            threading.Thread(target=server.handle, args=request, daemon=True).start()
    if "stubborn" in quirks:
        time.sleep(600)


if __name__ == "__main__":
    main(dict(quirk.partition("=")[::2] for quirk in sys.argv[1:]))
