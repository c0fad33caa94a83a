"""Reads config.toml and mcp.json as text."""

from pathlib import Path

from app.exceptions import ConfigError

MAX_CONFIG_BYTES = 1_000_000


def read_config_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise ConfigError(f"{path} is over 1 MB, so it is not a config file.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
