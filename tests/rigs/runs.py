"""Small recorded runs, for the tests of what is done with them afterwards."""

from app.agent import ToolCallAgent
from app.llm.scripted import ScriptedLLM, call
from app.runtime import Runtime
from app.tool import Terminate, tool


def agent_with(script, *tools, runtime=None, workspace=None, settings=None, **fields):
    return ToolCallAgent(
        llm=ScriptedLLM(script),
        available_tools=[*tools, Terminate()],
        runtime=runtime or Runtime(settings, workspace=workspace),
        **fields,
    )


async def run_steps(workspace, *steps, runtime=None):
    """A run in which each step calls one of the given functions. Returns its id."""

    @tool
    async def act(number: int) -> str:
        steps[number]()
        return f"Did {number}."

    script = [*(call("act", number=number) for number in range(len(steps))), "Done."]
    agent = agent_with(script, act, workspace=workspace, runtime=runtime)
    assert await agent.run("Work") == "Done."
    return agent.runtime.run_id


def cut_after(journal, event_type, nth=1):
    """Leave the run as a kill would, just after that event."""
    lines = journal.read_bytes().splitlines(keepends=True)
    found = [
        i for i, line in enumerate(lines) if line.startswith(b'{"type":"%b"' % event_type.encode())
    ]
    keep_lines(journal, lines[: found[nth - 1] + 1])


def keep_lines(journal, lines):
    journal.write_bytes(b"".join(lines))
    journal.with_name("summary.json").unlink(missing_ok=True)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in folder.rglob("*")
        if path.is_file() and not path.is_symlink()
    }
