"""Asks one endpoint until it gives a reply, and accounts for the cost."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from app.events import UsageReported, emit
from app.llm import advice, text_protocol
from app.llm.arguments import whole_characters, whole_strings
from app.llm.completion import Completion
from app.llm.endpoint import Adapted, Endpoint
from app.llm.faults import Fault
from app.llm.history import split_system
from app.llm.prices import cost_of
from app.llm.protocols import Request
from app.llm.reply import Reply, reply_from
from app.llm.retries import with_retries
from app.prompts import prompt
from app.schema import Message, Usage


async def ask(
    endpoint: Endpoint,
    request: Request,
    on_text: Callable[[str], None] | None,
    describe_images: Callable[[list[Message]], Awaitable[None]],
) -> Reply:
    async def attempt() -> tuple[Completion, bool]:
        while True:
            if not endpoint.is_prepared:
                await endpoint.prepare()
            if "no_images" in endpoint.quirks:
                await describe_images(request.messages)
            completion, in_text = Completion(on_text), "no_tools" in endpoint.quirks
            with suppress(Adapted):
                await endpoint.send(_in_text(request, endpoint) if in_text else request, completion)
                return completion, in_text

    try:
        completion, in_text = await with_retries(attempt, endpoint.settings, endpoint.has_answered)
    except Fault as fault:
        raise advice.explain(fault, endpoint.settings, endpoint.url) from None

    tools = () if request.tool_choice == "none" else request.tools
    if in_text and not completion.calls:
        reply = text_protocol.decode(whole_characters(completion.text), tools)
    else:
        reply = reply_from(completion, request.messages, tools)
    if completion.replay:
        reply.message.provider_data = {completion.provider: whole_strings(completion.replay)}
    if completion.is_cut_off:
        reply.problem = prompt("cut_off")
    reply.usage = _usage(completion, endpoint, request, reply)
    emit(UsageReported(model=endpoint.settings.model, usage=reply.usage))
    if completion.is_blocked:
        blocked = Fault("moderation", "The reply was blocked.")
        raise advice.explain(blocked, endpoint.settings, endpoint.url)
    return reply


def _in_text(request: Request, endpoint: Endpoint) -> Request:
    """The same request for a model without native tool calls."""
    tools = () if request.tool_choice == "none" else request.tools
    how = {"compact": bool(endpoint.settings.compact), "grammar": endpoint.server == "llamacpp"}
    system = [Message.system_message(request.system)]
    text, messages = split_system(text_protocol.encode(system, request.messages, tools, **how))
    extras = text_protocol.request_extras(request.messages, tools, request.tool_choice, **how)
    return replace(request, system=text, messages=messages, tools=(), extras=extras)


def _usage(completion: Completion, endpoint: Endpoint, request: Request, reply: Reply) -> Usage:
    if not completion.input_tokens:  # the server does not say, and budgets must hold all the same
        completion.input_tokens = endpoint.size(request)
        completion.output_tokens = endpoint.counter.count_message_tokens([reply.message])
    return Usage(
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
        cached_tokens=completion.cached_tokens,
        cost=cost_of(completion, endpoint.settings),
    )
