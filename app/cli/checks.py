"""The doctor's checks. Each returns what it found, or raises an error that holds the fix."""

from collections.abc import AsyncIterator
from tempfile import TemporaryDirectory

from app.config import Options, SandboxSettings, Settings, load_settings
from app.exceptions import ConfigError, OpenManusError
from app.llm import LLM
from app.prompts import prompt
from app.recording.masking import Masker
from app.runtime import Runtime
from app.schema import Message
from app.tool.bash import Bash
from app.tool.browser.visit import check_browser
from app.tool.mcp.health import check_servers
from app.tool.python_execute import PythonExecute
from app.tool.tool_collection import ToolCollection


async def examine(options: Options) -> AsyncIterator[tuple[str, bool, str]]:
    """For each part: its name, whether it works, and the details."""
    try:
        settings = load_settings(options)
    except ConfigError as error:
        yield "config", False, error.message
        return
    path = settings.config_path
    yield "config", True, str(path) if path and path.exists() else f"none yet; it would be {path}"

    masker = Masker(settings.secrets())
    checks = {"model": check_model, "sandbox": check_sandbox, "browser": check_chromium}
    for part, check in checks.items():
        try:
            yield part, True, await check(settings)
        except OpenManusError as error:
            yield part, False, masker.text(error.message)
    servers = await check_servers(settings)
    for name, works, detail in servers:
        yield "mcp", works, f"{name}: {detail}"
    if not servers:
        yield "mcp", True, "no servers are configured"


async def check_model(settings: Settings) -> str:
    python = PythonExecute()
    async with LLM(llm_config=settings.llm) as llm:
        request = [Message.user_message(prompt("doctor"))]
        reply = await llm.ask_tool(request, tools=[python.to_param()])
        if [call.function.name for call in reply.tool_calls or []][:1] != [python.name]:
            raise ConfigError(
                f"{llm.model} at {llm.url} answered, but made no tool call. Set "
                "function_calling = false under [llm], or choose a stronger model."
            )
        window = f", window of {llm.context_window:,} tokens" if llm.context_window else ""
        return f"{llm.model} at {llm.url} made a tool call{window}"


async def check_sandbox(settings: Settings) -> str:
    tools = ToolCollection(PythonExecute(), Bash())
    trials = {"python_execute": {"code": "print('fine')"}, "bash": {"command": "echo fine"}}
    with TemporaryDirectory() as folder:
        async with Runtime(settings, workspace=folder) as runtime:
            sandbox = runtime.sandbox
            if sandbox.needs_approval:
                raise ConfigError(
                    "Nothing here can confine code, so each command will need your approval. "
                    "Install and start Docker, or accept the risk with --sandbox none."
                )
            for name, arguments in trials.items():
                with runtime.active():
                    result = await tools.execute(name=name, tool_input=arguments)
                if result.error or "fine" not in str(result):
                    raise ConfigError(f"{name} failed in the {sandbox.name} sandbox. {result}")
    return f"{sandbox.name} ran Python and the shell; network {'on' if sandbox.network else 'off'}"


async def check_chromium(settings: Settings) -> str:
    # The browser runs outside the sandbox, so a fault there must not hide this one's.
    return await check_browser(settings.model_copy(update={"sandbox": SandboxSettings()}))
