"""All settings together."""

import os
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from app.config.browser import BrowserSettings
from app.config.flow import AgentSettings, RunflowSettings
from app.config.llm import LLMSettings
from app.config.mcp import MCPSettings
from app.config.sandbox import Backend, DaytonaSettings, SandboxSettings
from app.config.search import SearchSettings
from app.config.secrets import find_secrets
from app.config.section import Section
from app.config.server import ClusterSettings, ServerSettings
from app.home import home_folder

PROJECT_ROOT = Path(__file__).resolve().parents[2]
NOT_IN_FILE = {"home", "config_path", "options"}


class LimitSettings(Section):
    """For one request. Steps count for each agent, the rest over all sub-agents together."""

    max_steps: int | None = Field(default=None, gt=0)
    max_seconds: float | None = Field(default=None, gt=0)
    max_tokens: int | None = Field(default=None, gt=0)
    max_cost: float | None = Field(default=None, gt=0)


class Options(Section):
    """The flags that override the file. A run records them, so that a resume repeats them."""

    config: Path | None = None
    model: str | None = None
    sandbox: Backend | None = None
    allow: list[Path] = Field(default_factory=list)
    ask: bool = False
    max_steps: int | None = Field(default=None, gt=0)
    # These three choose the server of `openmanus mcp`.
    connection: Literal["stdio", "sse", "http"] | None = None
    server: str | None = None
    server_url: str | None = None


class Settings(Section):
    model_config = ConfigDict(validate_by_name=True)

    llm: dict[str, LLMSettings] = Field(default_factory=dict)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    daytona: DaytonaSettings = Field(default_factory=DaytonaSettings)
    browser_config: BrowserSettings = Field(
        default_factory=BrowserSettings, validation_alias="browser"
    )
    search_config: SearchSettings = Field(default_factory=SearchSettings, validation_alias="search")
    mcp_config: MCPSettings = Field(default_factory=MCPSettings, validation_alias="mcp")
    run_flow_config: RunflowSettings = Field(
        default_factory=RunflowSettings, validation_alias="runflow"
    )
    agents: dict[str, AgentSettings] = Field(default_factory=dict)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    approvals: dict[str, Literal["allow", "ask", "deny"]] = Field(default_factory=dict)
    """A policy for each tool name or pattern, such as `mcp_github_*`."""
    server: ServerSettings = Field(default_factory=ServerSettings)
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    workspace_root: Path = Field(default_factory=lambda: Path.cwd() / "workspace")

    home: Path = Field(default_factory=home_folder)
    config_path: Path | None = None
    options: Options = Field(default_factory=Options)

    @property
    def root_path(self) -> Path:
        return PROJECT_ROOT

    def secrets(self) -> list[str]:
        """Every key, token and password in the settings or the environment, longest first."""
        return find_secrets(self, dict(os.environ))
