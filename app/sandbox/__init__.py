"""One interface for running code and touching files, with several back ends."""

from app.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {
        "BaseSandboxClient": "client",
        "DockerSandbox": "core.sandbox",
        "LocalSandboxClient": "client",
        "SandboxError": "core.exceptions",
        "SandboxManager": "core.manager",
        "SandboxResourceError": "core.exceptions",
        "SandboxTimeoutError": "core.exceptions",
        "create_sandbox_client": "client",
    },
)
