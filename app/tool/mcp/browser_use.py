"""`[browser] engine = "browser-use"`: that project's own MCP server in place of our browser."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from app.config import MCPServerConfig, Settings
from app.exceptions import ToolError
from app.tool.base import ToolResult
from app.tool.mcp.tool import MCPClientTool

ENGINE = "browser-use"
PACKAGE = "browser-use==0.13.14"
NO_PHONING_HOME = {
    "ANONYMIZED_TELEMETRY": "false",
    "BROWSER_USE_CLOUD_SYNC": "false",
    "BROWSER_USE_VERSION_CHECK": "false",
    "BROWSER_USE_DISABLE_EXTENSIONS": "true",
}
NEED_THEIR_OWN_MODEL = ["browser_extract_content", "retry_with_browser_use_agent"]


def browser_use_server(settings: Settings, folder: Path, workspace: Path) -> MCPServerConfig:
    """uvx gives it an environment of its own. Its settings and profile are kept in `folder`."""
    from app.tool.browser.launch import has_display

    browser = settings.browser_config
    profile = {
        "id": "openmanus",
        "default": True,
        "headless": browser.headless or not has_display(),
        "executable_path": browser.chrome_instance_path,
        "cdp_url": browser.cdp_url,
        "args": browser.extra_chromium_args,
        "chromium_sandbox": sys.platform == "win32" or os.getuid() != 0,  # root cannot have it
        "user_data_dir": str(folder / "profile"),
        "file_system_path": str(folder),
        "downloads_path": str(workspace),
    }
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    config = {"browser_profile": {"openmanus": profile}, "llm": {}, "agent": {}}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    env = NO_PHONING_HOME | {"BROWSER_USE_CONFIG_DIR": str(folder)}
    if proxy := browser.proxy:
        parts = {"URL": proxy.server, "USERNAME": proxy.username, "PASSWORD": proxy.password}
        env |= {f"BROWSER_USE_PROXY_{key}": value for key, value in parts.items() if value}
        env["BROWSER_USE_NO_PROXY"] = proxy.bypass or ""
    uvx = shutil.which("uvx") or shutil.which("uvx", path=Path(sys.executable).parent)
    return MCPServerConfig(
        command=uvx,
        args=["--python", sys.executable, "--from", PACKAGE, "browser-use", "--mcp"],
        env=env,
        cwd=folder,
        disabled_tools=NEED_THEIR_OWN_MODEL,
        problem=None if uvx else "It is run by uvx. Install that with: pip install uv",
    )


class BrowserUseEngineTool(MCPClientTool):
    """Holds the address that it is given, and the text that it returns, to our browser's rules."""

    async def execute(self, /, **arguments: Any) -> ToolResult:
        from app.tool.web.addresses import check_url
        from app.tool.web.untrusted import mark_untrusted

        if url := arguments.get("url"):
            if not url.lower().startswith(("http://", "https://")):
                raise ToolError("This browser opens only http:// and https:// addresses.")
            await check_url(url)
        result = await super().execute(**arguments)
        return result.replace(output=result.output and mark_untrusted(result.output))
