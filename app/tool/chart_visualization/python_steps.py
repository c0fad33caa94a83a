"""`python_execute` under the names that OpenManus's chart workflow gives it."""

from app.tool.base import ToolResult
from app.tool.execution import Timeout
from app.tool.python_execute import PythonExecute


class NormalPythonExecute(PythonExecute):
    async def execute(
        self, code: str, timeout: Timeout = None, code_type: str | None = None
    ) -> ToolResult:
        """`code_type` is the model's label for the step. All code runs alike."""
        return await super().execute(code, timeout)


class VisualizationPrepare(NormalPythonExecute):
    name: str = "visualization_preparation"
    description: str = (
        "Run Python that saves one CSV file for each chart, and a JSON list of "
        '{"csvFilePath": ..., "chartTitle": ...} to give to data_visualization as json_path.'
    )
