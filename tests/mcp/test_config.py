import json
from pathlib import Path

import pytest

from app.config import PROJECT_ROOT, load_settings
from app.config.mcp import read_mcp_json
from app.exceptions import ConfigError

SECRET = "s3cr3t-4f9a71c2"


@pytest.fixture
def read(tmp_path):
    def read(content, **environ):
        text = content if isinstance(content, str) else json.dumps({"mcpServers": {"s": content}})
        (tmp_path / "mcp.json").write_bytes(text.encode())
        return read_mcp_json(tmp_path / "mcp.json", environ)

    return read


def test_the_example_loads():
    servers = read_mcp_json(PROJECT_ROOT / "config/mcp.example.json", {})
    assert [name for name, server in servers.items() if not server.disabled] == ["time"]
    assert servers["time"].args[-1] == "UTC"


def test_a_file_from_claude_desktop(read, tmp_path):
    entry = {"command": "npx", "args": ["-y", 8080], "env": {"DEBUG": True}, "autoApprove": []}
    server = read(json.dumps({"globalShortcut": "", "mcpServers": {"文件": entry}}))["文件"]
    assert (server.type, server.args, server.env) == ("stdio", ["-y", "8080"], {"DEBUG": "true"})
    assert server.cwd == tmp_path


def test_a_file_from_cursor(read, tmp_path):
    (tmp_path / ".env").write_text('A="from file"\nB=loses\n')
    text = """\ufeff{ // servers\r
      "mcpServers": { /* two */
        "local": {"command": "x", "args": ["${userHome}${/}a", "${workspaceFolder}", "a,]",],
                  "envFile": ".env", "env": {"B": "${env:B}", "C": "${C:-c}", "D": "$B // b"}},
        "remote": {"url": "https://host.test/${B}", "headers": {"X": "${B}"}, "env": null},
    }}"""
    local, remote = read(text, B='b"\\1${C}').values()
    assert local.args == [str(Path.home() / "a"), str(Path.cwd()), "a,]"]
    assert local.env == {"A": "from file", "B": 'b"\\1${C}', "C": "c", "D": "$B // b"}
    assert (remote.type, remote.headers) == (None, {"X": 'b"\\1${C}'})


@pytest.mark.parametrize("kind", ["http", "streamable-http", "streamableHttp", "HTTP"])
def test_each_spelling_of_http(read, kind):
    assert read({"type": kind, "url": "http://host.test"})["s"].type == "http"


@pytest.mark.parametrize("text", ["", "{}", '{"mcpServers": {}}', '{"preferences": {"a": 1}}'])
def test_a_file_without_servers(read, text):
    assert read(text) == {}


def test_an_unset_variable_stops_only_its_server(read):
    assert read({"url": "${SITE}/mcp"})["s"].problem == "Set the environment variable SITE."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"mcpServers": {"s": {"command": "C:\\Users"}}}', "line 2.*Double each backslash"),
        ("{“mcpServers”: {}}", "line 1.*straight double quotes"),
        ('{"mcpservers": {"s": {"command": "x"}}}', "must be laid out as"),
        ('{"s": {"command": "x"}}', "must be laid out as"),
        ('{"mcpServers": {"s": {"command": "x"}, "s": {"command": "y"}}}', '"s" is there twice'),
        ("[]", "must hold one object"),
        pytest.param("[" * 100_000, "must hold one object", id="deep"),
        ({"comand": "x"}, 'server "s": it needs a "command"'),
        ({"command": "x", "args": SECRET}, "args: Input should be a valid list"),
        ({"type": "ws", "url": "ws://host.test"}, "type: Input should be 'stdio'"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ConfigError, match=message) as raised:
        read(content)
    assert SECRET not in raised.value.message


@pytest.mark.parametrize(
    "fields",
    [
        {"env": {"GITHUB_PERSONAL_ACCESS_TOKEN": SECRET}},
        {"env": {"PGPASSWORD": SECRET}},
        {"env": {"DATABASE_URL": f"postgres://me:{SECRET}@host.test/db"}},
        {"headers": {"Authorization": f"Basic {SECRET}"}},
        {"headers": {"X-Api-Key": SECRET}},
        {"url": f"https://host.test/mcp?profile=a&apiKey={SECRET}"},
        {"args": ["--api-key", SECRET]},
        {"args": [f"--access-token={SECRET}"]},
        {"args": ["--header", f"Authorization: Bearer {SECRET}"]},
    ],
)
def test_credentials_are_secrets_wherever_they_are(configure, fields):
    configure(s={"command": "x", "env": {"REGION": "eu-central-1"}} | fields)
    secrets = load_settings().secrets()
    assert SECRET in secrets
    assert "eu-central-1" not in secrets
