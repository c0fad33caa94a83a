import os
import re
import tomllib

import pytest

from app.config import PROJECT_ROOT, Options, load_settings
from app.config.llm import read_llm_tables
from app.config.providers import PROVIDERS
from app.exceptions import ConfigError
from app.llm import LLM

GATEWAY = '[llm]\nmodel = "a"\nbase_url = "https://gate.example/v1"\napi_key = "gate-key"\n'
DEEPSEEK = '[llm]\nmodel = "deepseek/deepseek-flash"\napi_key = "deep-key"\ntemperature = 0.3\n'
EXAMPLES = sorted((PROJECT_ROOT / "config").glob("config.example*.toml"))


def read(text="", chosen=None, **environ):
    return read_llm_tables(tomllib.loads(text).get("llm", {}), environ, chosen)


def place(settings):
    return settings.model, settings.base_url, settings.api_key


@pytest.mark.parametrize("name", [name for name, row in PROVIDERS.items() if row.default_model])
def test_a_key_variable_alone_is_enough(name):
    row = PROVIDERS[name]
    settings = read(**{row.key_variables[0]: " the-key\n"})["default"]
    assert place(settings) == (row.default_model, row.base_url, "the-key")
    assert LLM(llm_config=settings).settings == settings


@pytest.mark.parametrize(
    ("chosen", "environ", "url"),
    [
        ("openai/gpt-6-luna", {"OPENAI_API_KEY": "k"}, "https://api.openai.com/v1/responses"),
        ("claude-x", {"ANTHROPIC_API_KEY": "k"}, "https://api.anthropic.com/v1/messages"),
        (
            "openrouter/anthropic/x",
            {"OPENROUTER_API_KEY": "k"},
            "https://openrouter.ai/api/v1/chat/completions",
        ),
        ("ollama/qwen3:8b", {"OLLAMA_HOST": "box"}, "http://box:11434/api/chat"),
        (
            "openai/qwen",
            {"OPENAI_BASE_URL": "localhost:9/v1/"},
            "http://localhost:9/v1/chat/completions",
        ),
    ],
)
def test_provider_and_name_are_the_whole_set_up(chosen, environ, url):
    for sections in (read(GATEWAY, chosen, **environ), read(OPENMANUS_MODEL=chosen, **environ)):
        llm = LLM(llm_config=sections)
        assert llm.url == url and llm.api_key in ("k", "")


def test_a_section_inherits_the_key_only_for_the_same_host():
    sections = read(
        GATEWAY
        + """max_tokens = 99
context_window = 4096
headers = {X-Key = "gate-header"}
[llm.same]
model = "anthropic/claude-x"
[llm.path]
base_url = "https://gate.example/other/v1"
[llm.host]
base_url = "https://other.example/v1"
[llm.port]
base_url = "https://gate.example:8443/v1"
[llm.plain]
base_url = "http://gate.example/v1"
[llm.small]
model = "local"
""",
        OPENAI_API_KEY="openai-key",
    )
    assert place(sections["same"]) == ("anthropic/claude-x", "https://gate.example/v1", "gate-key")
    assert (sections["same"].max_tokens, sections["same"].context_window) == (99, None)
    assert sections["path"].api_key == "gate-key"
    for name in ("host", "port", "plain", "small"):
        assert (sections[name].api_key, sections[name].headers) == ("", {})


def test_a_section_may_name_another_provider():
    text = (
        DEEPSEEK + '[llm.pro]\nmodel = "deepseek-v4-pro"\n[llm.vision]\nmodel = "gemini/gemini-x"'
    )
    sections = read(text, GEMINI_API_KEY="gem-key")
    assert place(sections["pro"]) == ("deepseek-v4-pro", "https://api.deepseek.com", "deep-key")
    assert (sections["vision"].api_key, sections["vision"].temperature) == ("gem-key", 0.3)
    assert read(text, "pro")["default"].model == "deepseek-v4-pro"
    assert read(text, "deepseek/other")["default"].api_key == "deep-key"


def test_sections_need_no_main_model():
    text = '[llm.a]\nmodel = "claude-x"\n[llm.b]\nbase_url = "http://localhost:1/v1"\nmodel = "x/y"'
    assert "default" not in read(text)
    sections = read(text + "\n[llm.c]\ntemperature = 1", OPENAI_API_KEY="openai-key")
    assert [sections[name].api_key for name in ("default", "a", "b", "c")] == [
        "openai-key",
        "",
        "",
        "openai-key",
    ]


