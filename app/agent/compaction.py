"""Ways to shorten a history. Each returns a new list in which every call still has its result."""

import base64
from collections.abc import Callable

from app.exceptions import ContentRefused, ContextOverflow
from app.llm import LLM
from app.plan import Plan
from app.prompts import prompt
from app.schema import Message
from app.workspace import Workspace

SHORTEST_WORTH_MOVING = 200


def length(history: list[Message]) -> int:
    """What precedes the first reply is sent as one message, and can never be made fewer."""
    opening = next((i for i, each in enumerate(history) if each.role == "assistant"), len(history))
    return len(history) - opening + 1


def recent_start(
    history: list[Message], size: Callable[[Message], int], room: float, most: int
) -> int:
    """Where the longest ending begins that fits `room` and `most`, and splits no turn."""
    start = len(history)
    for index in range(len(history) - 1, max(len(history) - most, 0) - 1, -1):
        room -= size(history[index])
        if room < 0:
            break
        if history[index].role != "tool":
            start = index
    return start


def move_to_files(old: list[Message], workspace: Workspace) -> list[Message]:
    """Replace long results and images with pointers to files that hold them."""
    long = {
        index: message.content
        for index, message in enumerate(old)
        if message.role == "tool"
        and message.name not in ("ask_human", "planning")
        and message.content
        and len(message.content) > SHORTEST_WORTH_MOVING
    }
    archive = "\n".join(long.values()).encode()
    path = workspace.save_aside("results", ".txt", archive) if long else ""
    moved, line = [], 1
    for index, message in enumerate(old):
        content = message.content or ""
        if index in long:
            last = line + content.count("\n")
            content, line = f"[Moved to {path}, lines {line}-{last}]", last + 1
        if message.base64_image:
            image = base64.b64decode(message.base64_image)
            suffix = ".png" if image.startswith(b"\x89PNG") else ".jpg"
            content += f"\n[Image moved to {workspace.save_aside('image', suffix, image)}]"
        changed = content != (message.content or "")
        update = {"content": content, "base64_image": None}
        moved.append(message.model_copy(update=update) if changed else message)
    return moved


def must_keep(old: list[Message], plan: Plan | None) -> list[Message]:
    """What stays word for word: all that the user said, and the plan as it is now."""
    kept, questions = [], {}
    for message in old:
        for call in message.tool_calls or []:
            questions[call.id] = (call.function.parsed_arguments() or {}).get("inquire")
        if message.role == "system" or message.is_request:
            kept.append(message)
        elif message.name == "ask_human" and not message.is_error:
            question = questions.get(message.tool_call_id or "")
            exchange = f"You asked: {question}\nMy answer: {message.content}"
            kept.append(Message.user_message(exchange))
    if plan and plan.items:
        kept.append(Message.note(f"Plan {plan.id}, as it is now:\n{plan.render()}"))
    return kept


def shorten(text: str, llm: LLM, tokens: float) -> str:
    """The start and the end of `text`, within about `tokens`."""
    half = int(len(text) * max(tokens, 0) / max(llm.count_tokens(text), 1) / 2)
    return text if 2 * half >= len(text) else f"{text[:half]}\n[...]\n{text[len(text) - half :]}"


async def summarise(
    old: list[Message], kept: list[Message], llm: LLM, workspace: Workspace, room: float
) -> Message:
    """A note that stands for `old`. It is usable even when the model's summary is not."""
    transcript = "\n".join(_as_text(message) for message in old)
    path = workspace.save_aside("history", ".txt", transcript.encode())
    task = shorten("\n".join(message.content or "" for message in kept), llm, room * 0.3)
    request = prompt("summarise", task=task, transcript=shorten(transcript, llm, room * 0.6))
    try:
        summary = (await llm.ask_tool([Message.user_message(request)])).content or ""
    except (ContextOverflow, ContentRefused):
        summary = ""
    summary = shorten(summary.strip() or transcript, llm, min(room * 0.1, 3000))
    return Message.note(prompt("summary", path=path, summary=summary))


def _as_text(message: Message) -> str:
    calls = [f"{c.function.name}({c.function.arguments})" for c in message.tool_calls or []]
    return f"{message.name or message.role}: {' '.join([message.content or '', *calls]).strip()}"


def withhold_latest_results(history: list[Message]) -> list[Message] | None:
    """Leave out what the last turn's tools returned. None if there is nothing to leave out."""
    note = prompt("withheld")
    start = max((i for i, each in enumerate(history) if each.role == "assistant"), default=0)
    withheld = [
        each.model_copy(update={"content": note, "base64_image": None})
        if each.role == "tool"
        else each
        for each in history[start:]
    ]
    return None if withheld == history[start:] else history[:start] + withheld
