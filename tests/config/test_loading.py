import os
from pathlib import Path

import pytest

from app.config import Options, load_settings
from app.config.loading import find_config
from app.exceptions import ConfigError

KEY = "sk-4f9a8b7c6d5e4f3a2b1c"
GOOD = f'[llm]\nmodel = "m"\nbase_url = "http://127.0.0.1:9/v1"\napi_key = "{KEY}"\n'


def load(content, **options):
    path = Path(os.environ["OPENMANUS_CONFIG"])
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(Options(**options))


@pytest.mark.parametrize("saved", [GOOD, "\ufeff" + GOOD, GOOD.replace("\n", "\r\n"), GOOD.strip()])
def test_a_file_as_editors_save_it(saved):
    assert load(saved).llm["default"].api_key == KEY


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        (f"api_key = {KEY}", "Put text in quotes"),
        (f"api_key = “{KEY}”", "curly quotes"),
        (f'api_key = "{KEY}', "closing quote"),
        (f'api_key: "{KEY}"', "equals sign"),
        (f'api_key ＝ "{KEY}"', "ASCII"),
        ('model = "again"', "only one"),
        ('base_url = "C:\\Users\\me\\models"', "single quotes"),
        ("function_calling = False", "lower case"),
        (f'apikey = "{KEY}"', "Did you mean api_key?"),
        (f'max_tokens = "{KEY}"', "llm.max_tokens: Input should be a valid integer"),
    ],
)
def test_a_fault_names_file_line_and_fix_and_shows_no_secret(line, fix):
    with pytest.raises(ConfigError) as caught:
        load(f'[llm]\nmodel = "m"\n{line}\n')
    assert "config.toml, line 3" in caught.value.message
    assert fix in caught.value.message
    assert KEY not in caught.value.message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[sandbx]\n", "line 1: sandbx: Unknown key. Did you mean sandbox?"),
        ("[limits]\nheadless = true\n", "belongs under another table: [browser]"),
        ("[limits]\nheadles = true\n", "Unknown key. See docs"),
        ("[limits]\nmax_input_token = 1\n", "Did you mean max_tokens?"),
        ('[llm.spare]\nmodel = "m"\nmax_token = 1\n', "Did you mean max_tokens?"),
        ('[browser.proxy]\nserver = "s"\nusernam = "u"\n', "Did you mean username?"),
        ('home = "elsewhere"\n', "home: Unknown key"),
        ('[approvals]\nbash = "never"\n', "line 2: approvals.bash: Input should be 'allow'"),
        ('llm = "gpt"\n', "Write [llm]"),
        (GOOD.encode("utf-16"), "Save it again as UTF-8"),
        ("#" * 2_000_000, "over 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_other_faults_name_their_cause(content, words):
    with pytest.raises(ConfigError) as caught:
        load(content)
    assert words in caught.value.message


def test_flags_override_the_file():
    settings = load(
        "[limits]\nmax_steps = 5\n[sandbox]\nuse_sandbox = true", max_steps=7, sandbox="confined"
    )
    assert (settings.limits.max_steps, settings.sandbox.backend) == (7, "confined")
    assert not settings.sandbox.use_sandbox


def test_the_current_directory_is_never_searched(monkeypatch):
    monkeypatch.delenv("OPENMANUS_CONFIG")
    Path("config").mkdir()
    for planted in ("config.toml", "config/config.toml"):
        Path(planted).write_text(GOOD)
    assert not find_config().is_relative_to(Path.cwd())
    with pytest.raises(ConfigError, match="does not exist"):
        find_config(Path("absent.toml"))


def test_keys_are_secrets_and_placeholders_are_not(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_0123456789abcdef")
    assert {KEY, "ghp_0123456789abcdef"} <= set(load(GOOD).secrets())
    for placeholder in ("ollama", "lm-studio", "EMPTY", "YOUR_API_KEY", "sk-no-key-required"):
        assert placeholder not in load(GOOD.replace(KEY, placeholder)).secrets()


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("PGPASSWORD", "Tr0ub4dor&3", "Tr0ub4dor&3"),
        ("MYSQL_PWD", "Tr0ub4dor&3", "Tr0ub4dor&3"),
        ("AWS_SECRET_ACCESS_KEY", "/K7MDENG/bPxRfiCY9f8e", "/K7MDENG/bPxRfiCY9f8e"),
        ("SOME_API_KEY", f"{KEY}\r", KEY),
        ("SOME_API_KEY_2", KEY, KEY),
        ("SERPER_KEY", KEY, KEY),
        ("GATEWAY", f"https://host.test/v1?key={KEY}&v=2", KEY),
        ("STORAGE", f"AccountName=me;AccountKey={KEY}", KEY),
        ("REMOTE", "https://ghp_0123456789abcdefghij@host.test/r", "ghp_0123456789abcdefghij"),
    ],
)
def test_a_secret_is_found_however_the_environment_holds_it(name, value, secret, monkeypatch):
    monkeypatch.setenv(name, value)
    assert secret in load("").secrets()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "order_created_at"),
        ("CACHE_KEY", "build-linux-v2"),
        ("MONKEY", "Capuchin-Albifrons"),
        ("PROXY_BYPASS", "intranet.Example.test"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("SSH_KEY", "~/Id_Ed25519"),
        ("OLDPWD", "/No/Longer/There"),
        ("REMOTE", "ssh://git@host.test:2222/Repo"),
        ("MOTD", "Key: Always answer in French"),
    ],
)
def test_an_ordinary_value_is_no_secret(name, value, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "Id_Ed25519").touch()
    before = load("").secrets()
    monkeypatch.setenv(name, value)
    assert load("").secrets() == before
