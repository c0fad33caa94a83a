"""Makes the agent or flow for a new run, or for one that goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypedDict, Unpack, cast, get_args

from app.agent.registry import create_agent
from app.config import Options, Settings, load_settings
from app.config.sandbox import Backend
from app.events import Listener, RunStarted
from app.exceptions import ConfigError
from app.journal import Journal, NoSuchRun, is_type, parse_line, read_lines
from app.runner import Runner
from app.runs.catalog import journal_of
from app.runs.reading import read_past
from app.runtime import Runtime, User

FLOW = "flow"


class Resuming(TypedDict, total=False):
    settings: Settings | None
    """By default they are loaded again, with the run's own flags."""
    options: Options | None
    """Flags that replace the run's own, such as another `model`."""
    loosen: bool
    """Take today's sandbox, network and approval rules, even where the run's were stricter."""
    approve: bool | None
    """The answer to every approval that the run waits for."""
    user: User | None
    listeners: list[Listener] | None
    attempt: int | None
    """A higher number than the holder's takes the run over. A lower one is refused."""


def start(
    agent: str = "manus",
    *,
    settings: Settings | None = None,
    run_id: str | None = None,
    workspace: str | Path | None = None,
    user: User | None = None,
    listeners: list[Listener] | None = None,
    attempt: int | None = None,
) -> Runner:
    """The agent of that name, or "flow". Nothing happens until `await runner.run(task)`."""
    runtime = Runtime(settings, workspace=workspace, run_id=run_id, user=user, listeners=listeners)
    runner = _runner(agent, runtime)
    if attempt is not None:
        runtime.journal.open(attempt=attempt)
    return runner


def resume(run_id: str, **how: Unpack[Resuming]) -> Runner:
    """The run's own agent or flow. `await runner.run()` goes on; `run(text)` adds your words."""
    runtime, started = _reopen(run_id, how)
    with _released_on_error(runtime.journal):
        return _runner(started.agent, runtime)


def reopen(run_id: str, **how: Unpack[Resuming]) -> Runtime:
    """For an agent of your own class: `MyAgent(runtime=reopen(run_id))`. It holds the run."""
    return _reopen(run_id, how)[0]


def _runner(name: str, runtime: Runtime) -> Runner:
    if name != FLOW:
        return create_agent(name, runtime)
    from app.flow.flow_factory import default_flow

    return default_flow(runtime)


def _reopen(run_id: str, how: Resuming) -> tuple[Runtime, RunStarted]:
    given = how.get("settings")
    started = latest_start(journal_of(run_id, given.home if given else None))
    settings = settings_for(started, how)
    runtime = Runtime(
        settings,
        workspace=started.workspace,
        run_id=run_id,
        user=how.get("user"),
        listeners=how.get("listeners"),
    )
    runtime.journal.open(existing=True, attempt=how.get("attempt"))
    with _released_on_error(runtime.journal):
        run = read_past(run_id, settings.home)  # only now can nobody add to it
        runtime.recall(run)
        if (approve := how.get("approve")) is not None:
            pending = run.root.pending_approvals()
            if not pending:
                raise ConfigError(f"The run {run_id} is not waiting for an approval.")
            runtime.decisions.update({(each.source, each.call_id): approve for each in pending})
    return runtime, started


def latest_start(journal: Path) -> RunStarted:
    starts = [each for each in read_lines(journal) if is_type(each[1], "run_started")]
    if starts and isinstance(event := parse_line(journal, *starts[-1]), RunStarted):
        return event
    raise NoSuchRun(journal.parent.name)


def settings_for(started: RunStarted, how: Resuming) -> Settings:
    before, flags = Options.model_validate(started.options), how.get("options") or Options()
    if how.get("loosen"):
        before.ask, before.sandbox = False, None
    changes = flags.model_dump(exclude_defaults=True)
    options = before.model_copy(update=changes | {"allow": [*before.allow, *flags.allow]})
    given = how.get("settings")
    settings = given.model_copy(deep=True) if given else load_settings(options)
    settings.options.ask |= options.ask
    if not how.get("loosen"):
        _confine_as_before(settings, started, flags)
    return settings


def _confine_as_before(settings: Settings, started: RunStarted, flags: Options) -> None:
    """The config may have changed, and a library's settings were never in it."""
    sandbox = settings.sandbox
    if not flags.sandbox:
        if started.sandbox != "none" and started.sandbox in get_args(Backend):
            sandbox.backend = cast(Backend, started.sandbox)
        if not started.network:
            sandbox.network_enabled = False
    granted = {path.expanduser().resolve() for path in [*map(Path, started.allow), *flags.allow]}
    sandbox.allow = [path for path in sandbox.allow if path.expanduser().resolve() in granted]

    rules = dict(started.approvals)
    for pattern, rule in settings.approvals.items():
        # The longest pattern decides, so a new one must not undercut an old one that covers it.
        covering = [old for old in started.approvals if old == pattern or fnmatchcase(pattern, old)]
        was = started.approvals[max(covering, key=len)] if covering else "allow"
        if rule != "allow":
            rules[pattern] = max(rule, was, key=["allow", "ask", "deny"].index)
    settings.approvals = rules


@contextmanager
def _released_on_error(journal: Journal) -> Iterator[None]:
    try:
        yield
    except BaseException:
        journal.close()
        raise
