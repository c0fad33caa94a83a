"""A scripted model for flows, which tells planner, steps and report apart."""

import re
from collections import defaultdict
from inspect import isawaitable

from app.agent import ToolCallAgent
from app.flow.planning import PlanningFlow
from app.llm.scripted import ScriptedLLM, call
from app.tool import AskHuman, Terminate, tool


def plan(*steps, command="create"):
    return call("planning", command=command, title="The plan", steps=list(steps))


def update(*steps):
    return plan(*steps, command="update")


def alone(text, **more):
    return {"text": text, "depends_on": [], **more}


def done(answer="done"):
    return call("terminate", status="success", answer=answer)


def give_up(reason):
    return call("terminate", status="failure", answer=reason)


def role_of(texts):
    """What a request is for: "plan", "review", "report", or the text of a step."""
    whole = "\n".join(texts)
    if step := re.search(r"^Your step \(\w+\): (.*)", whole, re.MULTILINE):
        return step[1]
    if "Write the final answer" in whole:
        return "report"
    return "review" if re.search(r"^- \[.\] \d", whole, re.MULTILINE) else "plan"


class Cast(ScriptedLLM):
    """`turns` gives each role a list of turns, of which the last repeats.

    A turn may be a function of the request. Left out, a review changes nothing, a step succeeds,
    and the report is "The report."
    """

    def __init__(self, turns, **settings):
        super().__init__(self._reply, **settings)
        self.turns = {"review": ["continue"], "report": ["The report."]} | turns
        self.seen = defaultdict(list)
        """The text of each request, by role."""

    async def _reply(self, messages):
        texts = [message.content or "" for message in messages]
        role = role_of(texts)
        self.seen[role].append("\n".join(texts))
        turns = self.turns.get(role) or [done(f"result of {role}")]
        turn = turns[min(len(self.seen[role]), len(turns)) - 1]
        turn = turn(messages) if callable(turn) else turn
        return await turn if isawaitable(turn) else turn


def worker(llm, runtime, *more_tools, **fields):
    @tool
    def write(name: str, text: str = "content") -> str:
        """Append to a file."""
        path = runtime.workspace.path / name
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write(text)
        return f"wrote {name}"

    tools = [write, AskHuman(), Terminate(), *more_tools]
    return ToolCallAgent(llm=llm, runtime=runtime, available_tools=tools, **fields)


def flow_of(llm, runtime, *more_tools, **fields):
    return PlanningFlow(worker(llm, runtime, *more_tools), **fields)
