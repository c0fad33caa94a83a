"""One adapter for each wire protocol."""

from app.llm.protocols.anthropic import AnthropicMessages
from app.llm.protocols.base import Adapter, Request
from app.llm.protocols.chat import ChatCompletions
from app.llm.protocols.ollama import OllamaChat
from app.llm.protocols.responses import Responses

__all__ = ["ADAPTERS", "Adapter", "Request"]

ADAPTERS: dict[str, type[Adapter]] = {
    adapter.name: adapter for adapter in (ChatCompletions, Responses, AnthropicMessages, OllamaChat)
}
