"""Indexes. Each is given out once in a session, so an old one can never name a new control."""

from dataclasses import dataclass

from playwright.async_api import ElementHandle, Frame

from app.exceptions import ToolError
from app.tool.browser.scripting import call_for_element

MAX_JUMP = 100_000


@dataclass
class Binding:
    frame: Frame
    line: str


class Numbering:
    def __init__(self) -> None:
        self.next = 1
        self._bindings: dict[int, Binding] = {}

    def take(self) -> int:
        self.next += 1
        return self.next - 1

    def bind(self, index: int, frame: Frame, line: str) -> None:
        """Record an index that a frame's script gave out. It cannot claim another frame's."""
        if not 0 < index < self.next + MAX_JUMP:
            raise ToolError("This page interferes with the numbering of its controls.")
        binding = self._bindings.setdefault(index, Binding(frame, line))
        if binding.frame is frame:
            binding.line = line
        self.next = max(self.next, index + 1)

    def describe(self, index: int) -> str:
        binding = self._bindings.get(index)
        if binding is None:
            return f"[{index}] is not a control of a page"
        return f"{binding.line} on {binding.frame.url.partition('?')[0]}"

    def frame_of(self, index: int) -> Frame:
        if index not in self._bindings:
            raise ToolError(f"There is no [{index}]. Use an index from the screen below.")
        return self._bindings[index].frame

    async def element(self, index: int) -> tuple[Frame, ElementHandle]:
        frame = self.frame_of(index)
        gone = frame.is_detached() or frame.page.is_closed()
        if gone or not (element := await call_for_element(frame, "locate", index)):
            raise ToolError(
                f"[{index}] is stale: that control has gone or changed since you saw it."
                " Nothing was done. Use an index from the screen below."
            )
        return frame, element
