"""Brings downloads into the workspace."""

import asyncio
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.async_api import Download

from app.workspace import Workspace

FOLDER = "downloads"
"""Not the workspace's top, where a site could plant a file that tools pick up by its name."""


async def save_download(download: Download, workspace: Workspace) -> Path:
    with TemporaryDirectory() as folder:
        received = Path(folder, "download")
        await download.save_as(received)  # unlike `path`, this works with a remote browser
        await download.delete()
        return await asyncio.to_thread(_copy_in, received, download.suggested_filename, workspace)


def _copy_in(received: Path, suggested: str, workspace: Workspace) -> Path:
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", suggested).strip(". ") or "download"
    shortened = name.encode(errors="replace")[-200:].decode(errors="ignore")
    path, target = workspace.create(f"{FOLDER}/{shortened}")
    with target, received.open("rb") as source:
        shutil.copyfileobj(source, target)
    return path
