"""Thinking is asking the model; acting is running the tools that it calls."""

from typing import Any

from pydantic import Field, PrivateAttr, SkipValidation, field_validator

from app.agent import turn
from app.agent.answers import AnswerCheck, last_words
from app.agent.approvals import refusal
from app.agent.base import FILLED_IN
from app.agent.context import Context
from app.agent.react import ReActAgent
from app.events import ToolStarted
from app.prompts import prompt
from app.schema import TOOL_CHOICE_TYPE, AgentState, Message, ToolCall
from app.tool.base import Conclusion, ToolFailure, ToolResult
from app.tool.create_chat_completion import CreateChatCompletion
from app.tool.terminate import Terminate
from app.tool.tool_collection import ToolCollection


class ToolCallAgent(ReActAgent):
    name: str = "toolcall"
    system_prompt: str | None = prompt("toolcall")
    max_steps: int = 100
    max_observe: int | None = 16_000
    """The most characters of one result that the model sees. The whole goes to a file."""

    available_tools: ToolCollection = Field(default_factory=lambda: ToolCollection(Terminate()))
    tool_choices: TOOL_CHOICE_TYPE = "auto"
    special_tool_names: list[str] = Field(default_factory=lambda: ["terminate"])
    """Calling one of these ends the run."""
    output_type: Any = None
    """The type that the answer must have. The object is `result.output`."""

    tool_calls: list[ToolCall] = Field(default_factory=list)
    context: SkipValidation[Context] = FILLED_IN
    _answers: AnswerCheck = PrivateAttr()
    _results: dict[str, ToolResult] = PrivateAttr(default_factory=dict)

    @field_validator("available_tools", mode="before")
    @classmethod
    def _collect(cls, tools: Any) -> ToolCollection:
        return tools if isinstance(tools, ToolCollection) else ToolCollection(*tools)

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        # A copy: the collection may be a class default, or come from `fresh`.
        self.available_tools = ToolCollection(*self.available_tools)
        self.context = Context(self.llm, self.runtime)
        if self.output_type:
            self.available_tools.remove_tools("create_chat_completion")
            self.available_tools.add_tool(CreateChatCompletion(self.output_type))
        self._answers = AnswerCheck(self.runtime.workspace, self.output_type, can_ask=False)

    async def prepare(self) -> None:
        await super().prepare()
        self.context.llm, self.context.runtime = self.llm, self.runtime
        can_ask = bool(self.available_tools.get_tool("ask_human"))
        self._answers = AnswerCheck(self.runtime.workspace, self.output_type, can_ask)

    async def think(self) -> bool:
        self.tool_calls = self.memory.open_calls()
        if self.tool_calls:  # left by a run that stopped, for an approval or in a crash
            return True
        if self.next_step_prompt:
            self.memory.add_message(Message.note(self.next_step_prompt))

        self.context.brief(self.system_prompt, self.available_tools, self.memory)
        reply = await self.context.ask(self.memory, self.tool_choices)
        self.memory.add_message(reply.message)

        if reply.problem:
            if reply.tool_calls:
                self._progress.saw_reply(reply.problem)
            self.memory.close_open_calls(f"Not run. {reply.problem}")
            self.tell(reply.problem)
        elif reply.tool_calls:
            self.tool_calls = reply.tool_calls
        else:
            await self._take_plain_reply((reply.content or "").strip())
        return bool(self.tool_calls)

    async def act(self) -> str:
        self.runtime.history.record(self.messages)  # a call is on disk before it runs
        first_result = len(self.messages)
        with turn.answering_every_call(self.memory, self.available_tools):
            for batch in turn.batches(self.tool_calls, self.available_tools):
                async with turn.side_by_side(map(self.execute_tool, batch)) as running:
                    for call, text in zip(batch, running, strict=True):
                        self._observe(call, await text)
                if self.state != AgentState.RUNNING:
                    break
        return "\n\n".join(message.content or "" for message in self.messages[first_result:])

    async def execute_tool(self, command: ToolCall) -> str:
        """Run one call, and return what the model reads."""
        name, arguments = command.function.name, command.function.parsed_arguments()
        if arguments is None:
            result: ToolResult = ToolFailure(error="The arguments are not a JSON object.")
        elif reason := await refusal(self.runtime, self.available_tools.get_tool(name), command):
            result = ToolFailure(error=reason)
        else:
            self.runtime.emit(ToolStarted(call_id=command.id, name=name, arguments=arguments))
            result = await self.available_tools.execute(name=name, tool_input=arguments)
        self._results[command.id] = result
        if not result.error:
            await self._handle_special_tool(name=name, result=result)
        text = self.runtime.scrub(str(result)) or "(no output)"
        return self.context.clip(text, self.max_observe)

    def _observe(self, call: ToolCall, text: str) -> None:
        result = self._results.pop(call.id, None) or ToolResult()
        message = Message.tool_message(text, call.function.name, call.id, result.base64_image)
        message.is_error = bool(result.error)
        self.memory.add_message(message)
        self._progress.saw_call(call, message, turn.only_reads(call, self.available_tools))

    # A run ends in one of two ways: with a plain reply, or through a special tool.

    async def _take_plain_reply(self, text: str) -> None:
        if not text:
            self.tell(prompt("empty_reply"))
        elif self.tool_choices == "required":
            self.tell(prompt("tool_required"))
        elif self._answers.insists_on_asking(text):
            self.runtime.steer(await self.runtime.ask(text))
        else:
            self._conclude(Conclusion(answer=text, stated=False))

    async def _handle_special_tool(self, name: str, result: Any, **kwargs: Any) -> None:
        has_answer = isinstance(result, Conclusion)
        is_special = has_answer or self._is_special_tool(name)
        if is_special and self._should_finish_execution(name=name, result=result, **kwargs):
            self._conclude(result if has_answer else Conclusion(answer=str(result)))

    def _is_special_tool(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.special_tool_names)

    @staticmethod
    def _should_finish_execution(**kwargs: Any) -> bool:
        return True

    def _conclude(self, ending: Conclusion) -> None:
        """End the run, unless the model has something to put right, or the user has spoken."""
        if objection := self._answers.objection(ending, self.messages):
            self.tell(objection)
        elif all(message.is_note for message in self.runtime.inbox):
            self.result.output, self.result.outcome_stated = ending.value, ending.stated
            self.result.missing_files = self._answers.missing_files(ending)
            self.finish(ending.answer or last_words(self.messages, ending), ending.status)

    async def cleanup(self) -> None:
        if not self.runtime.parent:  # a sub-agent shares its tools with others that still run
            for tool in self.available_tools:
                await tool.cleanup()
