"""What a small model may reply next, as a grammar.

Left alone, it guesses instead of computing, garbles what it computed, and calls a crash a success.
So it must act first, must try again after a failure or else give up, and can only answer with
what its tools returned.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from app.llm.grammar import either, grammar, json_literal, json_of, literal, tool_call
from app.llm.leaks import Tools, functions, leaked_calls
from app.prompts import prompt
from app.schema import Message, ToolCall, since_request
from app.text import one_line

PYTHON, TERMINATE, ASK, TYPED = "python_execute", "terminate", "ask_human", "create_chat_completion"
MAX_FAILURES = 4
MAX_REPLY_TOKENS = 700
MAX_ANSWER_CHARACTERS = 500
MAX_PLAUSIBLE_LINES = 30
MAX_SENTENCES = 6  # or it may say the same until it is cut off
NOTHING_PRINTED = "Nothing was printed."
NO_RESULT = re.compile(
    r"(?:^|[:=] |\bis )(None|nan|0|0\.0+|\[\]|\{\}|<.* at 0x\w+>)\Z|^(Empty DataFrame|Series\(\[\])"
)
CHANGES_FILES = re.compile(
    r"""open\(.*["'][wax]b?\+?["']|\.(write\w*|dump|save\w*|to_(csv|json|excel|html|parquet))\("""
    r"|\b(shutil\.|mkdir|makedirs|os\.(re|system)|unlink|rename|touch|subprocess)"
)
WARNING = re.compile(r"^\S.*:\d+: \w*Warning: .*\n?(  .*\n?)?", re.MULTILINE)
FIGURE = re.compile(r"[A-Za-z]*[0-9](?:[A-Za-z0-9]|[.:/-](?=[0-9]))*")


class Fence(NamedTuple):
    """A tool that is called by writing a fenced block."""

    tool: str
    argument: str
    languages: tuple[str, ...]


FENCES = (
    Fence(PYTHON, "code", ("python", "python3", "py")),
    Fence("bash", "command", ("bash", "sh", "shell")),
)


def fence_for(tools: Tools) -> Fence | None:
    """Only one kind of block runs, so that an answer can show the others."""
    return next((fence for fence in FENCES if fence.tool in functions(tools)), None)


@dataclass
class Attempt:
    call: ToolCall
    result: Message

    @property
    def code(self) -> str | None:
        arguments = self.call.function.parsed_arguments() or {}
        return str(arguments.get("code")) if self.call.function.name == PYTHON else None

    @property
    def output(self) -> str:
        text = (self.result.content or "").strip()
        return WARNING.sub("", text).strip() or (text and NOTHING_PRINTED)

    @property
    def cause(self) -> str:
        return one_line(self.result.cause if self.result.is_error else self.output, 300)

    @property
    def failed(self) -> bool:
        did_nothing = self.output == NOTHING_PRINTED and not CHANGES_FILES.search(self.code or "")
        return self.result.is_error or did_nothing

    @property
    def is_doubtful(self) -> bool:
        """An empty result or a long dump is more often a bug than meant, so it must come twice."""
        is_dump = self.output.count("\n") >= MAX_PLAUSIBLE_LINES
        return self.code is not None and (is_dump or bool(NO_RESULT.search(self.output)))

    def is_an_answer(self, tools: Tools) -> bool:
        """One printed line, unless repeating it would turn data into a call."""
        text = self.output
        if self.code is None or len(text) > MAX_ANSWER_CHARACTERS:
            return False
        return not re.search("\n|```|<tool_call>", text) and not leaked_calls(text, tools)


def attempts_in(messages: Sequence[Message]) -> list[Attempt]:
    calls = {call.id: call for message in messages for call in message.tool_calls or []}
    return [Attempt(calls[m.tool_call_id], m) for m in messages if m.tool_call_id in calls]


def without_distractions(messages: Sequence[Message], tools: Tools) -> tuple[list[Message], Tools]:
    """It copies what it sees: a crashed program again, or `ask_human` into its Python.

    So of a crash it sees only the error, and it hears of the ways out when it may take one.
    """
    crashes = [a for a in attempts_in(messages) if a.code is not None and a.result.is_error]
    hidden = {each.call.id for each in crashes}
    shown = [
        message
        for message in messages
        if message.tool_call_id not in hidden
        and not (message.tool_calls and hidden.issuperset(call.id for call in message.tool_calls))
    ]
    if crashes and crashes[-1].result is messages[-1]:
        shown.append(Message.note(prompt("text_crashed", error=crashes[-1].cause)))
    start, attempts = _latest_request(messages)
    last = attempts[-1] if attempts and attempts[-1].result is messages[-1] else None
    if last and last.code is None and not last.failed:  # or it would call tools for ever
        shown.append(Message.note(prompt("text_reminder", request=messages[start].content)))
    if PYTHON in functions(tools) and _failures(attempts) < MAX_FAILURES - 1:
        tools = [tool for tool in tools if tool["function"]["name"] not in (ASK, TERMINATE)]
    return shown, tools


def _latest_request(messages: Sequence[Message]) -> tuple[int, list[Attempt]]:
    """Where the user spoke last, and what has been tried since."""
    recent = since_request(messages)
    attempts = [each for each in attempts_in(recent) if each.call.function.name != ASK]
    return len(messages) - len(recent), attempts


def _failures(attempts: list[Attempt]) -> int:
    return sum(each.failed for each in attempts[-MAX_FAILURES:])


def any_call(tools: Tools, opening: str = "") -> list[str]:
    rules = {
        name: tool_call(name, json_of(function.get("parameters") or {}))
        for name, function in functions(tools).items()
    }
    if fence := fence_for(tools):
        start = f"```{fence.languages[0]}\n{opening if fence.tool == PYTHON else ''}"
        rules[fence.tool] = rf'{literal(start)} (([^`#\n] [^\n]*)? "\n")+ "```"'
    return list(rules.values())


def guide(messages: Sequence[Message], tools: Tools, must_call: bool) -> dict[str, Any]:
    """The grammar and the sampling of the next reply."""
    fields: dict[str, Any] = {"temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
    start, attempts = _latest_request(messages)
    was_refused = any(m.role == "assistant" for m in messages[start:]) and messages[-1].is_note
    if was_refused or (attempts and (attempts[-1].failed or attempts[-1].is_doubtful)):
        # The likeliest reply is the one that has just failed.
        fields |= {"temperature": 0.8, "seed": len(messages)}
    if tools and (choices := _choices(messages, start, attempts, tools, must_call)):
        fields["grammar"] = grammar(choices)
    return fields


def _choices(
    messages: Sequence[Message], start: int, attempts: list[Attempt], tools: Tools, must_call: bool
) -> list[str]:
    def calls(*names: str) -> list[str]:
        return any_call([t for t in tools if t["function"]["name"] in names], opening_in(messages))

    offered, request = functions(tools), messages[start].content or ""
    work = calls(*offered.keys() - {TERMINATE, ASK, TYPED})
    must_terminate = TERMINATE in offered and (must_call or f"call {TERMINATE}" in request.lower())
    give_up = [_terminate("failure", "string")] if TERMINATE in offered else []
    if not work:
        if TYPED in offered:
            return calls(TYPED)
        return any_call(tools) if must_call or must_terminate else []
    if not attempts:
        asks_for_outcome = must_terminate and any(m.role == "tool" for m in messages[:start])
        return calls(TERMINATE) if asks_for_outcome else work

    last, earlier = attempts[-1], attempts[:-1]
    if last.failed:
        failures = _failures(attempts)
        if give_up and failures == MAX_FAILURES:
            reason = prompt("text_gave_up", error=last.cause)
            return [_terminate("failure", json_literal(reason))]
        # Offered a way out any sooner, it takes it without trying.
        return work + calls(ASK) + give_up if failures == MAX_FAILURES - 1 else work
    if last.is_doubtful and not any(each.is_doubtful for each in earlier):
        return work
    is_final = last.is_an_answer(tools) and not messages[-1].is_note
    line = prompt("text_done") if last.output == NOTHING_PRINTED else last.output
    is_repeat = any(each.call.function == last.call.function for each in earlier)
    more = [] if is_final or is_repeat else work
    if TYPED in offered:
        return more + calls(TYPED)
    known = " ".join([request, *(each.output for each in attempts if not each.failed)])
    if must_terminate:
        words = rf'"\"" {_words(known, in_json=True)} "\""'
        return [*more, _terminate("success", json_literal(line) if is_final else words)]
    if must_call:
        return work
    return [*more, literal(line) if is_final else _words(known, in_json=False)]


def _terminate(status: str, answer: str) -> str:
    opening = literal(f'{{"status": {json.dumps(status)}, "answer": ')
    return tool_call(TERMINATE, f'{opening} {answer} "}}"')


def _words(known: str, in_json: bool) -> str:
    """A few sentences, in which every figure is one that the user or a tool has stated."""
    barred = r'0-9`<"\\\x00-\x1f' if in_json else r"0-9`<\n"
    piece, last = f"[^{barred}.] | [.] [^{barred} ]", ""
    if figures := dict.fromkeys(FIGURE.findall(known)):
        figure = either(map(literal, figures))
        gap = f"([^{barred}.,] | [.,] [^{barred} ] | [,] [ ])"  # "1" and "200" are not "1,200"
        piece, last = f"{piece} | {figure} {gap}", f"{figure}?"
    sentence = f"({piece})+ {last}"
    return f'{sentence} (". " {sentence}){{0,{MAX_SENTENCES - 1}}} [.]?'


def opening_in(messages: Sequence[Message]) -> str:
    """The lines that load the input files, if the latest note on those ends with some."""
    before, _, after = prompt("compact_opening", code="\0").partition("\0")
    for message in reversed(messages):
        text = message.content or ""
        if message.is_note and before in text and text.endswith(after):
            return text.rpartition(before)[2].removesuffix(after) + "\n"
    return ""
