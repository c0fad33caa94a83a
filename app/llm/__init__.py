"""Language models: `LLM` over one adapter for each wire protocol."""

from app.llm.llm import LLM
from app.llm.reply import Reply
from app.llm.scripted import ScriptedLLM, call

__all__ = ["LLM", "Reply", "ScriptedLLM", "call"]
