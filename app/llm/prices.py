"""What a call cost, in US dollars. An unknown price is None, never zero."""

import re

from app.config import LLMSettings
from app.llm.completion import Completion

# The price table takes time and memory to load, so it is asked only about models that it may know.
SOLD_BY_NAME = re.compile(
    r"(\w+/)?(gpt-\d|o\d|claude-|gemini-|grok-|deepseek-(chat|reasoner|v4|flash))"
)


def cost_of(completion: Completion, settings: LLMSettings) -> float | None:
    read, cached, written = (
        completion.input_tokens,
        completion.cached_tokens,
        completion.output_tokens,
    )
    if settings.input_price is not None and settings.output_price is not None:
        cached_price = (
            settings.input_price if settings.cached_price is None else settings.cached_price
        )
        fresh = (read - cached) * settings.input_price
        return (fresh + cached * cached_price + written * settings.output_price) / 1e6
    if isinstance(completion.cost, int | float) and settings.provider == "openrouter":
        return completion.cost
    if settings.traits.is_local:
        return None if settings.model.endswith("cloud") else 0.0
    at_the_seller = settings.provider == "aws" or settings.base_url.startswith("https")
    is_hosted = settings.traits.price_list and at_the_seller
    if not (is_hosted or SOLD_BY_NAME.match(settings.model)):
        return None

    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=read,
        cache_read_tokens=cached,
        cache_write_tokens=completion.cache_write_tokens,
        output_tokens=written,
    )
    seller = settings.traits.price_list if is_hosted else None
    model = settings.model if is_hosted else settings.model.rpartition("/")[2]
    try:
        return float(genai_prices.calc_price(usage, model, provider_id=seller).total_price)
    except (LookupError, ValueError):
        return None
