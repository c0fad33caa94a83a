"""Which texts bear on a question: the passages of a page, its pages, or a server's tools."""

import math
import re
from collections import Counter
from collections.abc import Sequence

GAP = "\n[...]\n"
PASSAGE = re.compile(r".{1,400}\Z|.{100,400}(?:\n|[.!?] |[。！？])|.{100,400} |.{1,400}", re.DOTALL)
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d\x00-\x7f\u3040-\u9fff]+")
# Chinese and Japanese have no spaces, so each pair of neighbouring characters is a term.
PAIR = re.compile(r"(?=([\u3040-\u9fff]{2}))")


def terms(text: str) -> set[str]:
    """Five letters stand in for a word's stem."""
    words = set(WORD.findall(text))
    stems = {word if word.isdigit() else word.casefold().removesuffix("s")[:5] for word in words}
    return stems if text.isascii() else stems.union(PAIR.findall(text))


def scores(texts: Sequence[str], question: str) -> list[float]:
    """0 for a text with none of the question's terms. The fewer have one, the more it counts."""
    wanted = terms(question)
    matches = [terms(text) & wanted for text in texts]
    spread = Counter(term for found in matches for term in found)
    weights = {term: math.log((len(texts) + 1) / (count + 0.5)) for term, count in spread.items()}
    return [math.fsum(map(weights.__getitem__, found)) for found in matches]


def best_passages(text: str, question: str, limit: int) -> str:
    """At most `limit` characters, in the text's order."""
    if len(text) <= limit:
        return text
    passages = PASSAGE.findall(text)
    score, chosen, room = scores(passages, question), set(), limit
    for index in sorted(range(len(passages)), key=lambda index: -score[index]):
        if (size := len(passages[index]) + len(GAP)) <= room:
            chosen.add(index)
            room -= size
    return "".join(
        passages[index] if not index or index - 1 in chosen else GAP + passages[index]
        for index in sorted(chosen)
    ).strip()


def best_pages(pages: Sequence[str], goal: str) -> list[int]:
    """The numbers of up to three pages that stand out, best first."""
    score = scores(pages, goal)
    halfway = (min(score) + max(score)) / 2
    ranked = sorted(range(len(pages)), key=lambda index: -score[index])
    return [index + 1 for index in ranked[:3] if score[index] > halfway]
