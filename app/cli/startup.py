"""Makes the process ready for a run."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make objects that live for ever, so searching them for garbage is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(50_000)  # the provider's SDK is still to be imported
        gc.enable()


def at_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def make_printing_safe() -> None:
    """A console that cannot show a character gets an escape in its place."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
