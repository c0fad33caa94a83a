"""`openmanus serve`: the web app and HTTP API."""

import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from app.cli.flags import add_settings_flags, options_from
from app.cli.startup import importing
from app.exceptions import ConfigError, MissingExtra

if TYPE_CHECKING:
    from app.config import Settings
    from app.web.queue import Dispatch


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", help="default: 127.0.0.1, which only this computer can reach")
    parser.add_argument("--port", type=int, help="default: 8000")
    add_settings_flags(parser)


def run(arguments: Namespace) -> int:
    if not find_spec("fastapi"):
        raise MissingExtra("The web app", "web")
    with importing():
        from app.config import load_settings
        from app.serving import allow_many_open_files, listen
        from app.web.guard import LOOPBACK
        from app.web.server import create_app, only_server, serve

    settings = load_settings(options_from(arguments))
    host = arguments.host or settings.server.host
    port = settings.server.port if arguments.port is None else arguments.port
    dispatch = _cluster(settings) if settings.cluster.address else None
    allow_many_open_files()
    with only_server(settings), listen(host, port) as listener:
        name = "localhost"
        if host not in LOOPBACK:
            print(f"Listening on {host}: whoever has the token can run code.", file=sys.stderr)
            if host not in ("0.0.0.0", "::"):  # localhost would not reach it
                settings.server.allowed_hosts.append(host)
                name = f"[{host}]" if ":" in host else host
        app = create_app(settings, dispatch)
        link = f"http://{name}:{listener.getsockname()[1]}/#token={settings.server.token}"
        print(f"Open {link}", flush=True)
        serve(app, listener)
    return 0


def _cluster(settings: "Settings") -> "Dispatch":
    if not find_spec("temporalio"):
        raise MissingExtra("A cluster", "cluster")
    for name in settings.options.model_dump(exclude_defaults=True, exclude={"config"}):
        flag = f"--{name.replace('_', '-')}"
        raise ConfigError(f"In a cluster {flag} has no effect here. Give it to openmanus worker.")
    from app.cluster.dispatch import Cluster

    return Cluster(settings.cluster)
