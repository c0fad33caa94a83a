"""`openmanus worker`: executes the runs that a server hands to Temporal."""

import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from importlib.util import find_spec

from app.cli.flags import add_settings_flags, options_from
from app.cli.startup import importing
from app.exceptions import ConfigError, MissingExtra


def add_arguments(parser: ArgumentParser) -> None:
    add_settings_flags(parser)


def run(arguments: Namespace) -> int:
    if not find_spec("temporalio"):
        raise MissingExtra("A worker", "cluster")
    with importing():
        import asyncio

        from app import runs
        from app.cluster.worker import work
        from app.config import load_settings
        from app.serving import allow_many_open_files

    settings = load_settings(options_from(arguments))
    if not (address := settings.cluster.address):
        raise ConfigError('A worker needs Temporal: set address = "HOST:7233" under [cluster].')
    sandbox = runs.start(settings=settings).runtime.sandbox.name  # or it would fail every run
    allow_many_open_files()
    ready = f"Working for {address}, on {settings.home}, in the sandbox {sandbox}."

    async def main() -> None:
        loop = asyncio.get_running_loop()
        working = loop.create_task(work(settings, lambda: print(ready, flush=True)))
        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(working.cancel))
        await working

    with suppress(asyncio.CancelledError):
        asyncio.run(main())
    return 0