def test_a_key_variable_follows_the_address_variable_beside_it():
    environ = {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://gate.example/v1"}
    assert place(read(**environ)["default"])[1:] == ("https://gate.example/v1", "k")
    official = '[llm]\nmodel = "gpt-4o"\nbase_url = "https://api.openai.com/v1"'
    assert read(official, **environ)["default"].api_key == ""


def test_model_config_counts_as_the_table_around_it():
    sections = read(GATEWAY + "[llm.model_config]\nfunction_calling = false")
    assert list(sections) == ["default"] and sections["default"].function_calling is False


def test_a_fallback_may_be_a_provider_and_name():
    sections = read(DEEPSEEK + 'fallback = "ollama/qwen3"')
    assert (sections["ollama/qwen3"].api_key, sections["ollama/qwen3"].fallback) == ("", None)


@pytest.mark.parametrize(
    ("api_type", "base_url", "url"),
    [
        ("", "https://api.anthropic.com/v1/", "https://api.anthropic.com/v1/messages"),
        ("ollama", "http://localhost:11434/v1", "http://localhost:11434/api/chat"),
        (
            "ppio",
            "https://gate.example/v3/openai",
            "https://gate.example/v3/openai/chat/completions",
        ),
        ("Openai", "https://gate.example/v1", "https://gate.example/v1/chat/completions"),
    ],
)
def test_tables_in_the_style_of_openmanus(api_type, base_url, url):
    keys = f'api_type = "{api_type}"\nbase_url = "{base_url}"\n'
    keys += 'model = "deepseek/v3"\napi_key = "key"\n'
    sections = read(f"[llm]\n{keys}max_tokens = 8192\ntemperature = 0.0\n[llm.vision]\n{keys}")
    for name in ("default", "vision"):
        assert (LLM(name, sections).url, sections[name].model) == (url, "deepseek/v3")


@pytest.mark.parametrize(
    ("text", "chosen", "words"),
    [
        ("", None, r"(?s)--model local.*OPENAI_API_KEY.*config\.toml"),
        ("", "anthropic/claude-x", "Set ANTHROPIC_API_KEY"),
        ("", "azure/mine", "Set AZURE_OPENAI_ENDPOINT"),
        (GATEWAY + '[llm.fast]\nmodel = "b"', "fats", r"fats.*\(fast\)"),
        (GATEWAY + 'fallback = "spare"', None, "spare"),
        (GATEWAY + "[llm.fast]\nmax_token = 5", None, r"line 6: llm\.fast\.max_token.*max_tokens"),
        (GATEWAY + "[llm.fast]\ntemperature = 'hot'", None, r"line 6: llm\.fast\.temperature"),
        ('[llm]\nbase_url = "http://localhost:1/v1"', None, r"llm\.model"),
        ('[llm]\nmodel = "gpt-4o"\napi_key = "YOUR_API_KEY"', None, "needs a key"),
        ('[llm]\nmodel = "gpt-4o"\napi_key = "gate-key\u200b"', None, "Copy it again"),
        ('[llm]\nmodel = "a"\nbase_url = "{ENDPOINT}/openai"', None, "base_url"),
        ('[llm]\nmodel = "a"\nprovider = "opnai"', None, r"llm\.provider.*openai"),
    ],
)
def test_a_fault_names_its_fix(text, chosen, words):
    with open(os.environ["OPENMANUS_CONFIG"], "w", encoding="utf-8") as file:
        file.write(text)
    with pytest.raises(ConfigError, match=words) as caught:
        LLM(llm_config=load_settings(Options(model=chosen)).llm)
    assert "gate-key" not in caught.value.message


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_loads_also_with_its_commented_keys(path, tmp_path, monkeypatch):
    for row in PROVIDERS.values():
        for variable in row.key_variables:
            monkeypatch.setenv(variable, "a-key")
    assert LLM(llm_config=load_settings(Options(config=path)).llm).model
    full = tmp_path / "full.toml"
    full.write_text(re.sub(r"(?m)^# (\[[\w.]+\]|\w+ = )", r"\1", path.read_text("utf-8")), "utf-8")
    assert "default" in load_settings(Options(config=full)).llm
