"""`openmanus runs`: list runs, show one, or delete some."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace

from app.cli.flags import positive
from app.cli.startup import importing, make_printing_safe
from app.cli.text import fitted, harmless
from app.exceptions import ConfigError
from app.recording.summary import Summary
from app.runs.catalog import delete_run, find_run, get_run, list_runs

STATUSES = ["success", "failed", "needs_input", "limit", "stuck", "interrupted", "running"]
ID_HELP = 'a run id, its start or end, or "last"'


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options]\n       %(prog)s show ID\n       %(prog)s delete ID [ID ...]"
    add = parser.add_argument
    add("words", nargs="*", metavar="ID", help=ID_HELP)
    add("--status", choices=STATUSES, action="append", help="list only these; repeatable")
    add("-n", type=positive, default=20, metavar="N", help="list the latest N (default: 20)")
    add("--all", action="store_true", help="list every run")
    add("--json", action="store_true", help="write JSON Lines: runs, or one run's events")


def run(arguments: Namespace) -> int:
    make_printing_safe()
    try:
        match arguments.words:
            case [] | ["list"]:
                _list(arguments)
            case ["delete", first, *more]:
                for run_id in dict.fromkeys([find_run(name) for name in [first, *more]]):
                    delete_run(run_id)
                    print(f"Deleted {run_id}. Its workspace is untouched.")
            case ["show", name] | [name] if name not in ("show", "delete"):
                _show(find_run(name), arguments.json)
            case _:
                raise ConfigError("Write: openmanus runs [show ID | delete ID ...]")
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
    return 0


def _list(arguments: Namespace) -> None:
    with importing():  # ten thousand summaries are no garbage either
        runs = [run for run in list_runs() if run.status in (arguments.status or [run.status])]
    shown = runs if arguments.all else runs[: arguments.n]
    if arguments.json:
        sys.stdout.writelines(f"{json.dumps(vars(run))}\n" for run in shown)
    elif shown:
        id_width = max(len(run.run_id) for run in shown)
        head = f"{'ID':{id_width}}  {'STARTED':16}  {'STATUS':11}  {'TOKENS':>9}  {'COST':>8}  "
        rows = (
            f"{run.run_id:{id_width}}  {_when(run)}  {run.status:11}  "
            f"{run.input_tokens + run.output_tokens:9,}  {_cost(run):>8}  "
            f"{fitted(run.task, len(head))}"
            for run in shown
        )
        print("\n".join([f"{head}TASK", *rows]))
    if len(runs) > len(shown):
        print(f"...and {len(runs) - len(shown):,} older. See them with --all.", file=sys.stderr)
    elif not runs:
        print("No runs match." if arguments.status else "No runs yet.", file=sys.stderr)


def _when(run: Summary) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))


def _cost(run: Summary) -> str:
    return "unknown" if run.cost is None else f"${run.cost:.4f}"


def _show(run_id: str, as_json: bool) -> None:
    from app import events
    from app.cli.report import summarise
    from app.runs.reading import read_run

    recorded, run = read_run(run_id), get_run(run_id)
    if as_json:
        sys.stdout.buffer.writelines(f"{event.to_json()}\n".encode() for event in recorded)
        return
    print(harmless(f"{run_id} | {run.status} | {_when(run)} | {run.agent} on {run.model}"))
    print(f"{run.input_tokens:,} tokens in, {run.output_tokens:,} out | cost {_cost(run)}")
    print(harmless(f"Workspace: {run.workspace}"))
    steps: dict[str | None, int] = {}
    for before, event in zip([None, *recorded], recorded, strict=False):
        who = f"{steps.get(event.source, 0):4}  " + (f"[{event.source}] " if event.source else "")
        match event:
            case events.StepStarted():
                steps[event.source] = event.step
            case events.RunStarted():
                print(harmless(f"\n> {event.task}" if event.task else "\nResumed."))
            case events.ToolStarted():
                print(who + fitted(f"{event.name}: {summarise(event.arguments)}", len(who)))
            case events.ToolFinished(message=message):
                print(" " * 8 + fitted(message.content or "", 8))
            case events.SnapshotTaken(by_run=True) if not isinstance(before, events.FilesRestored):
                print(f"{'':8}(files changed by step {event.step})")
            case events.Notice(level="warning"):
                print(who + fitted(event.text, len(who)))
            case events.FilesRestored():
                print(
                    "\nUndo taken back."
                    if event.step is None
                    else f"\nUndone to step {event.step}."
                )
            case events.Forked():
                print(harmless(f"\nForked from {event.parent} after step {event.step}."))
            case events.RunFinished():
                print(harmless(f"{event.status}: {event.answer}"))
                for path in event.files:
                    print(harmless(f"Wrote {path}"))
