"""Lays out the report. Only this code writes links, so each one is a page that was fetched."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from app.tool.research.evidence import ResearchInsight

CITATION = re.compile(r"\[\^?(\d{1,4}(?:\s*[,，–-]\s*\d{1,4})*)\]")
SENTENCE_END = re.compile(r"(?<=[.!?\]])(?= [^\[a-z])|(?<=[。！？])(?!\[)")
LINK = re.compile(r"(?<=\])\([^()\s]*\)|(?:https?://|www\.)[^\s)\]>]+", re.IGNORECASE)


def write_report(
    question: str, summary: str, insights: Sequence[ResearchInsight], gaps: Sequence[str]
) -> str:
    parts = [f"# {plain(question)}", checked_summary(summary, len(insights)), "## Evidence"]
    for number, insight in enumerate(insights, 1):
        url = quote(insight.source_url, safe="%/:?#@!$&'*+,;=[]")
        parts.append(
            f"**[{number}]** {plain(LINK.sub('', insight.content))}\n\n"
            f"> {plain(insight.quote)}\n\n"
            f"Source: [{plain(insight.source_title or insight.source_url)}]({url})"
        )
    if gaps:
        parts += ["## Gaps", "\n".join(f"- {plain(gap)}" for gap in gaps)]
    return "\n\n".join(part for part in parts if part) + "\n"


def checked_summary(summary: str, evidence_count: int) -> str:
    """The model's text without its own links, and without sentences that cite what is not there."""

    def is_supported(sentence: str) -> bool:
        numbers = re.findall(r"\d+", " ".join(CITATION.findall(sentence)))
        return all(1 <= int(number) <= evidence_count for number in numbers)

    lines = []
    for line in LINK.sub("", summary).splitlines():
        kept = "".join(filter(is_supported, SENTENCE_END.split(line)))
        if kept.strip() or not line.strip():
            lines.append(re.sub(r"[<\\]|(?<=\])[(:]", r"\\\g<0>", kept))
    text = "\n".join(lines).strip()
    return text if CITATION.search(text) else ""


def plain(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(r"[\\`*_\[\]<>]|&(?=#?\w+;)", r"\\\g<0>", " ".join(text.split()))
