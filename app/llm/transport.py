"""Sends one request and reads its reply. Whatever goes wrong comes out as a `Fault`."""

from __future__ import annotations

import asyncio
import json
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from app.llm.completion import Completion
from app.llm.faults import Fault, Kind, classify, excerpt
from app.llm.protocols import Adapter

if TYPE_CHECKING:  # it is slow to import, and the prompt must not wait for it
    import httpx2


async def complete(
    client: Any,
    adapter: Adapter,
    body: bytes,
    completion: Completion,
    silence: float,
    keep_alive: bool,
) -> None:
    """`silence` is the longest wait for the next event. A server's keep-alive comments are none."""
    import httpx2

    try:
        async with asyncio.timeout(silence) as deadline:
            # Bedrock's client moves the model's name from the body to the address.
            needs_dict = type(client).__name__ == "AsyncAnthropicBedrock"
            response = await client.post(
                adapter.path,
                cast_to=httpx2.Response,
                stream=True,
                options={} if keep_alive else {"headers": {"Connection": "close"}},
                **({"body": json.loads(body)} if needs_dict else {"content": body}),
            )
            async with aclosing(response):
                await _read(response, adapter, completion, deadline, silence)
    except Fault:
        raise
    except Exception as error:
        if error is completion.callers_error:
            raise
        if not completion.is_finished:
            raise _as_fault(error, silence) from error
    if not completion.is_finished:
        raise Fault("transient", "The reply was cut short.")


async def _read(
    response: httpx2.Response,
    adapter: Adapter,
    completion: Completion,
    deadline: asyncio.Timeout,
    silence: float,
) -> None:
    import httpx2

    def allow(seconds: float) -> None:
        when = asyncio.get_running_loop().time() + seconds
        if abs(when - (deadline.when() or 0)) > seconds / 100:  # moving a timer is not free
            deadline.reschedule(when)

    def take(event: dict[str, Any], otherwise: Kind = "transient") -> None:
        if event.get("error") or "error" in (event.get("type"), event.get("object")):
            raise classify(200, event, response.headers, otherwise)
        adapter.read(event, completion)
        allow(silence)

    kind = response.headers.get("content-type", "no content type").lower()
    if "text/event-stream" in kind:
        async for event in httpx2.EventSource(response, max_event_size=None):
            if event.data.strip() == "[DONE]":
                completion.is_finished |= bool(completion.text or completion.calls)
                allow(1)  # reading on to the end lets the connection be used again
            elif event.data.strip():
                take(json.loads(event.data))
    elif "ndjson" in kind:
        pending = b""  # not aiter_lines, which also splits at characters that JSON leaves raw
        async for chunk in response.aiter_bytes():
            *lines, pending = (pending + chunk).split(b"\n")
            for line in filter(bytes.strip, lines):
                take(json.loads(line))
    elif content := (await response.aread()).strip():
        wrong = Fault(
            "address", f"Not a model's reply ({kind}): {excerpt(response.text, 200)}", 200
        )
        try:
            if content.startswith(b"{"):
                take(response.json(), "address")
        except Fault as fault:
            fault.text = wrong.text if fault.kind == "address" else fault.text
            raise
        if not completion.is_finished:
            raise wrong


async def fetch(client: Any, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
    """Ask the server about itself. Many cannot say, which gives an empty answer."""
    import httpx2

    try:
        async with asyncio.timeout(5):
            if body:
                return dict((await client.post(path, cast_to=httpx2.Response, body=body)).json())
            return dict((await client.get(path, cast_to=httpx2.Response)).json())
    except Exception:
        return {}


def _as_fault(error: Exception, silence: float) -> Fault:
    import httpx2

    if isinstance(response := getattr(error, "response", None), httpx2.Response):
        body = getattr(error, "body", None) or (response.text if response.is_closed else "")
        return classify(response.status_code, body, response.headers)
    if isinstance(error, TimeoutError):
        return Fault("transient", f"Nothing arrived for {silence:g} s.")
    cause = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
    reason = str(cause) or type(cause).__name__
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Fault("unreachable", f"Cannot connect: {reason}")
    if isinstance(cause, httpx2.HTTPError | OSError):
        return Fault("transient", f"The connection broke: {reason}")
    if isinstance(error, ValueError | LookupError | TypeError | AttributeError):
        return Fault("transient", f"The reply was garbled: {reason}")
    return Fault("key" if "credential" in reason.lower() else "refused", reason)
