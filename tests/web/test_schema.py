"""Schemathesis makes requests from the OpenAPI document, valid and not, and none may give a 5xx."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.command import configure
from tests.rigs.model_server import ModelServer
from tests.rigs.web_server import WebServer

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "10")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("known_run", [False, True])
def test_no_request_makes_the_server_fail(known_run):
    with ModelServer(lambda request: "ok", strict=False) as model:
        configure(model)
        with WebServer() as web:
            task_id = web.submit()
            web.finished(task_id)
            (web.workspace(task_id) / "a").touch()
            # Generated ids name no run, so one pass pins a real one, and does not delete it.
            pinned = f'[parameters]\n"path.task_id" = {json.dumps(task_id)}\n'
            Path("schemathesis.toml").write_text(pinned if known_run else "")
            command = [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{web.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {web.token}", "--request-timeout=120"),
                *("--checks=not_a_server_error,response_schema_conformance", "--seed=1"),
                *("--phases=coverage,fuzzing", f"--max-examples={EXAMPLES}"),
                *("--suppress-health-check=all", "--generation-database=none"),
                *(["--exclude-method=DELETE"] if known_run else []),
            ]
            ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr[-2000:]
