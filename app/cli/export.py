"""`openmanus export`: runs as chat-format JSON Lines."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from app.claim import owner_only
from app.cli.flags import options_from
from app.cli.runs import ID_HELP, STATUSES
from app.exceptions import ConfigError
from app.journal import NoSuchRun, UnreadableJournal
from app.runs.catalog import find_run, get_run, list_runs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help=f"{ID_HELP} (default: every run)")
    add("--status", choices=STATUSES, action="append", help="only these outcomes; repeatable")
    add("-o", "--output", type=Path, metavar="FILE", help="a new file (default: stdout)")
    add("--config", type=Path, metavar="FILE", help="the config.toml whose keys are masked")


def run(arguments: Namespace) -> int:
    from app.config import load_settings
    from app.runs.exporting import export

    settings, wanted = load_settings(options_from(arguments)), arguments.status
    runs = [get_run(find_run(name)) for name in arguments.ids] or list_runs()[::-1]
    written = skipped = 0
    try:
        path = arguments.output
        with open(path, "xb", opener=owner_only) if path else nullcontext(sys.stdout.buffer) as out:
            for run in runs:
                if wanted and run.status not in wanted:
                    continue
                try:
                    for record in export(run.run_id, settings):
                        if not wanted or not record["source"] or record["status"] in wanted:
                            out.write(f"{json.dumps(record, ensure_ascii=False)}\n".encode())
                            written += 1
                except (UnreadableJournal, NoSuchRun) as error:
                    print(f"Skipped: {error.message}", file=sys.stderr)
                    skipped += 1
            out.flush()
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
    except OSError as error:
        raise ConfigError(f"Cannot write {path or 'the export'}: {error.strerror}.") from None
    print(f"Conversations exported: {written:,}", file=sys.stderr)
    return int(bool(skipped))
