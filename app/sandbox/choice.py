from pathlib import Path

from app.config import Settings
from app.sandbox.base import Sandbox


def choose_sandbox(settings: Settings, workspace: Path) -> Sandbox:
    return Sandbox(workspace)
