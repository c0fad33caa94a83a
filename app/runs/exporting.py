"""Runs as training data, in the chat format of OpenAI's fine-tuning files."""

from collections.abc import Iterator
from typing import Any

from app import events
from app.config import Settings, default_settings
from app.llm.history import image_url
from app.past import Past, RunPast
from app.recording.masking import Masker
from app.runs.catalog import get_run
from app.runs.reading import read_run
from app.schema import Message


def export(run_id: str, settings: Settings | None = None) -> Iterator[dict[str, Any]]:
    """One record for each conversation as the model saw it.

    Each sub-agent has its own, and so has each stretch between two compactions.
    """
    settings = settings or default_settings()
    masker = Masker(settings.secrets())  # again, for a key that was configured after the run
    summary, run = get_run(run_id, settings.home), RunPast()
    stretches: list[tuple[Past, list[Message], events.Briefed | None]] = []
    models: dict[str | None, str] = {}
    fresh: dict[str | None, int] = {}  # how many messages of a stretch the one before it holds

    def close(past: Past) -> None:
        if any(
            message.role == "assistant" for message in past.messages[fresh.get(past.source, 0) :]
        ):
            stretches.append((past, past.messages, past.briefing))

    for event in read_run(run_id, settings.home):
        masker.line(event)
        if isinstance(event, events.Compacted) and event.source in run.agents:
            close(run.agents[event.source])
            fresh[event.source] = len(event.messages)
        elif isinstance(event, events.RunStarted | events.AgentStarted):
            models[event.source] = event.model
        if not isinstance(event, events.Forked):  # it would drop the system prompt
            run.add(event)
    for past in run.agents.values():
        close(past)

    for past, messages, briefing in stretches:
        system = [Message.system_message(briefing.system)] if briefing else []
        result = past.result
        yield {
            "messages": _chat([*system, *messages]),
            "tools": briefing.tools if briefing else [],
            "run_id": run_id,
            "source": past.source,
            "model": models.get(past.source, summary.model),
            "status": result.status.value if result else "interrupted",
            "answer": result.answer if result else None,
            "run_status": summary.status,
        }


def _chat(messages: list[Message]) -> list[dict[str, Any]]:
    """The format has images only in user turns, and none of those between a turn's results."""
    turns: list[dict[str, Any]] = []
    images: list[str] = []
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        turns.append(message.model_dump(include={"role", "content", "tool_calls", "tool_call_id"}))
        if message.base64_image:
            images.append(message.base64_image)
        if images and not (following and following.role == "tool"):
            turns.append({"role": "user", "content": [_image_part(image) for image in images]})
            images = []
    return turns


def _image_part(image: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": image_url(image)}}
