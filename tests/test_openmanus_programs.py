"""A program and a config.toml in OpenManus's style run unchanged."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.model_server import ModelServer, call

CONFIG = """
[llm]
model = "test-model"
base_url = "{url}"
api_key = "YOUR_API_KEY"
max_tokens = 8192
temperature = 0.0

[llm.vision]
model = "test-vision"
base_url = "{url}"
api_key = "YOUR_API_KEY"

[browser]
headless = false
disable_security = true
extra_chromium_args = []

[search]
engine = "Google"
fallback_engines = ["DuckDuckGo", "Baidu", "Bing"]
retry_delay = 60
max_retries = 3

[sandbox]
use_sandbox = false
image = "python:3.12-slim"
work_dir = "/workspace"
memory_limit = "1g"
cpu_limit = 2.0
timeout = 300
network_enabled = true

[mcp]
server_reference = "app.mcp.server"

[runflow]
use_data_analysis_agent = false
"""

PROGRAM = """
import asyncio
from typing import List

from pydantic import Field

from app.agent.manus import Manus
from app.agent.toolcall import ToolCallAgent
from app.config import config
from app.flow.flow_factory import FlowFactory, FlowType
from app.llm import LLM
from app.logger import logger
from app.schema import Message
from app.tool import Terminate, ToolCollection
from app.tool.base import BaseTool, ToolResult


class Doubler(BaseTool):
    name: str = "doubler"
    description: str = "Doubles a number."
    parameters: dict = {
        "type": "object",
        "properties": {"number": {"type": "integer"}},
        "required": ["number"],
    }

    async def execute(self, **kwargs) -> ToolResult:
        return ToolResult(output=str(kwargs["number"] * 2))


class Accountant(ToolCallAgent):
    name: str = "accountant"
    system_prompt: str = "You keep the books."
    next_step_prompt: str = "Choose the next tool."
    max_steps: int = 5
    available_tools: ToolCollection = ToolCollection(Doubler(), Terminate())
    special_tool_names: List[str] = Field(default_factory=lambda: [Terminate().name])

    async def think(self) -> bool:
        logger.info(f"step {self.current_step} with {config.llm['default'].api_key}")
        return await super().think()


async def main():
    print(await Accountant().run("Double 21"))
    agent = await Manus.create()
    try:
        print(await agent.run("Greet"))
    finally:
        await agent.cleanup()
    flow = FlowFactory.create_flow(flow_type=FlowType.PLANNING, agents={"manus": Manus()})
    print(await flow.execute("Plan a greeting"))
    print(await LLM().ask([Message.user_message("Greet")], stream=False))


asyncio.run(main())
"""


def test_an_openmanus_program_runs_unchanged():
    def reply(request):
        if "doubler" in request.tools:
            if not request.turns:
                return call("doubler", number=21)
            return call("terminate", status="success", answer=request.messages[-2]["content"])
        if "planning" in request.tools:
            return call("planning", command="create", title="Greeting", steps=["[MANUS] Wave"])
        if "Wave" in request.text:
            done = call("terminate", status="success", answer="Waved")
            return done if "terminate" in request.tools else "Report: waved"
        return "Hello"

    Path("program.py").write_text(PROGRAM)
    with ModelServer(reply) as server:
        Path(os.environ["OPENMANUS_CONFIG"]).write_text(CONFIG.format(url=server.url))
        done = subprocess.run([sys.executable, "program.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert (lines[0], lines[1], lines[-1]) == ("42", "Hello", "Hello")
    assert "aved" in lines[2]
    assert "step 2" in done.stderr
    assert not server.refused


NAMES = {
    "agent": "BaseAgent ReActAgent ToolCallAgent BrowserAgent SWEAgent MCPAgent",
    "agent.data_analysis": "DataAnalysis",
    "agent.planning": "PlanningAgent",
    "agent.sandbox_agent": "SandboxManus",
    "config": "config PROJECT_ROOT WORKSPACE_ROOT LLMSettings MCPServerConfig DaytonaSettings",
    "exceptions": "ToolError OpenManusError TokenLimitExceeded",
    "flow.base": "BaseFlow",
    "flow.planning": "PlanningFlow PlanStepStatus",
    "llm": "LLM",
    "mcp.server": "MCPServer",
    "sandbox": "DockerSandbox SandboxManager create_sandbox_client SandboxError",
    "sandbox.core.sandbox": "DockerSandbox",
    "sandbox.core.manager": "SandboxManager",
    "schema": "Role ToolChoice AgentState ROLE_VALUES TOOL_CHOICE_TYPE ToolCall Message Memory",
    "tool": "Terminate Bash StrReplaceEditor PlanningTool BrowserUseTool WebSearch "
    "CreateChatCompletion PythonExecute AskHuman FileSaver GoogleSearch DeepResearch "
    "DataVisualization Delegate",
    "tool.base": "ToolResult CLIResult ToolFailure",
    "tool.mcp": "MCPClients MCPClientTool",
}


@pytest.mark.parametrize("module", NAMES)
def test_the_known_names_import(module):
    imported = importlib.import_module(f"app.{module}")
    assert [name for name in NAMES[module].split() if not hasattr(imported, name)] == []


def test_the_logger_masks_keys(monkeypatch):
    from app.logger import logger

    monkeypatch.setenv("OPENAI_API_KEY", "sk-1a2b3c4d5e6f7a8b")
    lines = []
    sink = logger.add(lines.append, format="{message}")
    logger.info("using sk-1a2b3c4d5e6f7a8b")
    logger.remove(sink)
    assert lines == ["using [secret]\n"]
