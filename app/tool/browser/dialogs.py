"""A page's confirm or prompt, shown as controls. Only the model's click answers it."""

from contextlib import suppress

from playwright.async_api import Dialog, Error

from app.exceptions import ToolError
from app.text import one_line
from app.tool.browser.numbering import Numbering
from app.tool.browser.step import Step

MAX_MESSAGE = 500


class Question:
    def __init__(self, dialog: Dialog, numbering: Numbering) -> None:
        self.dialog, self._typed = dialog, dialog.default_value
        self._field = numbering.take() if dialog.type == "prompt" else None
        self._ok, self._cancel = numbering.take(), numbering.take()
        self.is_open = True

    @property
    def lines(self) -> list[str]:
        leaving = self.dialog.type == "beforeunload"
        message = "Leave this page? Changes may be lost." if leaving else self.dialog.message
        typed = one_line(self._typed, MAX_MESSAGE)
        return [
            f"A dialog blocks the page until you answer it: {one_line(message, MAX_MESSAGE)}",
            *([f'[{self._field}] textbox value="{typed}"'] if self._field else []),
            f'[{self._ok}] button "OK"',
            f'[{self._cancel}] button "Cancel"',
        ]

    async def answer(self, step: Step) -> str:
        if step.action == "input_text" and self._field and step.index == self._field:
            self._typed = step.need("text")
            return "Typed. Click OK to send it."
        if step.action != "click_element" or step.index not in (self._ok, self._cancel):
            raise ToolError("Nothing was done: answer the dialog first, with click_element.")
        self.is_open, accepted = False, step.index == self._ok
        with suppress(Error):  # in a visible window the user may have answered already
            await (self.dialog.accept(self._typed) if accepted else self.dialog.dismiss())
        return f"Answered the dialog with {'OK' if accepted else 'Cancel'}."
