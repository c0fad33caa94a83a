"""`openmanus undo ID`: put a run's files back."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from app.cli.runs import ID_HELP
from app.cli.startup import at_terminal, make_printing_safe
from app.cli.text import confirmed, harmless
from app.runs.catalog import find_run

if TYPE_CHECKING:
    from app.runs.undoing import Undo


def add_arguments(parser: ArgumentParser) -> None:
    add, back_to = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("id", metavar="ID", help=ID_HELP)
    back_to("--step", type=int, default=0, metavar="N", help="go back to just after this step")
    back_to("--redo", action="store_true", help="take back the last undo")
    add("--force", action="store_true", help="also put back files that you changed since")
    add("--dry-run", action="store_true", help="only show what would change")
    add("-y", "--yes", action="store_true", help="do not ask first")


def run(arguments: Namespace) -> int:
    from app.runs.undoing import undo

    make_printing_safe()
    run_id = find_run(arguments.id)

    def confirm(plan: "Undo") -> bool:
        _show(plan)
        if arguments.dry_run or not plan.changes:
            return False
        return arguments.yes or not at_terminal() or confirmed("Go ahead?")

    done = undo(run_id, arguments.step, redo=arguments.redo, force=arguments.force, confirm=confirm)
    for path, reason in done.failed.items():
        print(harmless(f"Could not put back {path}: {reason}"), file=sys.stderr)
    kept = done.conflicts and not arguments.force
    if done.applied:
        print(f"Done. To take this back: openmanus undo {run_id} --redo")
    else:
        print("Nothing was changed." if done.changes or kept else "There is nothing to undo.")
    if kept:
        print("Add --force to put back the files that were kept too.")
    declined = done.changes and not done.applied
    return int(bool(done.failed or kept or declined) and not arguments.dry_run)


def _show(plan: "Undo") -> None:
    since = "changed after the run's last snapshot"
    conflicts = set(plan.conflicts)
    lines = [
        *(
            f"{action:9}{path}" + (f"  (although {since})" if path in conflicts else "")
            for path, action in plan.changes.items()
        ),
        *(f"keep     {path}  ({since})" for path in plan.conflicts if path not in plan.changes),
        *(f"keep     {path}  (not stored: too big or unreadable)" for path in plan.left_out),
    ]
    if lines:
        lines = [line.replace("\n", r"\n") for line in lines]  # a name must not pose as a line
        print(harmless("\n  ".join([f"In {plan.workspace}:", *lines])), flush=True)
