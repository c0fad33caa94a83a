"""Sends one request and reads its reply. Whatever goes wrong comes out as a `Fault`."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from app.llm.completion import Completion
from app.llm.faults import Fault, classify, excerpt
from app.llm.protocols import Adapter

if TYPE_CHECKING:  # it is slow to import, and the prompt must not wait for it
    import httpx2

# Both SDKs take this to mean: hand over the response before its body is read.
UNREAD = {"X-Stainless-Raw-Response": "stream", "Content-Type": "application/json"}
END = {"type": "done"}


async def complete(
    client: Any, adapter: Adapter, body: bytes, completion: Completion, silence: float
) -> None:
    """`silence` is the longest wait for the next event. A server's keep-alive comments are none."""
    import httpx2

    now = asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(silence) as deadline:
            # Bedrock's client moves the model's name from the body to the address.
            needs_dict = type(client).__name__ == "AsyncAnthropicBedrock"
            response = await client.post(
                adapter.path,
                cast_to=httpx2.Response,
                options={"headers": UNREAD},
                **({"body": json.loads(body)} if needs_dict else {"content": body}),
            )
            async with aclosing(response), aclosing(_events(response)) as events:
                async for event in events:
                    if event is END:
                        completion.finish(None)
                        deadline.reschedule(now() + 1)  # reading to the end saves the connection
                        continue
                    if event.get("error") or "error" in (event.get("type"), event.get("object")):
                        raise classify(200, event)
                    adapter.read(event, completion)
                    if (deadline.when() or 0) < now() + silence * 0.99:
                        deadline.reschedule(now() + silence)
            if not (
                completion.is_finished
                or "stream" in _content_type(response)
                or "ndjson" in _content_type(response)
            ):
                raise _not_a_reply(response)
    except Fault:
        raise
    except Exception as error:
        if not completion.is_finished:
            raise _as_fault(error, silence) from error
    if not completion.is_finished:
        raise Fault("transient", "The reply was cut short.")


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


def _content_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).lower()


async def _events(response: httpx2.Response) -> AsyncGenerator[dict[str, Any]]:
    import httpx2

    if "event-stream" in _content_type(response):
        async for event in httpx2.EventSource(response, max_event_size=None):
            if event.data.strip():
                yield END if event.data.strip() == "[DONE]" else json.loads(event.data)
    elif "ndjson" in _content_type(response):
        pending = b""
        async for chunk in response.aiter_bytes():
            *lines, pending = (pending + chunk).split(b"\n")
            for line in filter(bytes.strip, lines):
                yield json.loads(line)
    elif (await response.aread()).lstrip().startswith(b"{"):
        yield response.json()


def _not_a_reply(response: httpx2.Response) -> Fault:
    if not response.content.strip():
        return Fault("transient", "The reply was empty.", 200)
    kind = _content_type(response) or "no content type"
    return Fault("address", f"Not a model's reply ({kind}): {excerpt(response.text, 200)}", 200)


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
