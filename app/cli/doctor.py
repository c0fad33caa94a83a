"""`openmanus doctor`: try each part for real, and say how to fix what fails."""

from argparse import ArgumentParser, Namespace

from app.cli.flags import add_settings_flags, options_from
from app.cli.startup import make_printing_safe


def add_arguments(parser: ArgumentParser) -> None:
    add_settings_flags(parser)


def run(arguments: Namespace) -> int:
    import asyncio

    from app.cli.checks import examine
    from app.cli.text import harmless

    async def show() -> int:
        failures = 0
        async for part, works, detail in examine(options_from(arguments)):
            failures += not works
            detail = harmless(detail).replace("\n", "\n" + " " * 15)
            print(f"{'ok' if works else 'FAIL':<6}{part:<8} {detail}", flush=True)
        return 1 if failures else 0

    make_printing_safe()
    return asyncio.run(show())
