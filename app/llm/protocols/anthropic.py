"""Anthropic's Messages API, direct or on Amazon Bedrock."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from zlib import crc32

from app.llm.completion import Completion, PartialCall
from app.llm.history import Content, Exchange, GroupCache, groups, split_data_url
from app.llm.protocols.base import Adapter, Json, Request, dump, dump_items
from app.schema import Message

CACHE = {"type": "ephemeral"}
USAGE_FIELDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")

Form = tuple[bytes, int]
"""An exchange as JSON, and its checksum."""


class AnthropicMessages(Adapter):
    name = "anthropic"
    path = "/v1/messages"
    required_max_tokens = 32_000

    def fields(self, request: Request) -> Json:
        tools = [
            {
                "name": f["name"],
                "description": f.get("description", ""),
                "input_schema": f["parameters"],
            }
            for f in self.functions(request)
        ]
        system = self.accepted({"type": "text", "text": request.system, "cache_control": CACHE})
        choice = self.tool_choice(request)
        return {  # This version of the API has no temperature.
            "model": self.model,
            "stream": True,
            "max_tokens": request.max_tokens,
            "anthropic_version": "bedrock-2023-05-31" if "first_version" in self.quirks else None,
            "cache_control": CACHE,
            "system": [system] if request.system else None,
            "tools": tools or None,
            "tool_choice": choice and {"type": "any" if choice == "required" else choice},
        }

    def history(self, request: Request, completion: Completion) -> Iterable[bytes]:
        """A thinking block is valid only after the very prefix that it was made for.

        So each reply keeps a checksum of its prefix. Once that has changed, by a compaction or
        a new tool, the reply goes without its thinking.
        """
        prefix = crc32(dump([request.system, request.tools]))
        for group in groups(request.messages):
            made_for, with_thinking, without = self._forms(group)
            replays = made_for == prefix or "needs_reasoning" in self.quirks
            encoded, checksum = with_thinking if replays else without
            prefix = crc32(checksum.to_bytes(4), prefix)
            yield encoded
        completion.prefix = prefix

    @cached_property
    def _forms(self) -> GroupCache[tuple[int | None, Form, Form]]:
        def form(exchange: Exchange) -> Form:
            encoded = dump_items(self.encode(exchange))
            return encoded, crc32(encoded)

        def both(group: Sequence[Message]) -> tuple[int | None, Form, Form]:
            exchange = self.exchange(group)
            without = form(exchange._replace(replay=None))
            if not exchange.replay or "no_replay" in self.quirks:
                return None, without, without
            return exchange.replay["prefix"], form(exchange), without

        return GroupCache(both)

    def encode(self, exchange: Exchange) -> list[Json]:
        reply: list[Json] = [{"type": "text", "text": exchange.text}] if exchange.text else []
        for call in exchange.calls:
            use = {"id": call.id, "name": call.function.name}
            reply.append({"type": "tool_use", **use, "input": call.function.parsed_arguments()})
        last = len(reply) - 1
        for position, block in reversed((exchange.replay or {}).get("thinking", [])):
            reply.insert(min(position, last), block)
        answer: list[Json] = [
            {"type": "tool_result", "tool_use_id": call.id, "content": _blocks(content)}
            | ({"is_error": True} if is_error and not content.images else {})
            for call, content, is_error in exchange.results
        ]
        answer += _blocks(exchange.user) if exchange.user else []
        turns = [{"role": "assistant", "content": reply}] if reply else []
        return [*turns, {"role": "user", "content": answer}]

    def read(self, event: Json, completion: Completion) -> None:
        kind, blocks = event.get("type"), completion.blocks
        if kind == "content_block_delta":
            block = blocks[event["index"]]
            for name in ("text", "thinking", "signature", "partial_json"):
                if name in event["delta"]:
                    block[name] = (block.get(name) or "") + event["delta"][name]
            completion.add_text(event["delta"].get("text", ""))
        elif kind in ("content_block_start", "message"):
            for block in event["content"] if kind == "message" else [event["content_block"]]:
                blocks.append(block)
                completion.add_text(block.get("text", ""))
        if usage := event.get("message", event).get("usage"):
            if any(usage.get(name) for name in USAGE_FIELDS):
                fresh, read, written = (usage.get(name) or 0 for name in USAGE_FIELDS)
                completion.cached_tokens = max(read, completion.cached_tokens)
                completion.cache_write_tokens = max(written, completion.cache_write_tokens)
                completion.input_tokens = max(fresh + read + written, completion.input_tokens)
            completion.output_tokens = usage.get("output_tokens") or completion.output_tokens
        if reason := event.get("delta", event).get("stop_reason"):
            self._collect(completion)
            completion.finish(reason)

    def _collect(self, completion: Completion) -> None:
        thinking, has_text = [], False
        for block in completion.blocks:
            has_text = has_text or bool(block.get("text", "").strip())
            if block["type"] == "tool_use":
                arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
                completion.calls.append(PartialCall(block["id"], block["name"], arguments))
            elif block.get("signature") or block["type"] == "redacted_thinking":
                thinking.append([len(completion.calls) + has_text, block])
        if thinking:
            completion.replay = {"prefix": completion.prefix, "thinking": thinking}


def _blocks(content: Content) -> list[Json]:
    images = [{"type": "image", "source": _source(url)} for url in content.images]
    return [{"type": "text", "text": content.text}, *images]


def _source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    media_type, data = split_data_url(url)
    return {"type": "base64", "media_type": media_type, "data": data}
