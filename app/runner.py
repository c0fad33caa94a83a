"""What a front end drives: an agent or a flow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, Self

from app.runtime import Runtime
from app.schema import RunResult


class Runner(Protocol):
    runtime: Runtime
    result: RunResult

    async def run(self, request: str | None = None, *, files: Sequence[str | Path] = ()) -> str: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *exc_info: object) -> None: ...
