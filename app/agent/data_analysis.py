"""The data specialist. Its answer is also saved as a report that holds its charts."""

from urllib.parse import unquote

from pydantic import Field, PrivateAttr

from app.agent.toolcall import ToolCallAgent
from app.prompts import prompt
from app.schema import Status, since_request
from app.tool.chart_visualization import DataVisualization
from app.tool.python_execute import PythonExecute
from app.tool.read_table import ReadTable
from app.tool.str_replace_editor import StrReplaceEditor
from app.tool.terminate import Terminate
from app.tool.tool_collection import ToolCollection
from app.workspace import Listing

IMAGE_TYPES = (".png", ".jpg", ".jpeg", ".svg")
MAX_IMAGE_BYTES = 20_000_000


class DataAnalysis(ToolCallAgent):
    name: str = "Data_Analysis"
    description: str | None = "Analyses tables, draws charts, and writes a report with them."
    system_prompt: str | None = prompt("data_analysis")
    available_tools: ToolCollection = Field(
        default_factory=lambda: ToolCollection(
            ReadTable(), PythonExecute(), DataVisualization(), StrReplaceEditor(), Terminate()
        )
    )

    _files_before: Listing = PrivateAttr(default_factory=dict)

    async def prepare(self) -> None:
        await super().prepare()
        self._files_before = self.runtime.workspace.listing()

    def finish(self, answer: str, status: Status = Status.SUCCESS) -> None:
        from app.tool.chart_visualization.pages import report_page

        work = self._work()
        if status == Status.SUCCESS and work:
            page = report_page(self.runtime.scrub(answer), self._charts(unquote(answer), work))
            report = self.runtime.workspace.save("report.html", page)
            if not self.output_type:
                answer += f"\n\nReport: {report.name}"
        super().finish(answer, status)

    def _work(self) -> str:
        """The tool calls and results since the user last spoke."""
        texts: list[str] = []
        for message in since_request(self.messages):
            calls = (call.function for call in message.tool_calls or [])
            texts += (str(call.parsed_arguments()) for call in calls if call.name != "terminate")
            if message.role == "tool" and message.name != "terminate":
                texts.append(message.content or "")
        return "\n".join(texts)

    def _charts(self, answer: str, work: str) -> dict[str, bytes]:
        """The images that the answer names or this agent made: in a flow, others draw here too."""
        workspace, charts = self.runtime.workspace, {}
        for path, state in sorted(workspace.listing().items(), key=lambda item: item[1]):
            name = path.rpartition("/")[2]
            is_new = state != self._files_before.get(path) or f"chart as {path}" in work
            is_image = name.lower().endswith(IMAGE_TYPES) and state[1] <= MAX_IMAGE_BYTES
            if is_image and (name in answer or (is_new and name in work)):
                charts[path] = workspace.inside(path).read_bytes()
        return charts
