"""Finds the GGUF file of a model on the Hugging Face hub, and downloads it once."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from httpx2 import HTTPError
from huggingface_hub import hf_hub_download, list_repo_files
from huggingface_hub.utils.tqdm import tqdm

from app.exceptions import ConfigError

DEFAULTS = ("unsloth/Qwen3.5-4B-GGUF:Q4_K_M", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
PREFERRED_QUANTIZATIONS = ("Q4_K_M", "Q8_0", "")
SHARD_NUMBER = re.compile(r"-\d{5}(?=-of-\d{5}\.gguf$)")
LARGE_FILE_BYTES = 10_000_000

Report = Callable[..., None]


def find_model(ref: str, cache: Path, report: Report) -> tuple[str, Path]:
    """The name and file of `owner/name[:variant]`, or for "" of the first default to be had."""
    choices = [HubModel(each, cache, report) for each in ([ref] if ref else DEFAULTS)]
    for choice in choices:
        if path := choice.cached():
            return choice.repo, path
    problems = []
    for choice in choices:
        try:
            return choice.repo, choice.fetch()
        except (HTTPError, OSError) as error:
            problems.append(f"Cannot download {choice.repo}: {str(error).strip().splitlines()[0]}")
            if choice is not choices[-1]:
                report(notice=f"{choice.repo} is not available, so the next model is tried.")
    advice = "Check the name and the network, or set HF_ENDPOINT to a mirror, or give a GGUF file."
    raise ConfigError("\n".join([*problems, advice]))


class HubModel:
    def __init__(self, ref: str, cache: Path, report: Report) -> None:
        self.repo, _, self.variant = ref.partition(":")
        self.folder, self.report = cache / ref.replace("/", "--").replace(":", "--"), report

    def cached(self) -> Path | None:
        names = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*.gguf"))
        shards = self._choose(names)
        # The first shard is downloaded last, so it tells that all are here.
        is_whole = shards and (not SHARD_NUMBER.search(shards[0]) or "-00001-of-" in shards[0])
        return self.folder / shards[0] if is_whole else None

    def fetch(self) -> Path:
        files = list_repo_files(self.repo)
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            if path := self.cached():  # another process was quicker
                return path
            if shards := self._choose(files):
                return [self._download(name, local_dir=self.folder) for name in shards[::-1]][-1]
            return self._convert(files)

    def _choose(self, files: Iterable[str]) -> list[str]:
        """The shards of the wanted variant, in order. Most models have just one."""
        models = sorted(name for name in files if name.endswith(".gguf") and "mmproj" not in name)
        for variant in [self.variant] if self.variant else PREFERRED_QUANTIZATIONS:
            if matches := [name for name in models if variant.lower() in name.lower()]:
                shortest = SHARD_NUMBER.sub("", min(matches, key=len))
                return [name for name in matches if SHARD_NUMBER.sub("", name) == shortest]
        return []

    def _convert(self, files: list[str]) -> Path:
        from app.llm.local.convert import DESCRIPTIONS, TEMPLATE, WEIGHTS, can_convert, convert

        if self.variant:
            found = ", ".join(name for name in files if name.endswith(".gguf")) or "none"
            raise ConfigError(f"{self.repo} has no {self.variant} GGUF file. It has: {found}.")
        weights = fnmatch.filter(files, WEIGHTS)
        wanted = [*DESCRIPTIONS, TEMPLATE] if weights and set(DESCRIPTIONS) <= set(files) else []
        descriptions = [self._download(name) for name in wanted if name in files]
        if not descriptions or not can_convert(descriptions[0].parent):
            raise ConfigError(
                f"{self.repo} has no GGUF file, and only SmolLM models are converted. "
                "Name a GGUF build of it: its id usually ends in -GGUF."
            )
        (source,) = {self._download(name).parent for name in weights}
        self.report(notice=f"Converting {self.repo} for llama.cpp. This happens once.")
        unfinished = self.folder / "unfinished"
        convert(source, unfinished)
        return unfinished.replace(self.folder / "Q8_0.gguf")

    def _download(self, name: str, local_dir: Path | None = None) -> Path:
        progress = partial(self.report, name=self.repo)

        class Bar(tqdm):
            """Reports each whole percent, and draws nothing."""

            def __init__(self, *, total: int | None = None, initial: int = 0, **_: Any) -> None:
                super().__init__(disable=True)  # type: ignore[no-untyped-call]
                self.size, self.done, self.percent = total or 0, initial, -1

            def update(self, n: float | None = 1) -> None:
                self.done += int(n or 0)
                if self.size > LARGE_FILE_BYTES and self.done * 100 // self.size > self.percent:
                    self.percent = self.done * 100 // self.size
                    progress(done=self.done, total=self.size)

        return Path(hf_hub_download(self.repo, name, local_dir=local_dir, tqdm_class=Bar))
