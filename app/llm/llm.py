from collections.abc import Callable, Mapping, Sequence
from typing import Any

from app.config import LLMSettings, default_settings
from app.exceptions import ConfigError
from app.lifetime import Shared
from app.llm.reply import Reply
from app.schema import TOOL_CHOICE_TYPE, Message


class LLM(Shared):
    def __init__(
        self,
        config_name: str = "default",
        llm_config: Mapping[str, LLMSettings] | LLMSettings | None = None,
    ) -> None:
        if isinstance(llm_config, LLMSettings):
            llm_config = {"default": llm_config}
        sections = default_settings().llm if llm_config is None else llm_config
        settings = sections.get(config_name) or sections.get("default")
        if settings is None:
            raise ConfigError("No model is set.")
        self.settings = settings
        self.model = settings.model
        self.compact = bool(settings.compact)
        """A small model, which gets a short prompt and few tools. Final after `prepare`."""
        self.context_window = settings.context_window
        """In tokens, input and output together. None until the server or an error tells."""

    async def prepare(self) -> None:
        """Do what must precede the first request, such as starting the built-in model."""

    async def close(self) -> None:
        pass

    def count_tokens(self, text: str) -> int:
        return len(text.encode()) // 3

    async def ask(
        self,
        messages: Sequence[Message],
        system_msgs: Sequence[Message] | None = None,
        stream: bool = True,
        temperature: float | None = None,
    ) -> str:
        return (await self.ask_tool(messages, system_msgs, temperature=temperature)).content or ""

    async def ask_tool(
        self,
        messages: Sequence[Message],
        system_msgs: Sequence[Message] | None = None,
        timeout: float = 300,
        tools: Sequence[dict[str, Any]] | None = None,
        tool_choice: TOOL_CHOICE_TYPE = "auto",
        temperature: float | None = None,
        on_text: Callable[[str], None] | None = None,
    ) -> Reply:
        raise NotImplementedError
