"""`max_input_tokens`: one allowance for every model that works for a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from app.exceptions import TokenLimitExceeded


@dataclass
class InputBudget:
    limit: int | None = None
    used: int = 0
    _under_way: int = 0

    def fits(self, tokens: int, own_limit: int | None) -> bool:
        limit = self._lower(own_limit)
        return limit is None or self.used + self._under_way + tokens <= limit

    @contextmanager
    def reserve(self, size: Callable[[], int], own_limit: int | None) -> Iterator[None]:
        """For the time of one request, so that requests side by side cannot overdraw it."""
        limit = self._lower(own_limit)
        tokens = size() if limit else 0
        if not self.fits(tokens, own_limit):
            raise TokenLimitExceeded(
                f"Stopped at max_input_tokens: {self.used} of {limit} are used, "
                "and the next request would pass it."
            )
        self._under_way += tokens
        try:
            yield
        finally:
            self._under_way -= tokens

    def _lower(self, own_limit: int | None) -> int | None:
        return min(filter(None, (self.limit, own_limit)), default=None)


current_budget: ContextVar[InputBudget | None] = ContextVar("current_budget", default=None)
