"""Picks the parts of a long page that bear on a question."""

import math
import re
from collections import Counter

GAP = "\n[...]\n"
PASSAGE = re.compile(r".{1,400}\Z|.{100,400}(?:\n|[.!?] |[。！？])|.{100,400} |.{1,400}", re.DOTALL)
# Chinese and Japanese have no spaces, so each pair of neighbouring characters is a term.
TERM = re.compile(r"(?=([\u3040-\u9fff]{2}))|([^\W\u3040-\u9fff]+)")


def best_passages(text: str, question: str, limit: int) -> str:
    """At most `limit` characters, in the page's order. Rare words of the question count most."""
    if len(text) <= limit:
        return text
    passages, wanted = PASSAGE.findall(text), _terms(question)
    matches = [_terms(passage) & wanted for passage in passages]
    spread = Counter(term for terms in matches for term in terms)
    scores = [sum(math.log(1 + len(passages) / spread[t]) for t in terms) for terms in matches]
    chosen, room = set(), limit
    for index in sorted(range(len(passages)), key=lambda index: -scores[index]):
        if (size := len(passages[index]) + len(GAP)) <= room:
            chosen.add(index)
            room -= size
    return "".join(
        passages[index] if not index or index - 1 in chosen else GAP + passages[index]
        for index in sorted(chosen)
    ).strip()


def _terms(text: str) -> set[str]:
    return {pair or word for pair, word in TERM.findall(text.casefold())}
