"""Decides whether a call may run: by the tool's policy, or by asking the user."""

from fnmatch import fnmatchcase
from typing import Any

from app.events import ApprovalAsked
from app.exceptions import OpenManusError
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import ToolCall
from app.tool.base import BaseTool

# These change nothing outside the conversation.
CONVERSATIONAL = {"terminate", "ask_human", "create_chat_completion", "planning", "delegate"}


def policy(runtime: Runtime, tool: BaseTool, arguments: dict[str, Any]) -> str:
    """ "allow", "ask" or "deny". The longest pattern in `[approvals]` that matches decides."""
    rules = runtime.settings.approvals
    matches = [pattern for pattern in rules if fnmatchcase(tool.name, pattern)]
    if tool.name in CONVERSATIONAL:
        return rules.get(tool.name, "allow")
    rule = rules.get(tool.name) or (rules[max(matches, key=len)] if matches else "allow")
    unconfined = tool.runs_code and runtime.sandbox.needs_approval
    changes = runtime.settings.options.ask and not tool.only_reads(arguments)
    return "ask" if rule == "allow" and (unconfined or changes) else rule


async def refusal(runtime: Runtime, tool: BaseTool | None, call: ToolCall) -> str | None:
    """Why the call must not run, in words for the model. None if it may."""
    if tool is None:
        return None
    arguments = call.function.parsed_arguments() or {}
    rule = policy(runtime, tool, arguments)
    if rule == "allow":
        return None
    if rule == "deny":
        return f"The user's settings forbid {tool.name}. Do not work around that."
    try:
        preview = await tool.preview(tool.check(arguments))
    except OpenManusError as error:  # the call would fail anyway, so spare the user
        return error.message
    request = ApprovalAsked(call_id=call.id, name=tool.name, preview=runtime.scrub(preview))
    if await runtime.approve(request):
        return None
    return prompt("refused")
