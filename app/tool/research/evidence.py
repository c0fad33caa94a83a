"""A finding counts only when its quotation is on the page."""

import re

from app.schema import Data

MIN_QUOTE_BYTES, MAX_QUOTE_LENGTH = 15, 600
MARKUP = r"[\s*_`\\|#>]*"
TOKEN = re.compile(r"[0-9]+|[^\s*_`\\|#>]")
LOOK_ALIKES = str.maketrans("‘’“”–—−‑，：；（）", "''\"\"----,:;()")


class ResearchInsight(Data):
    content: str
    """The model's statement."""
    quote: str
    """The page's own words for it."""
    source_url: str
    source_title: str = ""
    relevance_score: float = 0.5


def find_quote(quote: str, page: str) -> str | None:
    """The page's own wording of `quote`, which may differ in case, spacing and Markdown only."""
    quote = quote.translate(LOOK_ALIKES).strip().strip("\"'.…。 ")
    tokens = TOKEN.findall(quote)
    if len("".join(tokens).encode()) < MIN_QUOTE_BYTES or len(quote) > MAX_QUOTE_LENGTH:
        return None
    # Whole words and numbers only: "5 million" is not in "15 million", "1.5 million" or "-5".
    start = r"(?<![a-z0-9])" if tokens[0].isascii() else ""
    start += r"(?<![0-9][.,])(?<!\W-)" if tokens[0].isdigit() else ""
    end = r"(?![a-z0-9])" if tokens[-1].isascii() else ""
    end += r"(?![.,][0-9])" if tokens[-1].isdigit() else ""
    pattern = start + MARKUP.join(map(re.escape, tokens)) + end
    found = re.search(pattern, page.translate(LOOK_ALIKES), re.IGNORECASE)
    if not found:
        return None
    return " ".join(re.sub(r"\*\*|`|\\(?=\W|_)", "", page[found.start() : found.end()]).split())
