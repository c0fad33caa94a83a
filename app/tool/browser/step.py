"""One call of the browser tool."""

from dataclasses import dataclass
from typing import Any, Literal

from app.exceptions import ToolError

Action = Literal[
    "go_to_url",
    "click_element",
    "input_text",
    "send_keys",
    "scroll_down",
    "scroll_up",
    "scroll_to_text",
    "find",
    "extract_content",
    "get_dropdown_options",
    "select_dropdown_option",
    "hover",
    "drag",
    "upload",
    "screenshot",
    "go_back",
    "refresh",
    "wait",
    "web_search",
    "open_tab",
    "switch_tab",
    "close_tab",
]

LOOKING = (
    "scroll_down",
    "scroll_up",
    "scroll_to_text",
    "find",
    "extract_content",
    "get_dropdown_options",
    "wait",
    "switch_tab",
)
"""Actions that send nothing to a site and write no file."""


@dataclass(frozen=True)
class Step:
    action: Action
    url: str | None = None
    index: int | None = None
    text: str | None = None
    keys: str | None = None
    scroll_amount: int | None = None
    tab_id: int | None = None
    query: str | None = None
    goal: str | None = None
    page: int | None = None
    seconds: float | None = None
    path: str | None = None
    to_index: int | None = None
    x: float | None = None
    y: float | None = None

    @property
    def is_blind(self) -> bool:
        """Whether it changes whichever tab is current, and names nothing that could be stale."""
        if self.action in ("send_keys", "click_element"):
            return self.index is None
        if self.action == "close_tab":
            return self.tab_id is None
        return self.action in ("go_back", "refresh")

    def need(self, argument: str) -> Any:
        if (value := getattr(self, argument)) is None:
            raise ToolError(f"{self.action} needs the argument {argument}.")
        return value
