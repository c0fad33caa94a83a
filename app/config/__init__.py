"""Settings, a module for each table of config.toml. `config` is the default, read on first use."""

from pathlib import Path
from typing import Any

from app.config.browser import BrowserSettings, ProxySettings
from app.config.flow import AgentSettings, RunflowSettings
from app.config.llm import LLMSettings
from app.config.loading import default_settings, load_settings
from app.config.mcp import MCPServerConfig, MCPSettings
from app.config.sandbox import DaytonaSettings, SandboxSettings
from app.config.search import SearchSettings
from app.config.server import ClusterSettings, ServerSettings
from app.config.settings import PROJECT_ROOT, LimitSettings, Options, Settings
from app.home import home_folder

config: Settings
WORKSPACE_ROOT: Path

__all__ = [
    "PROJECT_ROOT",
    "WORKSPACE_ROOT",
    "AgentSettings",
    "BrowserSettings",
    "ClusterSettings",
    "DaytonaSettings",
    "LLMSettings",
    "LimitSettings",
    "MCPServerConfig",
    "MCPSettings",
    "Options",
    "ProxySettings",
    "RunflowSettings",
    "SandboxSettings",
    "SearchSettings",
    "ServerSettings",
    "Settings",
    "config",
    "default_settings",
    "home_folder",
    "load_settings",
]


def __getattr__(name: str) -> Any:
    if name == "config":
        return default_settings()
    if name == "WORKSPACE_ROOT":
        return default_settings().workspace_root
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
