"""One model at one address: the connection to it, and all that we have learned about it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from app.config import LLMSettings
from app.config.llm import origin
from app.events import Notice, emit
from app.llm import advice, window
from app.llm.completion import Completion
from app.llm.faults import Fault, excerpt
from app.llm.protocols import ADAPTERS, Adapter, Request
from app.llm.quirks import adaptation, features, output_limit
from app.llm.retries import gate
from app.llm.tokens import TokenCounter
from app.llm.transport import complete, fetch

UNSEEN = "[An image is left out here, because this model cannot see images.]"
LOCAL_TIMEOUT = 3600
"""A CPU may read for many minutes before it writes the first token."""
LOOK_UP_PAST = 3000
"""Every window holds this many tokens, so a short run never asks the server for its size."""


class Adapted(Exception):
    """The request was refused, but it will differ when it is made again."""


class Endpoint:
    def __init__(self, settings: LLMSettings) -> None:
        advice.check(settings)
        self.settings = self._configured = settings
        self.counter = TokenCounter()
        self.captions: dict[int, str | None] = {}
        """What `[llm.vision]` saw in each image, by the image's hash."""
        self.window = settings.context_window
        self.quirks = frozenset(settings.traits.quirks.split())
        self.server = "llamacpp" if settings.provider in ("local", "llamacpp") else ""
        self.is_prepared = self.has_answered = self._took_tools = self._asked_window = False
        self._most_output = settings.max_tokens
        self._clients: dict[str, Any] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._version = 0
        self._use(settings.protocol)
        if settings.function_calling is False:
            self.learn("no_tools")
        if settings.supports_images is False:
            self.learn("no_images")

    def _use(self, protocol: str) -> None:
        host = "" if self.settings.provider == "local" else origin(self.settings.base_url)
        self.adapter: Adapter = ADAPTERS[protocol](
            self.settings.model, host.rpartition("@")[2], self.quirks, self._caption
        )
        self._version += 1

    def _caption(self, image: str) -> str:
        seen = self.captions.get(hash(image))
        return f"[An image, as another model describes it: {seen}]" if seen else UNSEEN

    @property
    def sees_images(self) -> bool:
        return "no_images" not in self.quirks

    def learn(self, quirk: str) -> None:
        self.quirks |= {quirk}
        self._use(quirk.removeprefix("use_") if quirk.startswith("use_") else self.adapter.name)

    def client(self, protocol: str = "") -> Any:
        protocol = protocol or self.adapter.name
        with suppress(RuntimeError):
            if self._loop is not asyncio.get_running_loop():  # connections die with their loop
                self._loop, self._clients = asyncio.get_running_loop(), {}
        if protocol not in self._clients:
            from app.llm.clients import open_client

            self._clients[protocol] = open_client(self.settings, protocol)
        return self._clients[protocol]

    @property
    def url(self) -> str:
        base, path = self.settings.base_url, self.adapter.path
        if self.settings.provider in ("aws", "azure", "ollama"):
            base = str(self.client().base_url).rstrip("/")
        if self.adapter.name in ("anthropic", "ollama"):
            base = base.removesuffix("/v1")
        if (self.settings.provider, self.adapter.name) == ("aws", "anthropic"):
            path = f"/model/{self.settings.model}"
        return advice.without_secrets(base + path, self.settings)

    async def prepare(self) -> None:
        if self.settings.provider == "local":
            await self._start_built_in()
        is_unmet = self.settings.protocol == "ollama" and not self.has_answered
        if is_unmet and not await self._meet_ollama():
            self._use("chat")  # a gateway in front of Ollama, or none that runs
        self.is_prepared = True

    async def _start_built_in(self) -> None:
        from app.llm.local import serve

        given = self._configured
        served = await serve(given.model.partition(":")[2])
        if served.base_url == self.settings.base_url:
            return
        await self.close()
        address = {"base_url": served.base_url, "api_key": served.api_key, "model": served.model}
        compact = served.small if given.compact is None else given.compact
        self.settings = given.model_copy(update=address | {"compact": compact})
        self.window = min(given.context_window or served.context_window, served.context_window)
        if given.function_calling is None and not served.native_tools:
            self.quirks |= {"no_tools"}
        self._use("chat")

    async def _meet_ollama(self) -> bool:
        shown = await fetch(self.client("ollama"), "/api/show", {"model": self.settings.model})
        if not shown.keys() & {"model_info", "capabilities", "details"}:
            return False
        self.window = self.settings.context_window or window.ollama_window(shown)
        self.has_answered = True
        self.learn("use_ollama")
        if "vision" not in shown.get("capabilities", ["vision"]):
            self.learn("no_images")
        return True

    async def close(self) -> None:
        clients, self._clients, self.is_prepared = self._clients, {}, False
        if self._loop is asyncio.get_running_loop():
            for client in clients.values():
                await client.close()

    def size(self, request: Request) -> int:
        fixed = self.counter.count_text(request.system) + len(str(request.tools or "")) // 4
        return fixed + self.counter.count_message_tokens(request.messages)

    async def send(self, request: Request, completion: Completion) -> None:
        """One attempt, which fills in `completion` or raises `Fault` or `Adapted`."""
        if not (self.window or self._asked_window) and self.size(request) > LOOK_UP_PAST:
            await self._look_up_window()
        adapter, version = self.adapter, self._version
        request = self._with_settings(request)
        fields = adapter.accepted(adapter.fields(request))
        body, client = adapter.body(fields, request, completion), self.client()
        keep_alive = self.server != "llamacpp"  # it offers to, and then hangs up after a stream
        try:
            async with gate(self.settings):
                await complete(client, adapter, body, completion, request.timeout, keep_alive)
            self._check_whole_prompt_was_read(request, completion)
        except Fault as fault:
            if fault.kind == "unreachable":
                self.is_prepared = False  # which restarts the built-in model
            if fault.kind != "transient" and version != self._version:
                raise Adapted from None  # a concurrent request has learned something
            if await self._adapt(fault, request, fields):
                self._version += 1
                raise Adapted from None
            raise
        if completion.server == "ollama" and not self.has_answered:
            await self._switch_to_ollama()
        self.has_answered, self.server = True, completion.server or self.server
        self._took_tools = self._took_tools or bool(request.tools)

    def _with_settings(self, request: Request) -> Request:
        settings, temperature = self.settings, request.temperature
        timeout = LOCAL_TIMEOUT if settings.traits.is_local else request.timeout
        return replace(
            request,
            temperature=settings.temperature if temperature is None else temperature,
            timeout=settings.timeout or timeout,
            overrides=settings.extra_body | request.overrides,
            max_tokens=self._room_to_write(request),
            window=self.window,
        )

    async def _look_up_window(self) -> None:
        self._asked_window = True
        if self.settings.base_url == "https://api.openai.com/v1":
            self.counter.become_exact(self.settings.model)
        elif self.settings.provider not in ("aws", "azure"):
            listed = await window.listed_window(
                self.client(), self.adapter.name, self.settings.model
            )
            self.window = self.window or listed

    def _room_to_write(self, request: Request) -> int | None:
        """Many servers refuse a request whose input and `max_tokens` together exceed the window."""
        wanted = self._most_output or self.adapter.required_max_tokens
        if not (wanted and self.window) or wanted <= self.window // 8:
            return wanted
        return min(wanted, max(self.window - self.size(request) * 3 // 2, self.window // 8))

    def _check_whole_prompt_was_read(self, request: Request, completion: Completion) -> None:
        read = completion.input_tokens
        is_ollama = "ollama" in (completion.server, self.settings.provider)
        may_be_cut = window.fills_a_window(read) or (is_ollama and read > 1000)
        if may_be_cut and self.adapter.name == "chat" and (size := self.size(request)) > read * 1.6:
            raise Fault("truncated", f"The server read only {read} of about {size} tokens.")

    async def _adapt(self, fault: Fault, request: Request, fields: dict[str, Any]) -> bool:
        if fault.kind == "overflow":
            return self._learn_window(fault, request)
        if fault.kind == "truncated":
            return await self._switch_to_ollama()
        if request.max_tokens and (limit := output_limit(fault, request.max_tokens)):
            self._most_output = limit
            return self._say(f"asks for at most {limit} tokens", fault)
        sent = {*fields, *features(request, self.adapter)}
        if request.tools and not self._took_tools:
            sent.add("untried_tools")
        if "responses" in sent and not (self.has_answered or self.settings.api_type == "responses"):
            sent.add("guessed_responses")
        if self.adapter.required_max_tokens:
            sent.remove("max_tokens")
        if not (found := adaptation(fault, sent, self.quirks)):
            return False
        self.learn(found[0])
        return self._say(found[1], fault)

    def _learn_window(self, fault: Fault, request: Request) -> bool:
        """True if it was only the room for the reply that did not fit."""
        size = self.size(request)
        stated = fault.window
        if stated or not self.window:
            self.window = min(stated or size * 9 // 10, self.window or 2**63)
        smaller = self._room_to_write(request) or 0
        return bool(stated) and smaller < (request.max_tokens or 0) and size + smaller < self.window

    async def _switch_to_ollama(self) -> bool:
        """Ollama was set up as a plain chat completions server, where it cuts long requests."""
        is_free = self.adapter.name == "chat" and self.settings.api_type != "chat"
        if not (is_free and await self._meet_ollama()):
            return False
        emit(Notice(text=f"Using Ollama's own API, with a window of {self.window} tokens."))
        return True

    def _say(self, effect: str, fault: Fault) -> bool:
        refusal = f"{self.settings.model} refused a request ({excerpt(fault.text, 160)})."
        text = f"{refusal} From now on, this run {effect}."
        emit(Notice(text=advice.without_secrets(text, self.settings)))
        return True
