"""When to try again, and how many requests may be under way at once."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TypeVar
from weakref import WeakValueDictionary

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from app.config import LLMSettings
from app.config.llm import origin
from app.events import Notice, emit
from app.llm.advice import without_secrets
from app.llm.faults import Fault

Value = TypeVar("Value")

RETRIES = 8
"""Their waits add up to over a minute, which outlasts a per-minute rate limit."""
FEW_RETRIES = 2
FIRST_WAIT, LONGEST_BACKOFF, LONGEST_WAIT = 0.5, 30, 900

# A gate exists only while requests hold it or wait at it, so none outlives its event loop.
_gates: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()


async def with_retries(
    attempt: Callable[[], Awaitable[Value]], settings: LLMSettings, has_answered: bool
) -> Value:
    """Nearly every first attempt succeeds, and is spared the cost of setting up tenacity."""
    try:
        return await attempt()
    except Fault as fault:
        first = [fault]

    async def again() -> Value:
        if first:
            raise first.pop()
        return await attempt()

    return await _policy(settings, has_answered)(again)


def _policy(settings: LLMSettings, has_answered: bool) -> AsyncRetrying:
    """A server that was never reached probably is not there, so that is given up sooner."""

    def most(fault: Fault) -> int:
        if settings.max_retries is not None:
            return settings.max_retries
        is_absent = fault.kind == "unreachable" and not has_answered
        return FEW_RETRIES if is_absent or settings.fallback else RETRIES

    def announce(state: RetryCallState) -> None:
        fault = _fault(state)
        retry = f"Retry {state.attempt_number} of {most(fault)} in {state.upcoming_sleep:.1f} s."
        text = f"{settings.model}: {str(fault).rstrip('.')}. {retry}"
        emit(Notice(text=without_secrets(text, settings), level="warning"))

    return AsyncRetrying(
        retry=retry_if_exception(_may_pass),
        stop=lambda state: state.attempt_number > most(_fault(state)),
        wait=_wait,
        sleep=sleep,
        before_sleep=announce,
        reraise=True,
    )


async def sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)


def _may_pass(error: BaseException) -> bool:
    is_passing = isinstance(error, Fault) and error.kind in ("transient", "unreachable")
    return is_passing and (getattr(error, "wait", 0) or 0) <= LONGEST_WAIT


def _fault(state: RetryCallState) -> Fault:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)
    return fault


def _wait(state: RetryCallState) -> float:
    if (asked := _fault(state).wait) is not None:
        return asked + random.uniform(0, min(asked / 10, 1))
    backoff = min(FIRST_WAIT * 2.0 ** min(state.attempt_number - 1, 20), LONGEST_BACKOFF)
    return backoff * random.uniform(0.75, 1.25)


def gate(settings: LLMSettings) -> AbstractAsyncContextManager[object]:
    """Shared by every agent of this event loop that has the same server and limit."""
    if not (limit := settings.max_concurrent_requests):
        return nullcontext()
    key = (id(asyncio.get_running_loop()), origin(settings.base_url), limit)
    return _gates.setdefault(key, asyncio.Semaphore(limit))
