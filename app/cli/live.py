"""The report on a terminal: streamed text, the plan and a spinner below the finished lines."""

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from app import events
from app.cli.report import Report
from app.cli.text import harmless
from app.events import Event
from app.schema import RunResult

STREAMED_LINES = 12


class LiveReport(Report):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, highlight=False)
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line")
        self._streamed = self._plan = ""
        self._live: Live | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case events.TextDelta(source=None):
                self._streamed = (self._streamed + event.text)[-4000:]
            case events.ModelReply(source=None):
                self._streamed = ""
            case events.RunStarted() | events.StepStarted():
                self._work("Thinking")
            case events.ToolStarted():
                self._work(f"Running {event.name}")
        super().__call__(event)

    def _work(self, activity: str) -> None:
        self._spinner.text = Text(harmless(activity), style="dim")
        if not self._live:
            self._live = Live(
                console=self._console,
                get_renderable=self._draw,
                transient=True,
                refresh_per_second=12,
                redirect_stdout=False,
            )
            self._live.start()

    def _draw(self) -> RenderableType:
        streamed = Text(harmless(self._streamed)).wrap(self._console, self._console.width)
        plan = [Text(harmless(self._plan))] if self._plan else []
        return Group(*plan, *(streamed[-STREAMED_LINES:] if self._streamed else []), self._spinner)

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(harmless(text), style=style), soft_wrap=True)

    def show_plan(self, plan: str) -> None:
        self._plan = plan

    def show_download(self, name: str, share: float) -> None:
        bar = f"{name} [{'#' * int(share * 30):-<30}] {share:.0%}"
        self._work(bar if share < 1 else "Preparing the model")

    def pause(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def finish(self, result: RunResult) -> None:
        self.pause()
        self.say(f"{self._plan}\n" if self._plan else "")
        self._streamed = self._plan = ""
        super().finish(result)
