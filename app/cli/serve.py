"""`openmanus serve`: the web app and HTTP API."""

import socket
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from app.cli.flags import add_settings_flags, options_from
from app.cli.startup import importing
from app.exceptions import ConfigError, MissingExtra


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", help="default: 127.0.0.1, which only this computer can reach")
    parser.add_argument("--port", type=int, help="default: 8000")
    add_settings_flags(parser)


def run(arguments: Namespace) -> int:
    if not find_spec("fastapi"):
        raise MissingExtra("The web app", "web")
    with importing():
        from app.config import load_settings
        from app.web.server import create_app, only_server, serve

    settings = load_settings(options_from(arguments))
    host = arguments.host or settings.server.host
    port = settings.server.port if arguments.port is None else arguments.port
    with only_server(settings), _listen(host, port) as listener:
        app = create_app(settings)
        if host not in ("127.0.0.1", "localhost", "::1"):
            print(f"Listening on {host}: whoever has the token can run code.", file=sys.stderr)
        link = f"http://localhost:{listener.getsockname()[1]}/#token={settings.server.token}"
        print(f"Open {link}", flush=True)
        serve(app, listener)
    return 0


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error}. Try another --port.") from None
