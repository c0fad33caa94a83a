"""`openmanus flow`: plan a task, and run its steps side by side."""

from argparse import ArgumentParser, Namespace

from app.cli.flags import add_run_flags
from app.cli.startup import importing


def add_arguments(parser: ArgumentParser) -> None:
    add_run_flags(parser)
    parser.add_argument("--review", action="store_true", help="approve or amend the plan first")


def run(arguments: Namespace) -> int:
    with importing():
        from app.cli.driver import drive, new_runtime
        from app.flow.flow_factory import default_flow

        flow = default_flow(new_runtime(arguments), arguments.agent, arguments.review)
    return drive(flow, arguments)
