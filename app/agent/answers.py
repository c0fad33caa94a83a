"""Checks an answer before it ends the run."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from app.prompts import prompt
from app.schema import Message, Status, since_request
from app.tool.base import Conclusion
from app.workspace import Workspace

FILE_TYPES = (
    "txt|md|csv|tsv|jsonl?|ya?ml|toml|xml|html?|css|js|ts|py|ipynb|sh|sql|db|log|tex|"
    "pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|svg|mp[34]|wav|zip|gz|parquet"
)
FILE_NAME = re.compile(rf"(?<![\w./\\~-])[\w./\\~-]{{1,300}}\.(?:{FILE_TYPES})(?![A-Za-z0-9_])")
WROTE = re.compile(
    r"\b(saved|wrote|written|created|generated|exported|stored|produced|is (now )?in|find it in)\b"
    r"|保存|写入|生成|创建|导出",
    re.IGNORECASE,
)
HEDGED = re.compile(
    r"\b(not|no|never|unable|failed|will|would|could|should|can be|if|deleted|removed|renamed)\b"
    r"|n't|没有|未|无法|删除",
    re.IGNORECASE,
)
NOT_OURS = re.compile(r"```.*?```|\w{1,10}://\S+|\b[A-Z]\w{1,20}\.js\b", re.DOTALL)
SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n")
LIST_MARK = re.compile(r"\s*(?:(?:[-*+•]|\d{1,3}[.)])\s+|\d{1,3}、)")


class AnswerCheck:
    """Lasts for one request, so that the model hears each doubt only once."""

    def __init__(self, workspace: Workspace, output_type: Any, can_ask: bool) -> None:
        self.workspace, self.output_type, self.can_ask = workspace, output_type, can_ask
        self._doubted_files = self._doubted_question = False

    def objection(self, conclusion: Conclusion, history: list[Message]) -> str | None:
        if conclusion.status != Status.SUCCESS:
            return None
        if _failed_in_this_turn(history):
            return prompt("ended_too_soon")
        if self.output_type and not _take_typed(conclusion, self.output_type):
            return prompt("typed_answer")
        may_be_asking = self.can_ask and not conclusion.stated and not self._doubted_question
        if may_be_asking and _is_only_questions(conclusion.answer):
            self._doubted_question = True
            return prompt("plain_question")
        if not self._doubted_files and (missing := self.missing_files(conclusion)):
            self._doubted_files = True
            return prompt("missing_files", files=", ".join(missing))
        return None

    def insists_on_asking(self, text: str) -> bool:
        return self._doubted_question and _is_only_questions(text)

    def missing_files(self, conclusion: Conclusion) -> list[str]:
        """The files that the answer says were written, and that are nowhere to be found."""
        claimed = [
            name
            for sentence in _statements(NOT_OURS.sub(" ", conclusion.answer))
            if WROTE.search(sentence) and not HEDGED.search(sentence)
            for name in FILE_NAME.findall(sentence)
        ]
        absent = [
            n for n in claimed if not os.path.exists(self.workspace.path / os.path.expanduser(n))
        ]
        if not absent or conclusion.value is not None:
            return []
        # The pattern cuts a name at a space, and Chinese has no space before one.
        names = {PurePath(path).name for path, _ in self.workspace.walk()}
        return [
            claim
            for claim in dict.fromkeys(absent)
            if not any(_may_mean(claim, name) for name in names)
        ]


def _statements(text: str) -> Iterator[str]:
    """Its sentences. An item of a list, or a line after a colon, comes with the words before it."""
    lead = ""
    for line in filter(str.strip, text.splitlines()):
        mark = LIST_MARK.match(line)
        first, *rest = SENTENCE_END.split(line[mark.end() if mark else 0 :] + " ")
        goes_on = mark or lead.rstrip("* ").endswith((":", "："))
        yield from (f"{lead} {first}" if goes_on else first, *rest)
        if not mark:  # empty after a whole sentence
            lead = [first, *rest][-1][-200:]


def _may_mean(claim: str, name: str) -> bool:
    if not claim.endswith(name):
        return name.endswith(f" {claim}")
    before = claim.removesuffix(name)[-1:]
    return before in ("", "/", "\\") or not before.isascii()


def _is_only_questions(text: str) -> bool:
    sentences = [sentence.strip() for sentence in SENTENCE_END.split(text) if sentence.strip()]
    return bool(sentences) and all(sentence.endswith(("?", "？")) for sentence in sentences)


def _failed_in_this_turn(history: list[Message]) -> bool:
    """A model that acts and claims success in one turn has not seen the result."""
    for message in reversed(history):
        if message.role != "tool":
            break
        if message.is_error:
            return True
    return False


def _take_typed(conclusion: Conclusion, output_type: Any) -> bool:
    """Accept an answer that is the wanted JSON in plain text, too."""
    from pydantic import TypeAdapter

    if "value" in conclusion.model_fields_set:
        return True
    text = conclusion.answer.strip().removeprefix("```json").strip("`")
    try:
        conclusion.value = TypeAdapter(output_type).validate_json(text)
    except ValueError:
        return False
    return True


def last_words(history: list[Message], conclusion: Conclusion) -> str:
    """Stands in for an answer when the model ended the run without one."""
    for message in reversed(since_request(history)):
        if message.role == "assistant" and message.content and message.content.strip():
            return message.content.strip()
    if conclusion.status == Status.SUCCESS:
        return "The agent reported success and gave no answer text."
    return "The agent gave up and gave no reason."
