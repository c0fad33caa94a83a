"""The process that fetches and serves the model. It lives until its standard input closes.

It reads one JSON line, and reports in JSON lines that end with `ready` or `error`.
"""

import json
import mmap
import os
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from app.exceptions import ConfigError

MAX_CONTEXT_TOKENS = 32_768
SMALL_BELOW_PARAMETERS = 3.5e9  # a model that is called 3B has a little more


def report(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def exit_with_parent() -> None:
    """The system closes the pipe however the parent ends, also on `kill -9`."""
    sys.stdin.read()
    os._exit(0)


def trained_context(path: Path) -> int:
    """llama.cpp reserves the window before it tells this, and gguf's reader takes seconds."""
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ConfigError(f"{path} is not a GGUF file.")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = re.search(rb"\.context_length\x04\0\0\0(.{4})", data, re.DOTALL)
            return int.from_bytes(found[1], "little") if found else MAX_CONTEXT_TOKENS


def thread_count() -> int:
    """Threads wait for each other, so one that shares its core slows all of them tenfold."""
    cores = os.cpu_count() or 1
    busy = int(os.getloadavg()[0]) if hasattr(os, "getloadavg") else 0
    with suppress(OSError):  # the average lags: it is still high right after the install
        running_now = Path("/proc/loadavg").read_text().split()[3].partition("/")[0]
        busy = min(busy, int(running_now) - 1)
    idle = cores - busy
    return max(idle, 1) if idle <= cores // 2 else -1  # -1: one for each physical core


def start(path: Path, name: str, api_key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.model_alias = str(path), {name}
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [api_key]
    params.n_ctx = min(trained_context(path), MAX_CONTEXT_TOKENS)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count()
    params.n_parallel, params.cache_ram_mib = 1, 1024
    params.ui = params.endpoint_slots = params.warmup = params.fit_params = False
    params.verbosity = 1  # errors only
    params.default_template_kwargs = {"enable_thinking": "false"}  # it takes minutes on a CPU
    return xllamacpp.Server(params)


def describe(address: str, api_key: str) -> dict[str, Any]:
    def get(path: str) -> Any:
        request = Request(address + path, headers={"Authorization": f"Bearer {api_key}"})
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)

    properties, model = get("/props"), get("/v1/models")["data"][0]
    return {
        "base_url": f"{address}/v1",
        "context_window": properties["default_generation_settings"]["n_ctx"],
        "native_tools": properties["chat_template_caps"]["supports_tool_calls"],
        "small": model["meta"]["n_params"] < SMALL_BELOW_PARAMETERS,
    }


def main() -> None:
    order = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=exit_with_parent, daemon=True)
    watcher.start()
    try:
        path = Path(order["ref"])
        name = path.stem
        if not path.is_absolute():
            from app.llm.local.hub import find_model

            name, path = find_model(order["ref"], Path(order["cache"]), report)
        server = start(path, name, order["api_key"])
        report(ready={"model": name, **describe(server.listening_address, order["api_key"])})
    except Exception as error:
        report(error=str(error), is_config=isinstance(error, ConfigError))
    watcher.join()


if __name__ == "__main__":
    main()
