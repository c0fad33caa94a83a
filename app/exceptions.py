"""The errors that the framework raises. Each message is written for the person who reads it."""

from typing import Literal

StopStatus = Literal["failed", "needs_input", "limit", "stuck"]


class OpenManusError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class ConfigError(OpenManusError):
    """Wrong flags, settings or input: no run starts."""


class MissingExtra(ConfigError):
    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" in the checkout.'
        )


class ToolError(OpenManusError):
    """A tool could not do what was asked. The model reads the message and goes on."""


class RunStopped(OpenManusError):
    """Ends the run with `status`, even when it is raised inside a tool."""

    status: StopStatus = "failed"


class NeedsInput(RunStopped):
    status = "needs_input"


class ApprovalPending(NeedsInput):
    """The call stays open, so that it runs once the run is resumed and approved."""


class LimitReached(RunStopped):
    status = "limit"


class TokenLimitExceeded(LimitReached):
    pass


class Stuck(RunStopped):
    status = "stuck"


class ModelError(RunStopped):
    """The provider refused for good, or retries ran out."""


class ContextOverflow(ModelError):
    """The request does not fit the model's window. A shorter history may."""


class ContentRefused(ModelError):
    """The provider's moderation refused something in the request."""
