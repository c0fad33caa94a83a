"""What research asks of the model, within a budget of tokens."""

import asyncio
import re
from typing import Any

import json_repair

from app.llm import LLM
from app.prompts import prompt
from app.runtime import Runtime
from app.schema import Message
from app.tool.relevance import best_passages
from app.tool.research.evidence import ResearchInsight
from app.tool.web.untrusted import mark_untrusted

REPLY_TOKENS = 600
"""Set aside for a reply, until the provider reports what it took."""
PAGE_CHARACTERS = 12_000


class OutOfTokens(Exception):
    pass


class Analyst:
    def __init__(self, question: str, llm: LLM, runtime: Runtime, max_tokens: int) -> None:
        self.question, self.llm, self.runtime = question, llm, runtime
        self._max_tokens, self._spent = max_tokens, 0
        self._turns = asyncio.Semaphore(1 if llm.compact else 6)

    async def queries(self) -> list[str]:
        reply = await self._ask(prompt("research_queries", question=self.question))
        return _strings(_object(reply).get("queries")) or [self.question]

    async def read(self, query: str, page: str) -> tuple[list[dict[str, Any]], list[str]]:
        """The findings that the model claims are on the page, and its follow-up questions."""
        window = self.llm.context_window or 2 * PAGE_CHARACTERS
        room = min(PAGE_CHARACTERS // (4 if self.llm.compact else 1), window // 2)
        passages = await asyncio.to_thread(best_passages, page, f"{self.question} {query}", room)
        request = prompt("research_read", question=self.question, page=mark_untrusted(passages))
        answer = _object(await self._ask(request))
        findings = [each for each in _list(answer.get("findings")) if isinstance(each, dict)]
        return findings, _strings(answer.get("follow_up"))

    async def summarise(self, insights: list[ResearchInsight]) -> str:
        evidence = "\n".join(
            f'[{number}] {insight.content} Quotation: "{insight.quote}"'
            for number, insight in enumerate(insights, 1)
        )
        request = prompt(
            "research_summary", question=self.question, evidence=mark_untrusted(evidence)
        )
        return await self._ask(request, share=1)

    async def _ask(self, request: str, share: float = 0.85) -> str:
        """`share` is how much of the budget may be gone afterwards. The rest is the summary's."""
        request = self.runtime.scrub(request)
        expected = self.llm.count_tokens(request) + REPLY_TOKENS
        async with self._turns:
            self.runtime.check_budget()
            if self._spent + expected > self._max_tokens * share:
                raise OutOfTokens
            self._spent += expected
            reply = await self.llm.ask_tool([Message.user_message(request)])
        if reported := reply.usage.input_tokens + reply.usage.output_tokens:
            self._spent += reported - expected
        return re.sub(r"(?s)^.*</think>", "", reply.content or "")


def _object(reply: str) -> dict[str, Any]:
    """The last JSON object in a reply, which may have prose or a fence around it."""
    values = _list(json_repair.loads(reply))
    return next((value for value in reversed(values) if isinstance(value, dict)), {})


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _strings(value: Any) -> list[str]:
    return [each.strip()[:300] for each in _list(value) if isinstance(each, str) and each.strip()]
