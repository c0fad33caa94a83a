"""`openmanus fork ID`: start a new run from a step of an old one."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.cli import resume
from app.cli.flags import options_from
from app.cli.startup import importing, make_printing_safe
from app.cli.text import harmless
from app.runs.catalog import find_run, journal_of


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--step", type=int, metavar="N", help="go on from after this step (default: the last)")
    add("--workspace", type=Path, metavar="DIR", help="a new or empty folder for the files")
    resume.add_arguments(parser)


def run(arguments: Namespace) -> int:
    make_printing_safe()
    run_id = find_run(arguments.id)
    resume.check_prompt(arguments)
    with importing():
        from app.runs.forking import fork
        from app.runs.launch import latest_start, settings_for

    settings = settings_for(latest_start(journal_of(run_id)), {"options": options_from(arguments)})
    made = fork(run_id, arguments.step, settings=settings, workspace=arguments.workspace)
    print(f"Forked {run_id} after step {made.step} as {made.run_id}.", file=sys.stderr)
    for path in made.left_out:
        print(harmless(f"Not stored, so not in the new folder: {path}"), file=sys.stderr)
    return resume.go_on(made.run_id, arguments)
