"""Every way in which a request can fail, sorted in one place."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from app.llm.arguments import whole_characters

Kind = Literal[
    "transient",
    "unreachable",
    "overflow",
    "truncated",
    "moderation",
    "key",
    "quota",
    "model",
    "address",
    "refused",
]

# The first row that matches the error's text wins, and the status decides only if none does.
WORDINGS: list[tuple[Kind, str]] = [
    (
        "quota",
        r"insufficient[_ ](quota|balance|credits|funds)|credit.balance|spend.limit|arrearage"
        r"|usage.limit.exceeded|exceeded_current_quota|billing.hard.limit|PerDay|余额不足|欠费",
    ),
    ("overflow", r"request too large for .* tokens per min"),
    ("transient", r"rate.?limit|throttl|overloaded|slow.down|too many requests|RESOURCE_EXHAUSTED"),
    ("transient", r"tool_use_failed|pars(e|ing) tool call"),  # the next sample may be well formed
    ("quota", r"exceeded your current quota|quota.{0,12}(exhausted|used up)|out of credit"),
    (
        "overflow",
        r"context.(length|window|size|limit)|(prompt|input) is too long|range of input length"
        r"|maximum number of tokens allowed|model token limit|prompt exceeds max|max_model_len"
        r"|maximum (prompt|model) length|input token count.*exceeds|request_too_large",
    ),
    ("truncated", r"no user (query|message|turn)"),
    (
        "moderation",
        r"content.(filter|policy|management|moderation)|content exists risk"
        r"|data.?inspection|inappropriate content|moderation|flagged|high risk"
        r"|(prohibited|sensitive).content|敏感",
    ),
    ("key", r"(invalid|incorrect|missing|valid).{0,12}api.?key|api.?key (is )?(not valid|invalid)"),
    (
        "model",
        r"model.not.(found|exist)|(unknown|invalid|no such|not a valid) model|DeploymentNotFound"
        r"|model\W+\S+\W+(is |was )?(not found|does not exist)|^model: "
        r"|model identifier is invalid",
    ),
]
STATUSES: dict[int, Kind] = {
    **dict.fromkeys((408, 409, 425, 429, 499), "transient"),
    **dict.fromkeys((301, 302, 303, 307, 308, 404, 405, 501), "address"),
    401: "key",
    403: "key",
    402: "quota",
    413: "overflow",
}
SERVER_TROUBLE = re.compile(
    r"server.?error|internal|api_error|upstream|unavailable|time.?out|timed out|try again|retry"
    r"|provider returned|busy|capacity|disconnect",
    re.IGNORECASE,
)
WINDOW = re.compile(
    r"(?:n_ctx|maximum (?:context|prompt|model) length|context (?:length|window|size)|max_model_len"
    r"|tokens allowed|token limit|limit of|should be \[1,|(?:\d|tokens) >|per min \(TPM\): limit)"
    r"[^\d.]{0,16}(\d[\d,]{2,}\d)",
    re.IGNORECASE,
)


class Fault(Exception):
    def __init__(
        self, kind: Kind, text: str, status: int = 0, detail: str = "", wait: float | None = None
    ) -> None:
        super().__init__(text)
        self.kind, self.text, self.status = kind, text, status
        self.detail = detail or text
        """All that the server said, codes and parameter names included."""
        self.wait = wait
        """The seconds that the server asked us to wait."""

    @property
    def window(self) -> int | None:
        found = WINDOW.search(self.text) or WINDOW.search(self.detail)
        return int(found[1].replace(",", "")) if found else None

    def __str__(self) -> str:
        text = excerpt(self.text)
        return f"HTTP {self.status}: {text}" if self.status else text


def excerpt(text: str, length: int = 400) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text[:length]).strip()


def classify(
    status: int, body: Any, headers: Mapping[str, str] | None = None, otherwise: Kind = "transient"
) -> Fault:
    """`body` is text or JSON. `otherwise` is for an error inside a 200 that gives no clue."""
    with suppress(ValueError, RecursionError):
        body = json.loads(body if isinstance(body, str) else json.dumps(body), object_hook=_no_echo)
    error = body[0] if isinstance(body, list) and body else body
    error = (error.get("error") or error) if isinstance(error, dict) else error
    fields = error if isinstance(error, dict) else {"message": error}
    text = str(fields.get("message") or fields.get("detail") or error or "No reason given.")[:4000]
    codes = {key: value for key, value in fields.items() if key != "message"}
    detail = f"{text} {json.dumps(codes, ensure_ascii=False)[:4000]}"

    code = str(fields.get("code"))
    meant = int(code) if status == 200 and re.fullmatch(r"[45]\d\d", code) else status
    kind = STATUSES.get(meant, "transient" if meant >= 500 else "refused")
    if meant == 200 and "invalid_" not in detail:
        kind = "transient" if SERVER_TROUBLE.search(detail) else otherwise
    if not text.startswith("<"):  # a web page may say anything
        kind = next((k for k, wording in WORDINGS if re.search(wording, detail, re.I)), kind)
    if meant == 429 and kind not in ("quota", "overflow"):
        kind = "transient"
    if location := (headers or {}).get("location"):
        text = f"Moved to {location}"
    return Fault(kind, whole_characters(text), status, detail, _wait(headers or {}, detail))


def _no_echo(fields: dict[str, Any]) -> dict[str, Any]:
    """Some errors quote the request or the reply, whose words say nothing about the fault."""
    return {k: v for k, v in fields.items() if k not in ("input", "output", "failed_generation")}


def _wait(headers: Mapping[str, str], detail: str) -> float | None:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / unit
    with suppress(ValueError, OverflowError):
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    said = re.search(r"(?:retryDelay\W+|(?:try again|retry) in )(\d+(?:\.\d+)?)s", detail)
    return float(said[1]) if said else None
