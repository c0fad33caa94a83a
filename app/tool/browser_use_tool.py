"""The browser as one tool. Playwright is imported when it is first used."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from app.tool.base import BaseTool, ToolResult, as_text
from app.tool.browser.step import LOOKING, Action, Step

if TYPE_CHECKING:
    from app.tool.browser.session import Session

DESCRIPTION = (
    "Use a web browser. Each action returns the screen, with an [index] before each control."
    " Arguments by action: go_to_url, open_tab: url (or workspace file). click_element, hover:"
    " index, or x, y. input_text (replaces), select_dropdown_option: index, text."
    " get_dropdown_options: index. send_keys: keys. scroll_down, scroll_up: optional"
    " scroll_amount, index. find (in the whole page), scroll_to_text: text. extract_content"
    " (whole page or PDF as Markdown): optional goal, page. drag: index, then to_index or offset"
    " x, y. upload: index, path. switch_tab: tab_id. web_search: query. wait: seconds."
)


class BrowserUseTool(BaseTool):
    name: str = "browser_use"
    description: str = DESCRIPTION

    async def execute(
        self,
        action: Action,
        url: str | None = None,
        index: int | None = None,
        text: str | None = None,
        keys: Annotated[str | None, Field(description="Like Enter or Control+a")] = None,
        scroll_amount: Annotated[int | None, Field(description="Pixels")] = None,
        tab_id: int | None = None,
        query: str | None = None,
        goal: str | None = None,
        page: int | None = None,
        seconds: float | None = None,
        path: str | None = None,
        to_index: int | None = None,
        x: float | None = None,
        y: float | None = None,
    ) -> ToolResult:
        step = Step(**{name: value for name, value in locals().items() if name != "self"})
        if action == "web_search":
            return await self._search(step.need("query"))
        return await self._session().perform(step)

    async def _search(self, query: str) -> ToolResult:
        """List the results and open the first."""
        from app.exceptions import ToolError
        from app.tool.web_search import WebSearch

        with self.runtime.active():
            found = await WebSearch().execute(query=query)
        if found.error or not found.results:
            return found
        try:
            opened = await self._session().perform(Step("go_to_url", url=found.results[0].url))
        except ToolError as error:
            return ToolResult(output=f"{found}\n\nThe first result did not open. {error.message}")
        return opened.replace(output=f"{found}\n\nOpened the first result.\n{opened.output}")

    async def get_current_state(self) -> ToolResult:
        """The screen as JSON, with its picture."""
        state, picture = await self._session().snapshot()
        return ToolResult(output=as_text(state), base64_image=picture)

    def only_reads(self, arguments: dict[str, Any]) -> bool:
        return arguments.get("action") in LOOKING

    async def preview(self, arguments: dict[str, Any]) -> str:
        """An index means nothing to the user, so name the control and its page."""
        given = {name: value for name, value in arguments.items() if value is not None}
        indexes = [given[name] for name in ("index", "to_index") if name in given]
        controls = [self._session().numbering.describe(index) for index in indexes]
        return "\n".join([await super().preview(given), *controls])

    def _session(self) -> "Session":
        from app.tool.browser.session import session_of

        return session_of(self.runtime)
