"""Events as lines for a person: progress on stderr, the answer on stdout."""

import sys
from typing import Any

from app import events
from app.cli.text import fitted, harmless
from app.events import Event
from app.schema import RunResult, Status


def summarise(arguments: dict[str, Any]) -> str:
    lines = (filter(str.strip, str(value)[:1000].splitlines()) for value in arguments.values())
    return " ".join(map("; ".join, lines))


class Report:
    """The plain form, for pipes and logs."""

    def __init__(self) -> None:
        self._introduced = False
        self._last_plan = self._last_download = ""

    def __call__(self, event: Event) -> None:
        who = f"[{event.source}] " if event.source else ""
        match event:
            case events.RunStarted() if not self._introduced:
                self._introduced = True
                network = "on" if event.network else "off"
                self.say(f"{event.model} | sandbox: {event.sandbox} | network: {network}", "dim")
                self.say(f"Run {event.run_id} in {event.workspace}", "dim")
            case events.ModelReply(message=message) if message.tool_calls and message.content:
                self.say(who + message.content.strip())
            case events.ToolStarted():
                self.say(fitted(f"{who}* {event.name}: {summarise(event.arguments)}"), "cyan")
            case events.ToolFinished(message=message):
                gist = message.cause if message.is_error else (message.content or "").strip()
                self.say("  " + fitted(who + gist, 2), "red" if message.is_error else "dim")
            case events.Notice():
                self.say(who + event.text, "yellow" if event.level == "warning" else "dim")
            case events.Downloading():
                self.show_download(event.name, event.done / max(event.total, 1))
            case events.PlanUpdated(source=None):
                self.show_plan(event.plan.render())
            case events.RunFinished():
                self.finish(event)

    def say(self, text: str, style: str = "") -> None:
        print(harmless(text), file=sys.stderr, flush=True)

    def show_plan(self, plan: str) -> None:
        if plan != self._last_plan:
            self._last_plan = plan
            self.say(plan)

    def show_download(self, name: str, share: float) -> None:
        if (line := f"{name}: {int(share * 10) * 10}%") != self._last_download:
            self._last_download = line
            self.say(line)

    def pause(self) -> None:
        """Leave the screen to a prompt."""

    def finish(self, result: RunResult) -> None:
        print(harmless(result.answer) if sys.stdout.isatty() else result.answer, flush=True)
        if result.missing_files:
            self.say(f"Claimed, but not there: {', '.join(result.missing_files)}", "yellow")
        for path in result.files[:30]:
            self.say(f"Wrote {path}", "green")
        if len(result.files) > 30:
            self.say(f"...and {len(result.files) - 30} more files", "green")
        usage = result.usage
        cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
        cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}"
        tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
        succeeded = result.status == Status.SUCCESS
        self.say(f"{result.status} | {tokens} | {cost}", "dim" if succeeded else "yellow")
        if not succeeded:
            self.say(f"To go on later: openmanus resume {result.run_id}", "dim")


class JsonReport(Report):
    def __call__(self, event: Event) -> None:
        sys.stdout.buffer.write(f"{event.to_json()}\n".encode())
        sys.stdout.buffer.flush()
