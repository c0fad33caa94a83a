"""Tools. Each is imported when it is first named."""

from app.lazy import lazy_exports
from app.tool.base import BaseTool, ToolResult, tool
from app.tool.tool_collection import ToolCollection

__all__ = ["BaseTool", "ToolCollection", "ToolResult", "tool"]

__getattr__ = lazy_exports(
    __name__,
    {
        "AskHuman": "ask_human",
        "Bash": "bash",
        "BrowserUseTool": "browser_use_tool",
        "CreateChatCompletion": "create_chat_completion",
        "DataVisualization": "chart_visualization",
        "DeepResearch": "deep_research",
        "Delegate": "delegate",
        "FileSaver": "file_saver",
        "GoogleSearch": "google_search",
        "PlanningTool": "planning",
        "PythonExecute": "python_execute",
        "ReadTable": "read_table",
        "StrReplaceEditor": "str_replace_editor",
        "Terminate": "terminate",
        "WebSearch": "web_search",
    },
)
