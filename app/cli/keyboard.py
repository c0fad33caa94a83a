"""Reads what the user types, with history and multi-line paste."""

import asyncio
import sys
from collections.abc import Callable

from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts.prompt import PromptSession

from app.home import home_folder

GREETING = "Type a task. Alt-Enter starts a new line, Ctrl-C stops a step, Ctrl-D leaves."


class Dismissed(Exception):
    """Ctrl-C at a prompt. KeyboardInterrupt itself would tear down the event loop."""


async def read_line(label: str, history: History | None = None) -> str:
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    session: PromptSession[str] = PromptSession(
        label,
        history=history or InMemoryHistory(),
        key_bindings=keys,
        output=create_output(sys.stderr),
        interrupt_exception=Dismissed,
    )
    return await session.prompt_async(handle_sigint=False)


async def next_task() -> str | None:
    """None when the user leaves."""
    path = home_folder() / "prompt-history"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    while True:
        try:
            text = (await read_line("> ", FileHistory(path))).strip()
        except Dismissed:
            continue
        except EOFError:
            return None
        if text:
            return None if text in ("exit", "quit") else text


def first_task(meanwhile: Callable[[], None]) -> str | None:
    """Show the prompt at once, and do slow work behind it. An error there closes the prompt."""

    async def read() -> str | None:
        typing = asyncio.create_task(next_task())
        await asyncio.wait([typing], timeout=0.1)  # let it draw before the work takes the GIL
        try:
            await asyncio.to_thread(meanwhile)
        except BaseException:
            typing.cancel()
            raise
        return await typing

    print(GREETING, file=sys.stderr)
    return asyncio.run(read())
