"""Puts an agent back where its journal ends, wherever the run was cut."""

from typing import TYPE_CHECKING

from app.agent.turn import AFTER_THE_END
from app.events import Briefed, Notice
from app.past import Past
from app.prompts import prompt
from app.schema import AgentState, Message, RunResult, Status

if TYPE_CHECKING:
    from app.agent.base import BaseAgent
    from app.agent.toolcall import ToolCallAgent

CONCLUDING = {"terminate", "create_chat_completion"}
"""They have no effect but to end the run, so they can be called again."""


async def restore(agent: "BaseAgent", request: str | None) -> None:
    """Does nothing unless the agent's runtime has a `past`."""
    from app.agent.toolcall import ToolCallAgent

    past, agent.runtime.past = agent.runtime.past, None
    if past is None:
        return
    agent.messages = list(past.messages or agent.messages)
    agent.runtime.history.recorded, agent.runtime.plan = list(past.messages), past.plan
    agent.runtime.inbox[:0] = [
        *map(Message.note, dict.fromkeys(past.notes)),
        *(Message.user_message(text) for text in past.unsent if text != request),
    ]
    has_news = bool(request) or not all(message.is_note for message in agent.runtime.inbox)
    if not has_news and (result := _conclusion(past)):
        _repeat(agent, result)
    elif isinstance(agent, ToolCallAgent):
        if past.briefing:
            agent.context.restore(past.briefing)
            _warn_of_lost_tools(agent, past.briefing)
        _settle_open_calls(agent, past, bool(request))
        if not has_news and past.result is None:
            await _conclude_again(agent)
        if agent.state == AgentState.RUNNING and _needs_telling(agent, has_news):
            agent.runtime.inbox.insert(0, Message.note(prompt("resumed")))


def _conclusion(past: Past) -> RunResult | None:
    """A run that gave up may try again. A sub-agent's word stands: its caller decides."""
    gave_up = past.result and past.result.status == Status.FAILED and past.result.outcome_stated
    return past.result if past.succeeded or (past.source and gave_up) else None


def _repeat(agent: "BaseAgent", result: RunResult) -> None:
    agent.result.outcome_stated = result.outcome_stated
    agent.result.missing_files, agent.result.output = result.missing_files, result.output
    if result.status == Status.SUCCESS and (output_type := getattr(agent, "output_type", None)):
        from pydantic import TypeAdapter

        agent.result.output = TypeAdapter(output_type).validate_python(result.output, by_name=True)
    agent.finish(result.answer, result.status)


def _warn_of_lost_tools(agent: "ToolCallAgent", briefing: Briefed) -> None:
    names = (tool["function"]["name"] for tool in briefing.tools)
    if lost := [name for name in names if not agent.available_tools.get_tool(name)]:
        text = f"The run had tools that this agent lacks: {', '.join(lost)}."
        agent.runtime.emit(Notice(text=text, level="warning"))


def _settle_open_calls(agent: "ToolCallAgent", past: Past, superseded: bool) -> None:
    """The calls that stay open are run by the next step."""
    runtime = agent.runtime
    for call in agent.memory.open_calls():
        name, key = call.function.name, (runtime.source, call.id)
        tool = agent.available_tools.get_tool(name)
        repeatable = name in {*CONCLUDING, "ask_human"} or (
            tool and tool.resumes and not superseded
        )
        if call.id in past.under_way and not repeatable:
            agent.memory.add_message(Message.failed_call(call, prompt("outcome_unknown")))
        elif runtime.decisions.get(key) is False:  # even if the settings would no longer ask
            del runtime.decisions[key]
            agent.memory.add_message(Message.failed_call(call, prompt("refused")))


async def _conclude_again(agent: "ToolCallAgent") -> None:
    """If the model had given its answer, take it without asking the model again."""
    results = []
    for message in reversed(agent.messages):
        if message.role != "tool":
            break
        results.append(message)
    turn = agent.messages[-len(results) - 1] if agent.messages else None
    if turn is None or turn.role != "assistant":
        return
    if not turn.tool_calls:
        await agent._take_plain_reply((turn.content or "").strip())
    done = {result.tool_call_id for result in results if not result.is_error}
    for call in turn.tool_calls or []:
        if call.id in done and call.function.name in CONCLUDING:
            # The calls after it were never meant to run, and must not count as its failures.
            history = agent.messages
            agent.messages = history[: len(history) - _after(results, call.id)]
            await agent.execute_tool(call)
            agent.messages = history
    if agent.state == AgentState.FINISHED:
        agent.memory.close_open_calls(AFTER_THE_END)


def _after(latest_first: list[Message], call_id: str) -> int:
    return [result.tool_call_id for result in latest_first].index(call_id)


def _needs_telling(agent: "ToolCallAgent", has_news: bool) -> bool:
    """Whether the model counts on state that died with the process, or has nothing to reply to."""
    spoke_last = agent.messages and agent.messages[-1].role == "assistant"
    if spoke_last and not has_news and not agent.memory.open_calls():
        return True
    used = {message.name for message in agent.messages if message.role == "tool"}
    return any(
        t.name in used and (t.runs_code or "browser" in t.name) for t in agent.available_tools
    )
