"""The wire formats of the scripted model server, and the rules that each provider enforces."""

import base64
import hashlib
import json
import os
import re
import struct
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Refusal(Exception):
    pass


def demand(condition, reason):
    if not condition:
        raise Refusal(reason)


@dataclass
class Call:
    name: str
    arguments: str
    """Sent as it is, so it need not be JSON."""
    id: str | None = None


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)
    cut_off: bool = False
    """The reply ends at the output limit."""
    reasoning: str = ""
    usage: tuple | None = None
    """Input, output and cached tokens. By default they follow from the sizes."""

    @classmethod
    def of(cls, step):
        if isinstance(step, str):
            return cls(step)
        if not isinstance(step, cls):
            step = cls(calls=step if isinstance(step, list) else [step])
        functions = [getattr(each, "function", each) for each in step.calls]  # app.llm.call too
        calls = [Call(f.name, f.arguments, getattr(f, "id", None)) for f in functions]
        for each in calls:
            each.id = f"call_{os.urandom(6).hex()}" if each.id is None else each.id
        return replace(step, calls=calls)

    def counts(self, request):
        written = len(self.text) + sum(len(each.arguments) for each in self.calls)
        return (*(self.usage or (request.tokens, written // 4 + 1)), 0)[:3]


@dataclass
class Request:
    protocol: object
    path: str
    headers: dict
    content: bytes = field(repr=False)
    time: float

    @cached_property
    def body(self):
        return json.loads(self.content)

    @cached_property
    def messages(self):
        """On any protocol: dicts of `role`, `content` (text), `images`, `tool_calls` and so on."""
        return list(self.protocol.messages(self.body))

    @cached_property
    def signatures(self):
        return self.protocol.signatures(self.body)

    @property
    def system(self):
        return "\n".join(each["content"] for each in self.messages if each["role"] == "system")

    @property
    def text(self):
        return "\n".join(each["content"] for each in self.messages)

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def images(self):
        return sum(each["images"] for each in self.messages)

    @property
    def turns(self):
        """How many replies the history holds."""
        return sum(each["role"] == "assistant" for each in self.messages)

    @cached_property
    def tokens(self):
        """One for four ASCII characters, one for any other, and 800 for an image."""
        text = json.dumps(self.body.get("tools", "")) + self.text
        text += "".join(c.name + c.arguments for each in self.messages for c in each["tool_calls"])
        plain = len(text.encode("ascii", "ignore"))
        return plain // 4 + len(text) - plain + 4 * len(self.messages) + 800 * self.images

    @property
    def max_tokens(self):
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return max(self.body.get(name) or 0 for name in names)

    def forget_body(self):
        self.content = b"{}"
        for name in ("body", "messages", "signatures"):
            vars(self).pop(name, None)


def message(role, content, calls=(), call_id=None):
    parts = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
    return {
        "role": "system" if role == "developer" else role,
        "content": "\n".join(part["text"] for part in parts if "text" in part),
        "images": sum("image" in part["type"] for part in parts),
        "tool_calls": list(calls),
        "tool_call_id": call_id,
    }


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


class Protocol:
    content_type = "text/event-stream"

    def serves(self, path):
        return re.fullmatch(self.paths, re.sub(r"^http://[^/]+|\?.*", "", path))

    def streams(self, request):
        return request.body.get("stream")

    def error(self, text):
        return {"error": {"message": text, "type": "invalid_request_error"}}

    def frames(self, events):
        def frame(event):
            name = (
                f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            )
            return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

        return [frame(event).encode() for event in events]

    def overflow(self, request, window):
        return (
            f"This model's maximum context length is {window} tokens. However, you requested "
            f"{request.tokens + request.max_tokens} tokens."
        )

    def check(self, request):
        demand(request.headers.get("content-type") == "application/json", "Send JSON.")
        demand(request.body.get("tools") != [], "[] is too short.")
        demand(request.tools or "tool_choice" not in request.body, "A choice needs a list.")
        demand(all(map(NAME.fullmatch, request.tools)), "A name does not match the pattern.")
        demand(len(set(request.tools)) == len(request.tools), "Names must be unique.")
        roles = [each["role"] for each in request.messages]
        demand("system" not in roles[1:], "System message must be at the beginning.")
        roles = [role for role in roles if role != "system"]
        demand(roles[:1] == ["user"], "The first message must be the user's.")
        demand(roles[-1] != "assistant", "The last message must not be the assistant's.")
        demand(all(a != b or a == "tool" for a, b in pairwise(roles)), "A role comes twice.")
        waiting, seen = set(), set()
        for each in request.messages:
            demand(each["content"].strip() or each["tool_calls"] or each["images"], "Empty turn.")
            if each["role"] == "tool":
                demand(each["tool_call_id"] in waiting, "A tool_call_id answers no call.")
                waiting.remove(each["tool_call_id"])
                continue
            demand(not waiting, "Each tool_call_id must be followed by its result.")
            for call in each["tool_calls"]:
                demand(NAME.fullmatch(call.id) and call.id not in seen, "Bad tool_call_id.")
                demand(NAME.fullmatch(call.name), "A name does not match the pattern.")
                demand(is_object(call.arguments), "Arguments must be a JSON object.")
                waiting.add(call.id)
                seen.add(call.id)
        demand(not waiting, "Each tool_call_id must be followed by its result.")


class Chat(Protocol):
    name = "chat"
    paths = r"(/v1|/openai/v1|/openai/deployments/[^/]+)/chat/completions"

    def messages(self, body):
        for each in body["messages"]:
            calls = [Call(**c["function"], id=c["id"]) for c in each.get("tool_calls") or []]
            yield message(each["role"], each.get("content"), calls, each.get("tool_call_id"))

    def check(self, request):
        super().check(request)
        demand(self.streams(request) or "stream_options" not in request.body, "Not streaming.")
        for each in request.body["messages"]:
            demand(each.get("tool_calls") != [], "[] is too short.")
            demand(each["role"] == "user" or not isinstance(each.get("content"), list), "Not text.")

    def usage(self, turn, request):
        read, written, cached = turn.counts(request)
        return {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    def envelope(self, kind, choices, **more):
        head = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": "test-model"}
        return head | {"choices": [{"index": 0} | choice for choice in choices]} | more

    def finish(self, turn):
        return "length" if turn.cut_off else "tool_calls" if turn.calls else "stop"

    def wire_call(self, call, arguments):
        function = {"name": call.name, "arguments": arguments}
        return {"id": call.id, "type": "function", "function": function}

    def whole(self, turn, request):
        reply = {"role": "assistant", "content": turn.text or None}
        if turn.calls:
            reply["tool_calls"] = [self.wire_call(call, call.arguments) for call in turn.calls]
        if turn.reasoning:
            reply["reasoning_content"] = turn.reasoning
        choice = {"message": reply, "finish_reason": self.finish(turn)}
        return self.envelope("chat.completion", [choice], usage=self.usage(turn, request))

    def events(self, turn, request):
        deltas = [{"role": "assistant"}]
        deltas += [{"reasoning_content": part} for part in halves(turn.reasoning)]
        deltas += [{"content": part} for part in halves(turn.text)]
        for index, call in enumerate(turn.calls):
            parts = [self.wire_call(call, "")]
            parts += [{"function": {"arguments": part}} for part in halves(call.arguments)]
            deltas += [{"tool_calls": [{"index": index} | part]} for part in parts]
        choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
        for choice in [*choices, {"delta": {}, "finish_reason": self.finish(turn)}]:
            yield self.envelope("chat.completion.chunk", [choice])
        if request.body.get("stream_options", {}).get("include_usage"):
            yield self.envelope("chat.completion.chunk", [], usage=self.usage(turn, request))
        yield "[DONE]"


class Responses(Protocol):
    name = "responses"
    paths = r"(/v1|/openai|/openai/v1)/responses"

    def messages(self, body):
        found = []
        for item in body["input"]:
            if item.get("type") == "function_call":
                if found[-1]["role"] != "assistant":
                    found.append(message("assistant", ""))
                found[-1]["tool_calls"].append(
                    Call(item["name"], item["arguments"], item["call_id"])
                )
            elif item.get("type") == "function_call_output":
                found.append(message("tool", item["output"], call_id=item["call_id"]))
            elif item.get("type") != "reasoning":
                found.append(message(item["role"], item["content"]))
        return found

    def check(self, request):
        super().check(request)
        demand("max_tokens" not in request.body, "Unknown parameter: 'max_tokens'.")
        demand(all("name" in tool for tool in request.body.get("tools", [])), "Missing name.")
        for item, following in pairwise([*request.body["input"], {"role": "user"}]):
            if item.get("type") == "reasoning":
                demand(item.get("encrypted_content"), "Items are not persisted.")
                demand(following.get("role") != "user", "An item lacks its following item.")

    def overflow(self, request, window):
        return "Your input exceeds the context window of this model."

    def whole(self, turn, request):
        output = []
        if turn.reasoning:
            secret = {"encrypted_content": turn.reasoning}
            output.append({"type": "reasoning", "id": "rs_1", "summary": []} | secret)
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            phase = "commentary" if turn.calls else "final_answer"
            output.append(
                {"type": "message", "role": "assistant", "phase": phase, "content": content}
            )
        for call in turn.calls:
            fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            output.append({"type": "function_call", "id": f"fc_{call.id}"} | fields)
        read, written, cached = turn.counts(request)
        details = {"input_tokens_details": {"cached_tokens": cached}}
        return {
            "object": "response",
            "status": "incomplete" if turn.cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if turn.cut_off else None,
            "error": None,
            "output": output,
            "usage": {"input_tokens": read, "output_tokens": written} | details,
        }

    def events(self, turn, request):
        response = self.whole(turn, request)
        yield {"type": "response.created", "response": {"status": "in_progress", "output": []}}
        for part in halves(turn.text):
            yield {"type": "response.output_text.delta", "delta": part}
        for index, item in enumerate(response["output"]):
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{response['status']}", "response": response}


class Anthropic(Protocol):
    name = "anthropic"
    paths = r"/v1/messages"

    def error(self, text):
        return {"type": "error"} | super().error(text)

    def overflow(self, request, window):
        if request.tokens > window:
            return f"prompt is too long: {request.tokens} tokens > {window} maximum"
        return (
            "input length and `max_tokens` exceed context limit: "
            f"{request.tokens} + {request.max_tokens} > {window}"
        )

    def messages(self, body):
        if "system" in body:
            yield message("system", body["system"])
        for turn in body["messages"]:
            calls, rest = [], []
            for block in turn["content"]:
                if block["type"] == "tool_result":
                    demand(not rest, "Each tool_use_id must be answered first.")
                    yield message("tool", block["content"], call_id=block["tool_use_id"])
                elif block["type"] == "tool_use":
                    calls.append(Call(block["name"], json.dumps(block["input"]), block["id"]))
                else:
                    rest.append(block)
            if calls or rest:
                yield message(turn["role"], rest, calls)

    def signatures(self, body):
        """A thinking block is bound to all that precedes it. One for each turn, and the next."""
        digest, found = hashlib.sha256(), []
        for part in [[body.get("system"), body.get("tools")], *body["messages"]]:
            text = repr(part)
            if "cache_control" in text:
                text = re.sub(r", 'cache_control': \{[^}]*\}", "", text)
            digest.update(text.encode())
            found.append(digest.hexdigest()[:24])
        return found

    def check(self, request):
        super().check(request)
        body = request.body
        demand(request.max_tokens, "A required field is missing.")
        demand("temperature" not in body, "temperature: Extra inputs are not permitted")
        demand(all("input_schema" in tool for tool in body.get("tools", [])), "Field required.")
        demand(all(a["role"] != b["role"] for a, b in pairwise(body["messages"])), "Role twice.")
        for turn, signature in zip(body["messages"], request.signatures, strict=False):
            demand(turn["content"], "Empty turn.")
            for block in turn["content"]:
                demand(block.get("text", "x").strip(), "Text content blocks must be non-empty.")
                if block["type"] == "thinking":
                    bound = block["signature"] == signature
                    demand(bound, "The block is bound to a different conversation.")

    def events(self, turn, request):
        read, written, cached = turn.counts(request)
        usage = {"input_tokens": read - cached, "cache_read_input_tokens": cached}
        yield {"type": "message_start", "message": {"content": [], "usage": usage}}
        blocks = []
        if turn.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": p} for p in halves(turn.reasoning)]
            deltas.append({"type": "signature_delta", "signature": request.signatures[-1]})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if turn.text:
            deltas = [{"type": "text_delta", "text": part} for part in halves(turn.text)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for call in turn.calls:
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in halves(call.arguments)
            ]
            blocks.append(
                ({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas)
            )
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "max_tokens" if turn.cut_off else "tool_use" if turn.calls else "end_turn"
        usage = {"output_tokens": written}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Bedrock(Anthropic):
    name = "aws"
    paths = r"/model/[^/]+/invoke-with-response-stream"
    content_type = "application/vnd.amazon.eventstream"

    def streams(self, request):
        return True

    def error(self, text):
        return {"message": text}

    def check(self, request):
        super().check(request)
        demand("anthropic_version" in request.body, "A required field is missing.")
        demand(not {"model", "stream"} & set(request.body), "Extra inputs are not permitted.")

    def frames(self, events):
        fields = {b":message-type": b"event", b":event-type": b"chunk"}
        headers = b"".join(
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
            for name, value in fields.items()
        )

        def checked(data):
            return data + struct.pack(">I", zlib.crc32(data))

        def frame(event):
            payload = b'{"bytes":"%s"}' % base64.b64encode(json.dumps(event).encode())
            prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
            return checked(checked(prelude) + headers + payload)

        return [frame(event) for event in events]


class Ollama(Protocol):
    name = "ollama"
    paths = r"/api/chat"
    content_type = "application/x-ndjson"

    def error(self, text):
        return {"error": text}

    def overflow(self, request, window):
        return "the input length exceeds the context length"

    def frames(self, events):
        return [json.dumps(event).encode() + b"\n" for event in events]

    def messages(self, body):
        for each in body["messages"]:
            demand(isinstance(each["content"], str), "cannot unmarshal into a string")
            calls = [
                Call(c["function"]["name"], json.dumps(c["function"]["arguments"]), c["id"])
                for c in each.get("tool_calls", [])
            ]
            found = message(each["role"], each["content"], calls, each.get("tool_call_id"))
            yield found | {"images": len(each.get("images", []))}

    def check(self, request):
        super().check(request)
        window = request.body.get("options", {}).get("num_ctx", 4096)
        demand(request.tokens <= window, self.overflow(request, window))

    def events(self, turn, request):
        parts = [{"thinking": part} for part in halves(turn.reasoning)]
        parts += [{"content": part} for part in halves(turn.text)]
        for call in turn.calls:
            if is_object(call.arguments):  # Ollama parses the arguments itself
                function = {"name": call.name, "arguments": json.loads(call.arguments)}
                parts.append({"tool_calls": [{"id": call.id, "function": function}]})
        for part in parts:
            yield {"message": {"role": "assistant", "content": ""} | part, "done": False}
        read, written, _ = turn.counts(request)
        counts = {"prompt_eval_count": read, "eval_count": written}
        yield {"done": True, "done_reason": "length" if turn.cut_off else "stop"} | counts


PROTOCOLS = [Chat(), Responses(), Anthropic(), Bedrock(), Ollama()]
