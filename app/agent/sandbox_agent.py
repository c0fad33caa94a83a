"""Manus in a container: Daytona's if the settings choose that, and else Docker's."""

from typing import Any

from app.agent.manus import Manus
from app.exceptions import ConfigError
from app.sandbox.choice import choose_sandbox
from app.sandbox.container import Container


class SandboxManus(Manus):
    name: str = "SandboxManus"
    description: str | None = "Any task, with code, shell and files in a container."

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        runtime = self.runtime
        if isinstance(runtime.sandbox, Container):
            return
        if runtime.parent or runtime.sandbox.connection:
            raise ConfigError(
                f"{self.name} needs a container, but this run's sandbox is "
                f"{runtime.sandbox.name}. Start the run with --sandbox docker."
            )
        docker = runtime.settings.sandbox.model_copy(update={"backend": "docker"})
        runtime.settings = runtime.settings.model_copy(update={"sandbox": docker})
        runtime.sandbox = choose_sandbox(runtime.settings, runtime.workspace.path)
