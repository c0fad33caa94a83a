"""One agent's tabs, and what their pages do unasked: pop-ups, dialogs, downloads and crashes."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from playwright.async_api import Dialog, Download, Error, Page

from app.exceptions import ToolError
from app.runtime import Runtime
from app.text import one_line
from app.tool.browser.chromium import Chromium
from app.tool.browser.dialogs import MAX_MESSAGE, Question
from app.tool.browser.downloads import save_download
from app.tool.browser.launch import reason
from app.tool.browser.numbering import Numbering
from app.tool.browser.tab import Tab

MAX_TABS = 20
MAX_NOTES = 20
FILE_CHOOSER = "A file chooser opened. Give it a file with upload, on the control that opened it."


class Tabs:
    def __init__(self, runtime: Runtime, chromium: Chromium, numbering: Numbering) -> None:
        self._workspace, self._timeout = runtime.workspace, runtime.settings.browser_config.timeout
        self._chromium, self._numbering = chromium, numbering
        self._ids = count()
        self.by_id: dict[int, Tab] = {}
        """In the order of their last use, so the current tab is the last."""
        self.notes: list[str] = []
        self.questions: list[Question] = []
        self.asked = asyncio.Event()
        self.pdf: Path | None = None
        """The PDF that the last action brought, which is read in place of the page."""
        self.arriving: set[asyncio.Task[None]] = set()

    @property
    def current_id(self) -> int:
        if not self.by_id:
            raise ToolError("No page is open. Start with go_to_url.")
        return next(reversed(self.by_id))

    @property
    def current(self) -> Tab:
        return self.by_id[self.current_id]

    @property
    def question(self) -> Question | None:
        self.questions = [question for question in self.questions if question.is_open]
        return self.questions[0] if self.questions else None

    def switch_to(self, tab_id: int) -> None:
        if tab_id not in self.by_id:
            raise ToolError(f"There is no tab {tab_id}.")
        self.by_id[tab_id] = self.by_id.pop(tab_id)

    def switch_to_page(self, page: Page | None) -> None:
        for tab_id, tab in list(self.by_id.items()):
            if tab.page is page:
                self.switch_to(tab_id)

    async def open(self) -> Tab:
        if len(self.by_id) >= MAX_TABS:
            raise ToolError(f"{MAX_TABS} tabs are open, which is the limit. Close one first.")
        page = await self._chromium.new_page()
        self._listen(page)
        self.by_id[next(self._ids)] = await Tab.adopt(page, self._timeout)
        return self.current

    async def close(self, tab_id: int) -> None:
        tab = self.by_id.pop(tab_id)
        self.notes += tab.notes
        self.questions = [asked for asked in self.questions if asked.dialog.page is not tab.page]
        await tab.close()

    async def drop_lost(self) -> None:
        for tab_id, tab in list(self.by_id.items()):
            if not tab.is_gone:
                continue
            if self._chromium.has_lost(tab.page):
                self.notes.append(
                    "The browser was closed or crashed, and its tabs and their state are lost."
                    " It starts again with the next page."
                )
            elif tab.crashed:
                self.notes.append(f"Tab {tab_id} crashed, and its state is lost.")
            else:
                self.notes.append(f"Tab {tab_id} has closed.")
            await self.close(tab_id)

    def take_notes(self) -> list[str]:
        for tab in self.by_id.values():
            self.notes += tab.notes
            tab.notes.clear()
        notes, self.notes = list(dict.fromkeys(self.notes)), []
        more = [f"And {len(notes) - MAX_NOTES} more events."] if len(notes) > MAX_NOTES else []
        return notes[:MAX_NOTES] + more

    def _listen(self, page: Page) -> None:
        page.on("dialog", self._on_dialog)
        page.on("popup", self._on_popup)
        page.on("download", lambda download: self._expect(self._save(download)))
        page.on("filechooser", lambda _: self.notes.append(FILE_CHOOSER))

    def _expect(self, arrival: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(arrival)
        self.arriving.add(task)
        task.add_done_callback(self.arriving.discard)

    async def _on_dialog(self, dialog: Dialog) -> None:
        if dialog.type == "alert":
            self.notes.append(f"The page showed an alert: {one_line(dialog.message, MAX_MESSAGE)}")
            with suppress(Error):
                await dialog.accept()
        else:
            self.switch_to_page(dialog.page)
            self.questions.append(Question(dialog, self._numbering))
            self.asked.set()

    def _on_popup(self, page: Page) -> None:
        self._listen(page)
        self._expect(self._adopt(page))

    async def _adopt(self, page: Page) -> None:
        with suppress(Error):  # it may close itself at once
            tab = await Tab.adopt(page, self._timeout)
            if len(self.by_id) >= MAX_TABS:
                self.notes.append(f"A pop-up was closed, since {MAX_TABS} tabs are open.")
                await tab.close()
            else:
                self.by_id[tab_id := next(self._ids)] = tab
                self.notes.append(f"The page opened tab {tab_id}, which is now the current one.")

    async def _save(self, download: Download) -> None:
        try:
            path = await save_download(download, self._workspace)
        except (Error, OSError, ToolError) as error:
            cause = reason(error) if isinstance(error, Error) else error
            self.notes.append(f"The download of {download.suggested_filename} failed: {cause}")
            return
        name = path.relative_to(self._workspace.path).as_posix()
        self.notes.append(f"Downloaded {name} ({path.stat().st_size} bytes).")
        self._chromium.notify(f"Downloaded {path}")
        if path.suffix.lower() == ".pdf":
            self.pdf = path
            self.notes.append("extract_content and find read that PDF now; later, go_to_url does.")
