"""What `python_execute` and `bash` share: the agent's session, and the report of a call."""

from typing import Annotated

from pydantic import Field

from app.runtime import Runtime
from app.sandbox.base import Language, Session
from app.tool.base import CLIResult

Timeout = Annotated[float | None, Field(description="Seconds", gt=0, le=86_400)]
NAMES = {"python": "interpreter", "shell": "shell"}


def session_of(runtime: Runtime) -> Session:
    return runtime.resource(Session, lambda: Session(runtime.sandbox))


async def run_code(
    runtime: Runtime, language: Language, code: str, timeout: float | None
) -> CLIResult:
    timeout = timeout or runtime.sandbox.config.timeout
    ran = await session_of(runtime).run(language, code, timeout)
    output, name = ran.output.rstrip(), NAMES[language]
    error = remark = None
    if ran.timed_out:
        error = f"Stopped at the timeout of {timeout:g} s, with every process that it had started."
    elif ran.out_of_memory:
        error = "Killed for going over the sandbox's memory limit."
    elif ran.status < 0:
        error = f"Killed by signal {-ran.status}."
    elif ran.status == 1 and language == "python" and output and not ran.ended:
        output, _, error = output.rpartition("\n")  # a traceback ends with the exception
    elif ran.status:
        error = f"Exit code {ran.status}."

    if ran.ended:
        remark = f"The {name} has ended: its variables, folder and background jobs are reset."
    elif ran.was_restarted:
        remark = f"This ran in a new {name}: earlier variables and background jobs are gone."
    elif ran.timed_out:
        remark = "Variables are kept."
    elif error:
        remark = runtime.sandbox.advice(ran.output)
    if not output and not error:
        output = "Nothing was printed." if language == "python" else "Exit code 0, no output."
    return CLIResult(output=output, error=error, system=remark)
