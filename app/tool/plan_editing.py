"""Turns steps, as a model or a person writes them, into changes to a plan."""

import posixpath
import re
from collections.abc import Collection
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Annotated, Any

from pydantic import (
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    ValidationError,
    field_validator,
)
from pydantic_core import from_json

from app.exceptions import ToolError
from app.plan import Plan, PlanStep, PlanStepStatus
from app.schema import Data
from app.text import one_line

AGENT_PREFIX = re.compile(r"\s*\[([^\W\d][\w -]{1,40})\]:?\s*(?=\S)(?!\()")
NUMBERED = re.compile(r"^(?:[Ss]tep )?\d+(?:[.):] |、)(.+(?:\n[ \t*-].*)*)", re.MULTILINE)
BULLETED = re.compile(r"^[-*] (.+(?:\n[ \t].*)*)", re.MULTILINE)


def _as_list(value: Any) -> Any:
    if isinstance(value, str | int):
        return [value] if value != "" else []
    return value


class StepDraft(Data):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str | None = None
    text: str = Field(
        min_length=1, validation_alias=AliasChoices("text", "description", "task", "title", "step")
    )
    agent: str | None = None
    depends_on: Annotated[list[str] | None, BeforeValidator(_as_list)] = Field(
        default=None,
        validation_alias=AliasChoices("depends_on", "dependencies"),
        description="Ids of the steps whose results it needs. Default: the step before.",
    )
    files: Annotated[list[str] | None, BeforeValidator(_as_list)] = Field(
        default=None, description="Files that it must write."
    )

    @field_validator("files")
    @classmethod
    def _in_workspace(cls, names: list[str] | None) -> list[str] | None:
        paths = [posixpath.normpath(name) for name in names or [] if name]
        if outside := [path for path in paths if path.split("/")[0] in ("", ".", "..", "~")]:
            raise ValueError(f"{outside[0]} is not a path relative to the workspace, and inside it")
        return names and paths


def list_items(text: str) -> list[str]:
    """The items of a Markdown list, each with the lines nested under it."""
    return NUMBERED.findall(text) or BULLETED.findall(text)


def _as_steps(value: Any) -> Any:
    """Models also send the list as one string of JSON, or of numbered lines."""
    if isinstance(value, str):
        with suppress(ValueError):
            return from_json(value)
        return list_items(value) or value
    return value


Steps = SkipValidation[list[StepDraft | str]]
"""As a tool's parameter, it gives the schema. `as_drafts` does the checking."""


def as_drafts(steps: Any) -> list[StepDraft]:
    """With each `[AGENT]` prefix moved to `agent`, and without blank steps."""
    listed = _as_steps(steps)
    if not isinstance(listed, list):
        raise ToolError("`steps` must be a list, of texts or of objects that have a `text`.")
    drafts = []
    for number, step in enumerate(listed, 1):
        if isinstance(step, str) and not step.strip():
            continue
        try:
            draft = StepDraft.model_validate({"text": step} if isinstance(step, str) else step)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ToolError(
                f"Step {number}: {' '.join(map(str, [*fault['loc'], fault['msg']]))}."
            ) from None
        drafts.append(draft.model_copy())
    for draft in drafts:
        if not draft.agent and (prefix := AGENT_PREFIX.match(draft.text)):
            draft.agent, draft.text = prefix[1], draft.text[prefix.end() :]
    return drafts


def revise(
    plan: Plan,
    drafts: list[StepDraft],
    fixed: Collection[PlanStep] = (),
    limit: int = 1000,
    redo: PlanStep | None = None,
) -> None:
    """Make `drafts` the plan's steps. A step that is listed again keeps its id and its progress.

    The `fixed` steps stay as they are, listed or not; listing `redo` makes a new step of it.
    After a `ToolError` nothing has changed.
    """
    if len(drafts) > limit:
        raise ToolError(f"A plan has at most {limit} steps. Make them larger.")
    kept = {step.id: step for step in fixed}
    last_id, ids = plan.last_step_id, []
    matches = _matches([s for s in plan.items if s is not redo and not s.replaced], drafts, kept)
    for match in matches:
        last_id += match is None
        ids.append(match.id if match else str(last_id))
    items = [step for step in plan.items if step.id in kept and step.id not in ids]
    # Drafts may number themselves as they like: their own ids come before the plan's.
    own_ids = {draft.id: id_ for draft, id_ in zip(drafts, ids, strict=True) if draft.id}
    previous = [step.id for step in items if step.status != PlanStepStatus.BLOCKED]
    usual = {step.id: [before.id] for before, step in pairwise(plan.items)}
    for draft, match, id_ in zip(drafts, matches, ids, strict=True):
        if id_ in kept:
            step = kept[id_]
        else:
            step = match.model_copy() if match else PlanStep(id=id_, text=draft.text)
            step.text, step.agent = draft.text, draft.agent or step.agent
            step.files = step.files if draft.files is None else draft.files
            if draft.depends_on is not None:
                named = [n if own_ids.get(n, id_) == id_ else own_ids[n] for n in draft.depends_on]
                step.depends_on = list(dict.fromkeys(named))
            elif step.depends_on != usual.get(id_, []):
                step.depends_on = _still_needed(step, items, plan, redo)
            else:
                step.depends_on = previous
        items.append(step)
        previous = [id_]
    if len(items) > limit:
        raise ToolError(f"A plan has at most {limit} steps, finished ones included.")
    _check_order(items)
    plan.items, plan.last_step_id = items, last_id


def _still_needed(
    step: PlanStep, earlier: list[PlanStep], plan: Plan, redo: PlanStep | None
) -> list[str]:
    """A step that had named its needs keeps them. Any new step before it may stand in for one."""
    old = {each.id for each in plan.items}
    needs = [id_ for id_ in step.depends_on if not redo or id_ != redo.id]
    ids = [each.id for each in earlier]
    return [id_ for id_ in needs if id_ in ids] + [id_ for id_ in ids if id_ not in old]


def _matches(
    steps: list[PlanStep], drafts: list[StepDraft], kept: Collection[str]
) -> list[PlanStep | None]:
    """The existing step that each draft stands for: by its text, or else by its id."""
    same_text: dict[str, list[PlanStep]] = {}
    for step in steps:
        same_text.setdefault(_wording(step.text), []).append(step)
    twins = (same_text.get(_wording(draft.text)) for draft in drafts)
    matches = [found.pop(0) if found else None for found in twins]
    # Other words under the id of finished work are new work: the draft's numbering has shifted.
    reworded = {
        step.id: step
        for unmatched in same_text.values()
        for step in unmatched
        if step.is_open and step.id not in kept
    }
    return [
        match or reworded.pop(draft.id or "", None)
        for draft, match in zip(drafts, matches, strict=True)
    ]


def _wording(text: str) -> str:
    return one_line(text).casefold().rstrip(".。")


def _check_order(steps: list[PlanStep]) -> None:
    needs = {step.id: step.depends_on for step in steps}
    for step in steps:
        if unknown := [name for name in step.depends_on if name not in needs]:
            raise ToolError(
                f"The step {step.text!r} depends on {unknown[0]!r}, which is no step's id."
            )
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = [repr(step.text) for step in steps if step.id in error.args[1]]
        raise ToolError(f"These steps wait for each other: {', '.join(circle)}.") from None
