"""Writes stored files into a folder."""

import errno
import os
from pathlib import Path
from stat import S_ISDIR, S_ISLNK

from app.claim import owner_only
from app.journal import UnreadableJournal
from app.recording.objects import Entry, Files, Objects


def check_out(objects: Objects, folder: Path, wanted: Files, paths: list[str]) -> dict[str, str]:
    """Make each of `paths` as it is in `wanted`. Returns why, for those where that failed."""
    failed = {}
    gone = sorted((path for path in paths if path not in wanted), reverse=True)
    for path in gone + sorted(path for path in paths if path in wanted):
        target = folder / path
        try:
            if os.path.realpath(target.parent) != str(target.parent):
                raise OSError(errno.ELOOP, "a folder above it is now a symlink")
            if entry := wanted.get(path):
                _write(objects, target, entry)
            else:
                _remove(target)
        except OSError as error:
            failed[path] = error.strerror or str(error)
        except UnreadableJournal as error:
            failed[path] = error.message
    return failed


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(target: Path) -> None:
    if not _is_folder(target):
        target.unlink(missing_ok=True)
    elif not any(target.iterdir()):  # what is still in it was not the run's, or is not stored
        target.rmdir()


def _write(objects: Objects, target: Path, entry: Entry) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if S_ISDIR(entry.mode):
        if not _is_folder(target):
            target.unlink(missing_ok=True)
            target.mkdir()
        target.chmod(entry.mode & 0o777 | 0o700)  # its files are yet to be written
        return
    content = objects.content(entry.blob)
    draft = target.with_name(f".openmanus-{os.urandom(6).hex()}")
    try:
        if S_ISLNK(entry.mode):
            draft.symlink_to(os.fsdecode(content))
        else:
            with open(draft, "xb", opener=owner_only) as file:
                file.write(content)
            draft.chmod(entry.mode & 0o777)
        if _is_folder(target):
            target.rmdir()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
