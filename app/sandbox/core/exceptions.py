from app.exceptions import RunStopped, ToolError


class SandboxError(ToolError):
    """One operation failed. The sandbox can still be used."""


class SandboxFileError(SandboxError):
    """The worker is alive, and could not do this."""


class SandboxFileNotFound(SandboxFileError, FileNotFoundError):
    pass


class SandboxIsAFolder(SandboxFileError, IsADirectoryError):
    pass


class SandboxTimeoutError(SandboxError, TimeoutError):
    pass


class SandboxResourceError(SandboxError):
    """The memory limit was hit."""


class SandboxUnavailable(SandboxError, RunStopped):
    """The sandbox cannot start. That ends the run: nothing falls back to the host."""
