"""Shared ownership of things that must be closed."""

from abc import ABC, abstractmethod
from typing import Self


class Shared(ABC):
    """Nested and concurrent `async with` blocks share it, and the last one out closes it.

    It can be entered again afterwards, so subclasses open what they need on first use.
    """

    _holders = 0

    async def __aenter__(self) -> Self:
        self._holders += 1
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._holders -= 1
        if not self._holders:
            await self.close()

    @abstractmethod
    async def close(self) -> None: ...
