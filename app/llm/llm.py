"""`LLM`: messages in, a reply out, on any provider."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from app.config import LLMSettings, default_settings
from app.config.llm import NO_MODEL
from app.events import Notice, emit
from app.exceptions import ConfigError, ContentRefused, ContextOverflow, ModelError
from app.lifetime import Shared
from app.llm import asking
from app.llm.budget import InputBudget, current_budget
from app.llm.endpoint import Endpoint
from app.llm.history import AnyMessage, as_messages, image_message, split_system
from app.llm.protocols import Request
from app.llm.protocols.chat import standard_form
from app.llm.reply import Reply
from app.prompts import prompt
from app.schema import TOOL_CHOICE_TYPE, Message


class LLM(Shared):
    """The keys of its `[llm]` table are attributes too, such as `llm.max_tokens`."""

    def __init__(
        self,
        config_name: str = "default",
        llm_config: Mapping[str, LLMSettings] | LLMSettings | None = None,
    ) -> None:
        if isinstance(llm_config, LLMSettings):
            llm_config = {"default": llm_config}
        self._sections = default_settings().llm if llm_config is None else llm_config
        name = config_name if config_name in self._sections else "default"
        if name not in self._sections:
            raise ConfigError(NO_MODEL)
        self._endpoints: dict[str, Endpoint] = {}
        self._first = self._current = self._endpoint(name)
        if (fallback := self.settings.fallback) in self._sections:
            self._endpoint(fallback or "")  # its faults should show now, not when it is needed
        self.total_input_tokens = self.total_completion_tokens = 0

    def _endpoint(self, name: str) -> Endpoint:
        if name not in self._endpoints:
            self._endpoints[name] = Endpoint(self._sections[name].resolved(os.environ))
        return self._endpoints[name]

    def __getattr__(self, name: str) -> Any:
        if name in LLMSettings.model_fields:
            return getattr(self.settings, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def settings(self) -> LLMSettings:
        """Those of the fallback, while it stands in."""
        return self._current.settings

    @property
    def model(self) -> str:
        return self.settings.model

    @property
    def url(self) -> str:
        """Where requests go."""
        return self._current.url

    @property
    def client(self) -> Any:
        """The official SDK's client."""
        return self._current.client()

    @property
    def compact(self) -> bool:
        """A small model, which gets a short prompt and few tools. Final after `prepare`."""
        return bool(self.settings.compact)

    @property
    def context_window(self) -> int | None:
        """In tokens, input and output together. None until the server or an error tells."""
        return self._current.window

    @context_window.setter
    def context_window(self, tokens: int | None) -> None:
        self._current.window = tokens

    @property
    def sees_images(self) -> bool:
        """Itself or through `[llm.vision]`. True until a setting or a refusal says otherwise."""
        return self._current.sees_images or "vision" in self._sections

    async def prepare(self) -> None:
        """Do what must precede the first request, such as starting the built-in model."""
        await self._current.prepare()

    async def close(self) -> None:
        self._current = self._first
        for endpoint in list(self._endpoints.values()):
            await endpoint.close()

    def count_tokens(self, text: str) -> int:
        return self._current.counter.count_text(text)

    def count_message_tokens(self, messages: Sequence[AnyMessage]) -> int:
        return self._current.counter.count_message_tokens(as_messages(messages))

    def update_token_count(self, input_tokens: int, completion_tokens: int = 0) -> None:
        self.total_input_tokens += input_tokens
        self.total_completion_tokens += completion_tokens

    def check_token_limit(self, input_tokens: int) -> bool:
        return self._budget().fits(input_tokens, self._first.settings.max_input_tokens)

    def _budget(self) -> InputBudget:
        """That of the run, or else of this object's own requests."""
        return current_budget.get() or InputBudget(used=self.total_input_tokens)

    @staticmethod
    def format_messages(
        messages: Sequence[AnyMessage], supports_images: bool = False
    ) -> list[dict[str, Any]]:
        """One chat completions message for each of ours."""
        return [standard_form(message, supports_images) for message in as_messages(messages)]

    async def ask(
        self,
        messages: Sequence[AnyMessage],
        system_msgs: Sequence[AnyMessage] | None = None,
        stream: bool = True,
        temperature: float | None = None,
    ) -> str:
        """The reply's text. Whatever `stream` says, it is streamed if the server can."""
        return _text_of(await self.ask_tool(messages, system_msgs, temperature=temperature))

    async def ask_with_images(
        self,
        messages: Sequence[AnyMessage],
        images: Sequence[str | Mapping[str, Any]],
        system_msgs: Sequence[AnyMessage] | None = None,
        stream: bool = False,
        temperature: float | None = None,
    ) -> str:
        """Each image is a URL, a data URL or base64 text."""
        messages = [*messages, *map(image_message, images)]
        if self._current.sees_images or "vision" not in self._sections:
            return await self.ask(messages, system_msgs, stream, temperature)
        system, history = split_system(as_messages([*(system_msgs or ()), *messages]))
        request = Request(system, history, temperature=temperature)
        return _text_of(await self._ask(self._endpoint("vision"), request))

    async def ask_tool(
        self,
        messages: Sequence[AnyMessage],
        system_msgs: Sequence[AnyMessage] | None = None,
        timeout: float = 300,
        tools: Sequence[dict[str, Any]] | None = None,
        tool_choice: TOOL_CHOICE_TYPE = "auto",
        temperature: float | None = None,
        on_text: Callable[[str], None] | None = None,
        **fields: Any,
    ) -> Reply:
        """`timeout` is the longest silence in seconds. `fields` are added to the request."""
        system, history = split_system(as_messages([*(system_msgs or ()), *messages]))
        request = Request(system, history, tools or (), tool_choice, temperature, timeout, fields)
        failed: list[Endpoint] = []
        while True:
            endpoint = self._current
            try:
                return await self._ask(endpoint, request, on_text)
            except (ContextOverflow, ContentRefused):
                raise
            except ModelError as error:
                failed.append(endpoint)
                name = endpoint.settings.fallback or ""
                if name not in self._sections or self._endpoint(name) in failed:
                    raise
                self._current = self._endpoint(name)
                emit(
                    Notice(text=f"{error.message}\nFalling back to {self.model}.", level="warning")
                )

    async def _ask(
        self, endpoint: Endpoint, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Reply:
        async def describe_images(messages: list[Message]) -> None:
            if "vision" in self._sections and self._endpoints.get("vision") is not endpoint:
                for image in [each.base64_image for each in messages if each.base64_image]:
                    if hash(image) not in endpoint.captions:
                        endpoint.captions[hash(image)] = await self._caption(image)

        limit = self._first.settings.max_input_tokens
        with self._budget().reserve(lambda: endpoint.size(request), limit):
            reply = await asking.ask(endpoint, request, on_text, describe_images)
        self.update_token_count(reply.usage.input_tokens, reply.usage.output_tokens)
        return reply

    async def _caption(self, image: str) -> str | None:
        request = Request("", [Message.user_message(prompt("describe_image"), image)])
        try:
            eyes = self._endpoint("vision")
            reply = await self._ask(eyes, request) if eyes.sees_images else None
        except (ModelError, ConfigError) as error:
            text = f"[llm.vision] could not describe an image. {error.message}"
            emit(Notice(text=text, level="warning"))
            return None
        return reply.content if reply and eyes.sees_images else None


def _text_of(reply: Reply) -> str:
    if reply.problem == prompt("cut_off"):
        emit(Notice(text="The model's reply was cut off at its output limit.", level="warning"))
    return reply.content or ""
