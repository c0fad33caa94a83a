"""OpenAI's Responses API. Nothing is stored at the provider: reasoning travels encrypted."""

from typing import Any

from app.llm.completion import Completion, PartialCall
from app.llm.faults import classify
from app.llm.history import Content, Exchange
from app.llm.protocols.base import Adapter, Json, Request


class Responses(Adapter):
    name = "responses"
    path = "/responses"
    history_field = "input"

    def fields(self, request: Request) -> Json:
        tools = [{"type": "function", "strict": False} | f for f in self.functions(request)]
        return {
            "model": self.model,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "temperature": request.temperature,
            "max_output_tokens": request.max_tokens,
            "tools": tools or None,
            "tool_choice": self.tool_choice(request),
        }

    def encode(self, exchange: Exchange) -> list[Json]:
        replay = {} if "no_replay" in self.quirks else exchange.replay or {}
        items: list[Json] = []
        if exchange.text:
            phase = {"phase": replay["phase"]} if "phase" in replay else {}
            items.append({"role": "assistant", "content": exchange.text} | phase)
        for call in exchange.calls:
            items.append({"type": "function_call", "call_id": call.id} | dict(call.function))
        # Each goes back to its place, but never last: it must be followed by what it led to.
        last = len(items) - 1
        for position, reasoning in reversed(replay.get("reasoning", [])):
            items.insert(min(position, last), reasoning)
        for call, content, _ in exchange.results:
            output = _parts(content)
            items.append({"type": "function_call_output", "call_id": call.id, "output": output})
        if exchange.user:
            items.append({"role": "user", "content": _parts(exchange.user)})
        return items

    def read(self, event: Json, completion: Completion) -> None:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            completion.add_text(event["delta"])
        elif kind == "response.output_item.done":
            completion.blocks.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._read_response(event["response"], completion)
        elif "output" in event:
            self._read_response(event, completion)

    def _read_response(self, response: Json, completion: Completion) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise classify(200, response)
        texts: list[str] = []
        for item in completion.blocks or response.get("output") or []:
            if item["type"] == "function_call":
                call = PartialCall(item.get("call_id", ""), item["name"], item["arguments"])
                completion.calls.append(call)
            elif item["type"] == "message":
                texts.append(
                    "".join(p.get("text") or p.get("refusal", "") for p in item["content"])
                )
                if item.get("phase"):
                    completion.replay["phase"] = item["phase"]
            elif item["type"] == "reasoning" and item.get("encrypted_content"):
                place = len(completion.calls) + any(texts)
                item.pop("status", None)
                completion.replay.setdefault("reasoning", []).append([place, item])
        if not completion.text:
            completion.add_text("\n\n".join(texts))
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        completion.input_tokens = usage.get("input_tokens") or 0
        completion.output_tokens = usage.get("output_tokens") or 0
        completion.cached_tokens = details.get("cached_tokens") or 0
        completion.cache_write_tokens = details.get("cache_write_tokens") or 0
        reason = (response.get("incomplete_details") or {}).get("reason")
        completion.finish(reason or ("length" if response.get("status") == "incomplete" else None))


def _parts(content: Content) -> Any:
    images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in content.images]
    return [{"type": "input_text", "text": content.text}, *images] if images else content.text
