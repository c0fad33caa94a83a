"""`openmanus` without a subcommand: one task, or a conversation."""

from argparse import ArgumentParser, Namespace

from app.cli.flags import add_run_flags, options_from
from app.cli.startup import at_terminal, importing


def add_arguments(parser: ArgumentParser) -> None:
    add_run_flags(parser)


def run(arguments: Namespace) -> int:
    typed = None
    if arguments.prompt is None and at_terminal():
        from app.cli.keyboard import first_task

        typed = first_task(meanwhile=lambda: _warm_up(arguments))
        if typed is None:
            return 0

    with importing():
        from app.agent.registry import create_agent
        from app.cli.driver import drive, new_runtime

        agent = create_agent(arguments.agent or "manus", new_runtime(arguments))
    return drive(agent, arguments, typed=typed)


def _warm_up(arguments: Namespace) -> None:
    """Find a fault in the config, and load what the first request needs, while the user types."""
    from app.config import load_settings

    load_settings(options_from(arguments))
    import openai  # noqa: F401

    import app.agent.manus  # noqa: F401
