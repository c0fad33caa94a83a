"""What the actions of one agent work with, and what they leave for the state that follows."""

from playwright.async_api import ElementHandle, Frame

from app.exceptions import ToolError
from app.runtime import Runtime
from app.tool.browser.chromium import Chromium
from app.tool.browser.guard import allowed_url
from app.tool.browser.numbering import Numbering
from app.tool.browser.step import Step
from app.tool.browser.tab import Tab
from app.tool.browser.tabs import Tabs


class Desk:
    def __init__(self, runtime: Runtime, chromium: Chromium) -> None:
        self.workspace, self.settings = runtime.workspace, runtime.settings.browser_config
        self.numbering = Numbering()
        self.tabs = Tabs(runtime, chromium, self.numbering)
        self.passwords: set[str] = set()
        self.reading = ""
        """Text from the page that the action fetched. It stands in for the screen, or before it."""
        self.with_screen = True
        self.image: bytes | None = None
        self.part = 0
        """Which part is shown of a screen that is too full for one state."""
        self.has_more = False
        self.converted = ("", "")
        """The last HTML and its Markdown, so that turning a page converts nothing."""

    @property
    def tab(self) -> Tab:
        return self.tabs.current

    def begin(self, step: Step, keep_pdf: bool) -> None:
        self.reading, self.with_screen, self.image = "", True, None
        if step.action != "scroll_down":
            self.part = 0
        if not keep_pdf:
            self.tabs.pdf = None
        for tab in self.tabs.by_id.values():
            tab.begin()

    async def open_tab_for(self, step: Step) -> None:
        await allowed_url(step.need("url"), self.workspace)  # a refusal leaves no empty tab
        if not self.tabs.question:
            await self.tabs.open()

    async def element(self, index: int) -> tuple[Frame, ElementHandle]:
        page = self.tab.page
        frame, element = await self.numbering.element(index)
        if frame.page is not page:
            raise ToolError(f"[{index}] is in another tab. Nothing was done: use switch_tab first.")
        return frame, element

    def show_page(self, pages: list[str], number: int | None) -> str:
        """Put one of `pages` in the place of the screen, and say how to get the others."""
        number = number or 1
        if not 1 <= number <= len(pages):
            raise ToolError(f"There is no page {number}: the last is {len(pages)}.")
        self.reading, self.with_screen = pages[number - 1] or "(There is no text.)", False
        if len(pages) == 1:
            return ""
        more = f" For more, repeat with page={number + 1}." if number < len(pages) else ""
        return f"Page {number} of {len(pages)}.{more}"
