"""A run as one HTML file, which shows it with the web page's own code and loads nothing."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from stat import S_ISREG
from typing import Any
from urllib.parse import quote

from app import events
from app.config import Settings, default_settings
from app.recording.masking import Masker
from app.recording.objects import LEFT_OUT, Objects
from app.runs.catalog import get_run, journal_of
from app.runs.reading import read_run
from app.runs.timeline import Timeline

VIEW = Path(__file__).parents[1] / "web" / "static" / "view"
STYLES = ("base", "text", "run")
SCRIPTS = ("dom", "code", "markdown", "files", "calls", "plan", "transcript", "panel", "run")
MODULE_SYNTAX = re.compile(r"^(import .*;$|export )", re.MULTILINE)

MAX_FILE_BYTES = 5_000_000
MAX_TOTAL_BYTES = 25_000_000

# A replay is for sharing, so it holds nothing that its reader is not shown.
UNSHOWN_EVENTS = (events.Briefed, events.Compacted, events.UserMessage, events.SnapshotTaken)
UNSHOWN_FIELDS: dict[str, Any] = {
    **dict.fromkeys(["options", "approvals", "allow", "parent_workspace", "output"], True),
    "message": {"provider_data"},
    "plan": {"request", "inputs", "messages", "earlier"},
}

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; \
style-src '{style_hash}'; script-src '{script_hash}'; base-uri 'none'; form-action 'none'; \
require-trusted-types-for 'script'; trusted-types 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>openmanus replay</title>
<style>{style}</style>
<body>
<noscript>This replay needs JavaScript.</noscript>
<script type="application/json" id="run">{run}</script>
<script type="module">{script}</script>
"""


def replay(run_id: str, settings: Settings | None = None) -> str:
    """The text of the file."""
    settings = settings or default_settings()
    masker = Masker(settings.secrets())  # again, for a key that was configured after the run
    summary, recorded = get_run(run_id, settings.home), read_run(run_id, settings.home)
    starts = [event for event in recorded if isinstance(event, events.RunStarted)]
    folders = {start.workspace for start in starts} | {
        event.parent_workspace for event in recorded if isinstance(event, events.Forked)
    }
    # A folder's path often has the user's name in it.
    in_urls = {quote(each.replace("\\", "/"), safe="/:") for each in folders}
    spellings = filter(None, folders | in_urls)
    private = re.compile("|".join(rf"{re.escape(each)}(?![\w-])" for each in spellings))

    def shareable(value: Any, key: str = "") -> Any:
        match value:
            case str() if key != "base64_image":
                return masker.text(private.sub("/workspace", value) if private.pattern else value)
            case dict():
                return {masker.text(name): shareable(inner, name) for name, inner in value.items()}
            case list():
                return [shareable(inner) for inner in value]
        return value

    timeline = Timeline(recorded, Objects(journal_of(run_id, settings.home).parent))
    run = {
        "task": shareable(starts[0].task if starts else None) or run_id,
        "status": summary.status,
        "events": [
            shareable(event.model_dump(mode="json", exclude=UNSHOWN_FIELDS))
            for event in recorded
            if not isinstance(event, UNSHOWN_EVENTS)
        ],
        "files": _written_files(timeline, masker, settings.secrets()),
    }
    style = "".join(_source(f"{name}.css") for name in STYLES)
    script = MODULE_SYNTAX.sub("", "".join(_source(f"{name}.js") for name in (*SCRIPTS, "replay")))
    return PAGE.format(
        run=json.dumps(run, ensure_ascii=False).replace("<", "\\u003c"),
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
    )


def _written_files(timeline: Timeline, masker: Masker, secrets: list[str]) -> list[dict[str, Any]]:
    """What the run wrote, as it left it. The user's other files are not the run's to share."""
    by_run = [index for index, moment in enumerate(timeline.moments) if moment.author == "run"]
    if not by_run:
        return []
    files, room = timeline.files(by_run[-1]), MAX_TOTAL_BYTES
    written = timeline.changed_since(0)[0] & files.keys()
    listed = []
    for path in sorted(written, key=lambda path: (path.count("/"), path)):
        entry = files[path]
        if entry != LEFT_OUT and not S_ISREG(entry.mode):
            continue
        content = b"" if entry == LEFT_OUT else timeline.objects.content(entry.blob)
        file: dict[str, Any] = {"path": masker.text(path), "size": len(content)}
        if entry == LEFT_OUT:
            file |= {"size": None, "left_out": "This was left out of the run's snapshots."}
        elif len(content) > min(MAX_FILE_BYTES, room):
            file["left_out"] = "This file is too big for the replay."
        elif any(part.startswith(".") for part in path.split("/")):
            file["left_out"] = "Hidden files are left out of a replay."
        elif (masked := _masked(content, masker, secrets)) is None:
            file["left_out"] = "This file holds a key or a token, so it is left out."
        else:
            file["content"], room = b64encode(masked).decode(), room - len(content)
        listed.append(file)
    return listed


def _masked(content: bytes, masker: Masker, secrets: list[str]) -> bytes | None:
    """None for a file that has a secret in it and is not text, as a mask would break it."""
    with suppress(UnicodeDecodeError):
        content = masker.text(content.decode()).encode()
    spellings = (secret.encode(codec) for secret in secrets for codec in ("utf-8", "utf-16-le"))
    return None if any(spelling in content for spelling in spellings) else content


def _source(name: str) -> str:
    return (VIEW / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
