"""Lists, finds and deletes runs."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from app.claim import Claim
from app.exceptions import ConfigError
from app.home import home_folder
from app.journal import RUN_ID, NoSuchRun, journal_path
from app.recording.summary import Summary, summarise


def journal_of(run_id: str, home: Path | None = None) -> Path:
    """The journal of a run that exists."""
    path = journal_path(home or home_folder(), run_id)
    if not path.is_file():
        raise NoSuchRun(run_id)
    return path


def list_runs(home: Path | None = None) -> list[Summary]:
    """Newest first."""
    folder = str((home or home_folder()) / "runs")
    summaries = (summarise(f"{folder}/{name}") for name in _ids(folder))
    return sorted(filter(None, summaries), key=lambda summary: summary.started, reverse=True)


def get_run(run_id: str, home: Path | None = None) -> Summary:
    if summary := summarise(str(journal_of(run_id, home).parent)):
        return summary
    raise NoSuchRun(run_id)


def find_run(name: str, home: Path | None = None) -> str:
    """The id that a person means: whole, "last", or a start or end that only one id has."""
    if journal_path(home or home_folder(), name).is_file():
        return name
    if name == "last":
        found = [summary.run_id for summary in list_runs(home)[:1]]
    else:
        ids = _ids(str((home or home_folder()) / "runs")) if len(name) >= 4 else []
        found = [each for each in ids if each.startswith(name) or each.endswith(name)]
    if len(found) > 1:
        raise ConfigError(f"{name} fits {len(found)} runs, such as {found[0]} and {found[1]}.")
    if not found:
        raise NoSuchRun(name)
    return found[0]


def delete_run(run_id: str, home: Path | None = None) -> None:
    """Its journal and snapshots. The workspace stays."""
    journal = journal_of(run_id, home)
    try:
        with closing(Claim(journal.parent)):
            journal.unlink()
        shutil.rmtree(journal.parent)
    except OSError as error:
        raise ConfigError(f"Cannot delete {journal.parent}: {error.strerror}.") from None


def _ids(folder: str) -> list[str]:
    return list(filter(RUN_ID.fullmatch, os.listdir(folder))) if os.path.isdir(folder) else []
