"""Charts from tables, as PNG and self-contained HTML, and the report that holds them."""

from app.tool.chart_visualization.data_visualization import DataVisualization
from app.tool.chart_visualization.python_steps import NormalPythonExecute, VisualizationPrepare

__all__ = ["DataVisualization", "NormalPythonExecute", "VisualizationPrepare"]
