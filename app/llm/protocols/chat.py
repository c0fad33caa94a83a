"""Chat completions, which nearly every provider and gateway speaks."""

import json
from typing import Any

from app.llm.completion import Completion, PartialCall
from app.llm.faults import Fault
from app.llm.history import Content, Exchange, image_url
from app.llm.protocols.base import Adapter, Json, Request
from app.schema import Message

FOREIGN_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
STANDARD_CALL_FIELDS = {"index", "id", "type", "function"}


class ChatCompletions(Adapter):
    name = "chat"
    path = "/chat/completions"

    def fields(self, request: Request) -> Json:
        limit = "max_completion_tokens" if "no_max_tokens" in self.quirks else "max_tokens"
        fields = {
            "model": self.model,
            "stream": True,
            "stream_options": None if "no_stream" in self.quirks else {"include_usage": True},
            "temperature": request.temperature,
            limit: request.max_tokens,
            "tools": [{"type": "function", "function": f} for f in self.functions(request)] or None,
            "tool_choice": self.tool_choice(request),
        }
        return request.extras | self.accepted(fields)

    def encode(self, exchange: Exchange) -> list[Json]:
        turns = [self._reply(exchange)] if exchange.has_reply else []
        for call, content, _ in exchange.results:
            turns.append({"role": "tool", "tool_call_id": call.id, "content": content.text})
        if user := exchange.user_with_result_images():
            if exchange.results and "alternate_roles" in self.quirks:
                turns.append({"role": "assistant", "content": "I have the result."})
            turns.append({"role": "user", "content": _parts(user)})
        return turns

    def _reply(self, exchange: Exchange) -> Json:
        fields = {} if "no_replay" in self.quirks else dict(exchange.replay or {})
        call_fields = fields.pop("calls", {})
        if "needs_reasoning" in self.quirks:
            fields.setdefault("reasoning_content", "")
        if "needs_signature" in self.quirks and not call_fields:
            call_fields = {"0": {"extra_content": FOREIGN_SIGNATURE}}
        if exchange.calls:
            fields["tool_calls"] = [
                call.model_dump() | call_fields.get(str(index), {})
                for index, call in enumerate(exchange.calls)
            ]
        return {"role": "assistant", "content": exchange.text} | fields

    def read(self, event: Json, completion: Completion) -> None:
        choices = event.get("choices") or []
        if usage := event.get("usage") or (choices and choices[0].get("usage")):
            details = usage.get("prompt_tokens_details") or {}
            cached = usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
            completion.input_tokens = usage.get("prompt_tokens") or 0
            completion.output_tokens = max(  # Gemini counts its thinking only in the total
                usage.get("completion_tokens") or 0,
                (usage.get("total_tokens") or 0) - completion.input_tokens,
            )
            completion.cached_tokens = details.get("cached_tokens") or cached or 0
            completion.cache_write_tokens = details.get("cache_write_tokens") or 0
            completion.cost = usage.get("cost")
        if "timings" in event:
            completion.server = "llamacpp"
        elif event.get("system_fingerprint") == "fp_ollama":
            completion.server = "ollama"
        for choice in choices[:1]:
            self._read_delta(choice.get("delta") or choice.get("message") or {}, completion)
            reason = choice.get("finish_reason")
            if reason in ("error", "network_error", "insufficient_system_resource"):
                raise Fault("transient", f"The reply ended with {reason}.")
            if reason or choice.get("message"):
                completion.finish(reason)

    def _read_delta(self, delta: Json, completion: Completion) -> None:
        text = delta.get("content") or delta.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        completion.add_text(text)
        replay = completion.replay
        for name in ("reasoning_content", "reasoning"):
            if isinstance(delta.get(name), str):
                replay[name] = replay.get(name, "") + delta[name]
        for detail in delta.get("reasoning_details") or []:
            _add_detail(replay.setdefault("reasoning_details", []), detail)
        if extra := delta.get("extra_content"):
            replay["extra_content"] = extra
        for fragment in delta.get("tool_calls") or []:
            position = _add_fragment(completion.calls, fragment)
            if extras := {k: v for k, v in fragment.items() if v and k not in STANDARD_CALL_FIELDS}:
                replay.setdefault("calls", {}).setdefault(str(position), {}).update(extras)


def standard_form(message: Message, with_image: bool) -> Json:
    form = message.to_dict()
    if (image := form.pop("base64_image", None)) and with_image:
        form["content"] = _parts(Content(message.content or "", [image_url(image)]))
    return form


def _parts(content: Content) -> Any:
    images = [{"type": "image_url", "image_url": {"url": url}} for url in content.images]
    return [{"type": "text", "text": content.text}, *images] if images else content.text


def _add_detail(details: list[Json], detail: Json) -> None:
    """OpenRouter streams each block of reasoning in pieces, and wants it back whole."""
    last = details[-1] if details else {}
    same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
    if not (last and same) or "data" in detail or last.get("signature"):
        details.append(dict(detail))
        return
    for key, value in detail.items():
        if value:
            last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value


def _add_fragment(calls: list[PartialCall], fragment: Json) -> int:
    """Servers omit or reuse `index` and `id`, so neither alone tells where a call starts."""
    function, index, call_id = (
        fragment.get("function") or {},
        fragment.get("index"),
        fragment.get("id"),
    )
    name, text = function.get("name") or "", function.get("arguments") or ""
    text = text if isinstance(text, str) else json.dumps(text)
    candidates = [i for i, call in enumerate(calls) if index is None or call.index == index]
    same_id = [i for i in candidates if call_id and calls[i].id == call_id]
    position = (same_id or candidates or [-1])[-1]
    call = calls[position] if candidates else None
    if call is None or _starts_another(call, call_id, name, text):
        position, call = (
            len(calls),
            PartialCall(name=name or (call.name if call else ""), index=index),
        )
        calls.append(call)
    call.id, call.name = call.id or call_id or "", call.name or name
    if text.strip() and call.arguments.strip() == "{}":  # that was a placeholder
        call.arguments = ""
    if not (text == "{}" and call.is_whole):
        call.arguments += text
    return position


def _starts_another(call: PartialCall, call_id: str | None, name: str, text: str) -> bool:
    opens = text.lstrip().startswith("{")
    if name and call.name and name != call.name:
        return True
    if name and call_id and call.id and call_id != call.id:
        return opens or not text
    return opens and call.arguments.strip() != "{}" and call.is_whole
