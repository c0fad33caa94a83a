"""The manual stays true: its programs run, its links lead somewhere, and it names every setting."""

import re
import subprocess
import sys

import pytest

from app.config import Options, Settings, load_settings
from app.config.section import Section
from tests.rigs.command import ROOT, configure
from tests.rigs.model_server import ModelServer

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1
        )
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path):
    (tmp_path / "example.py").write_text(code, "utf-8")
    with ModelServer(lambda request: "ok") as server:
        configure(server)
        done = subprocess.run(
            [sys.executable, tmp_path / "example.py"], capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    assert not server.refused


@pytest.mark.parametrize("text", blocks("toml"))
def test_config_examples_load(text, tmp_path):
    (tmp_path / "example.toml").write_text(text, "utf-8")
    assert (
        load_settings(Options(config=tmp_path / "example.toml")).config_path.name == "example.toml"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_in_the_manual():
    manual = "\n".join(page.read_text("utf-8") for page in PAGES)
    keys = {
        name
        for section in Section.__subclasses__()
        if section not in (Settings, Options)
        for name in section.model_fields
    }
    assert sorted(key for key in keys - {"problem", "servers"} if key not in manual) == []
