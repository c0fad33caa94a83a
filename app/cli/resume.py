"""`openmanus resume ID`: go on with a run that stopped."""

from argparse import ArgumentParser, Namespace

from app.cli.flags import add_settings_flags, add_task_flags, options_from
from app.cli.runs import ID_HELP
from app.cli.startup import importing
from app.exceptions import ConfigError
from app.runs.catalog import find_run


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help=ID_HELP)
    add_task_flags(parser, "an answer, a correction or a follow-up")
    decide = parser.add_mutually_exclusive_group().add_argument
    decide("--approve", action="store_const", const=True, help="allow the call that waits")
    decide("--deny", action="store_const", const=False, dest="approve", help="refuse it")
    add_settings_flags(parser)
    add(
        "--loosen",
        action="store_true",
        help="use today's sandbox and approval settings, even where the run's were stricter",
    )


def run(arguments: Namespace) -> int:
    return go_on(find_run(arguments.id), arguments)


def check_prompt(arguments: Namespace) -> None:
    if arguments.prompt is not None and not arguments.prompt.strip():
        raise ConfigError("The text of -p is empty. Leave it out to go on as before.")


def go_on(run_id: str, arguments: Namespace) -> int:
    check_prompt(arguments)
    with importing():
        from app.cli.driver import drive
        from app.runs.launch import resume

        runner = resume(
            run_id,
            options=options_from(arguments),
            approve=arguments.approve,
            loosen=arguments.loosen,
        )
    if arguments.approve is not None and arguments.prompt:
        runner.runtime.steer(arguments.prompt)  # as a new request it would drop the waiting call
        arguments.prompt = None
    return drive(runner, arguments, resume=True)
