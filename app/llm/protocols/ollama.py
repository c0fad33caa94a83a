"""Ollama's own chat API. Unlike its /v1, this can set the window and forbid truncation."""

import json

from app.llm.completion import Completion, PartialCall
from app.llm.history import Exchange, split_data_url
from app.llm.protocols.base import Adapter, Json, Request


class OllamaChat(Adapter):
    name = "ollama"
    path = "/api/chat"

    def fields(self, request: Request) -> Json:
        options = {
            "num_ctx": request.window,
            "num_predict": request.max_tokens,
            "temperature": request.temperature,
            "stop": request.extras.get("stop"),
        }
        return {
            "model": self.model,
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": self.accepted(options),
            "tools": [{"type": "function", "function": f} for f in self.functions(request)] or None,
        }

    def encode(self, exchange: Exchange) -> list[Json]:
        turns: list[Json] = []
        if exchange.has_reply:
            reply: Json = {"role": "assistant", "content": exchange.text} | (exchange.replay or {})
            for call in exchange.calls:
                function = {
                    "name": call.function.name,
                    "arguments": call.function.parsed_arguments(),
                }
                reply.setdefault("tool_calls", []).append({"id": call.id, "function": function})
            turns.append(reply)
        for call, content, _ in exchange.results:
            names = {"tool_name": call.function.name, "tool_call_id": call.id}
            turns.append({"role": "tool", "content": content.text} | names)
        if user := exchange.user_with_result_images():
            images = [split_data_url(url)[1] for url in user.images]
            turns.append(
                self.accepted({"role": "user", "content": user.text, "images": images or None})
            )
        return turns

    def read(self, event: Json, completion: Completion) -> None:
        message = event.get("message") or {}
        completion.add_text(message.get("content") or "")
        if thinking := message.get("thinking"):
            completion.replay["thinking"] = completion.replay.get("thinking", "") + thinking
        for call in message.get("tool_calls") or []:
            name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
            completion.calls.append(PartialCall(call.get("id", ""), name, json.dumps(arguments)))
        if event.get("done"):
            completion.input_tokens = event.get("prompt_eval_count") or 0
            completion.output_tokens = event.get("eval_count") or 0
            completion.finish(event.get("done_reason"))
