"""Keeps the workspace and its copy in a remote sandbox alike. Only regular files travel.

No archive is unpacked here: each name that the sandbox reports is checked, and written by us.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from app.sandbox.connection import Reply
from app.sandbox.core.exceptions import SandboxFileError
from app.sandbox.worker.files import state_of, states
from app.workspace import OWN_FOLDER, Workspace

Ask = Callable[..., Awaitable[Reply]]
State = tuple[int, ...]
CHUNK = 1_000_000


async def upload(ask: Ask, source: Path, target: str) -> None:
    with source.open("rb") as file:
        mode = os.fstat(file.fileno()).st_mode & 0o777 | 0o600
        await ask("write", file.read(CHUNK), path=target, mode=mode)
        while chunk := file.read(CHUNK):
            await ask("write", chunk, path=target, append=True)


async def download(ask: Ask, source: str, target: Path, mode: int = 0o644) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            chunk = None
            while chunk is None or len(chunk) == CHUNK:
                _, chunk = await ask("read", path=source, offset=file.tell(), length=CHUNK)
                file.write(chunk)
        draft.chmod(mode & 0o755 | 0o600)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


async def remote_states(ask: Ask, folder: str) -> dict[str, State]:
    reply, _ = await ask("states", path=folder)
    return {name: tuple(state) for name, state in reply["value"].items()}


def place(folder: Path, name: str) -> Path:
    """Where a file that the sandbox names belongs. It neither climbs out nor follows a symlink."""
    path = folder.resolve() / name
    if path.resolve() != path or folder.resolve() not in path.parents:
        raise SandboxFileError(f"{name} was not copied: it would lead out of {folder}.")
    return path


class Mirror:
    """Lasts as long as one remote sandbox."""

    def __init__(self, workspace: Path, ask: Ask) -> None:
        self.workspace, self.ask = workspace, ask
        self.here: dict[str, State] = {}
        self.there: dict[str, State] = {}
        """Each file's state on either side when it last travelled."""
        self.turn = asyncio.Lock()

    async def push(self) -> None:
        async with self.turn:
            now = await asyncio.to_thread(states, str(self.workspace))
            for name in self.here.keys() - now.keys():
                await self.ask("remove", path=name)
                del self.here[name], self.there[name]
            changed = [
                name for name, state in now.items() if state and self.here.get(name) != state
            ]
            sent = []
            for name in changed:
                with suppress(OSError, SandboxFileError):  # gone, unreadable, or a folder there
                    await upload(self.ask, self.workspace / name, name)
                    sent.append(name)
            arrived = await remote_states(self.ask, ".") if sent else {}
            for name in arrived.keys() & sent:
                self.here[name], self.there[name] = now[name], arrived[name]

    async def pull(self) -> list[str]:
        """Returns what could not be copied back, and why."""
        async with self.turn:
            now = await remote_states(self.ask, ".")
            for name in self.there.keys() - now.keys():
                if not any(str(folder) in now for folder in PurePosixPath(name).parents):
                    if self._local_state(name) == self.here[name]:
                        place(self.workspace, name).unlink()
                    del self.here[name], self.there[name]
            problems = []
            for name, state in now.items():
                if (
                    state
                    and self.there.get(name) != state
                    and not name.startswith(f"{OWN_FOLDER}/")
                ):
                    try:
                        await self._fetch(name, state)
                    except (OSError, SandboxFileError) as error:
                        problems.append(f"{name}: {error}")
            return problems

    async def _fetch(self, name: str, state: State) -> None:
        target = place(self.workspace, name)
        if self._local_state(name) in (None, self.here.get(name)):
            await download(self.ask, name, target, state[2])
            self.here[name] = self._local_state(name) or ()
        else:  # the user changed it meanwhile, so theirs stays and ours gets a number
            await download(self.ask, name, Workspace(self.workspace).save(name, b""), state[2])
            self.here[name] = ()
        self.there[name] = state

    def _local_state(self, name: str) -> State | None:
        with suppress(OSError):
            return state_of(os.lstat(self.workspace / name))
        return None
