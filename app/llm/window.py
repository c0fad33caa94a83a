"""Finds out how much a model can read at once."""

from typing import Any

from app.llm.transport import fetch

WINDOW_FIELDS = ("max_model_len", "n_ctx", "context_length", "context_window", "max_input_tokens")
OLLAMA_WINDOW = 32_768
"""What we ask Ollama for, unless the model holds less. More costs gigabytes of memory."""


async def listed_window(client: Any, protocol: str, model: str) -> int | None:
    """vLLM, llama.cpp, OpenRouter, Kimi and Anthropic state it in their list of models."""
    listing = await fetch(client, "/v1/models" if protocol == "anthropic" else "/models")
    data = listing.get("data")
    entries = [each for each in data if isinstance(each, dict)] if isinstance(data, list) else []
    for entry in entries:
        if entry.get("id") == model or len(entries) == 1:
            fields = entry | (entry["meta"] if isinstance(entry.get("meta"), dict) else {})
            sizes = (fields.get(name) for name in WINDOW_FIELDS)
            return next((size for size in sizes if isinstance(size, int) and size > 0), None)
    return None


def ollama_window(shown: dict[str, Any]) -> int:
    """`shown` is the answer of /api/show."""
    facts = shown.get("model_info") or {}
    trained = [size for name, size in facts.items() if name.endswith(".context_length")]
    return int(min([OLLAMA_WINDOW, *trained]))


def fills_a_window(tokens: int) -> bool:
    """A prompt that was cut to fit ends up within a few tokens of a power of two."""
    return any(abs(tokens - 2**power) <= 8 for power in range(11, 18))
