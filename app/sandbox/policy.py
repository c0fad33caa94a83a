"""What confined code may see of this machine."""

import os
import re
import sys
from configparser import Error, RawConfigParser
from contextlib import suppress
from pathlib import Path

from app.config import PROJECT_ROOT, Settings
from app.exceptions import ConfigError

SYSTEM = [
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/proc", "/sys"),
    *("/etc/resolv.conf", "/var/cache/fontconfig", "/nix/store", "/home/linuxbrew"),
    *("/dev/random", "/dev/urandom", "/dev/zero"),
]
MACOS = [
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library/Fonts"),
    *("/Library/Frameworks", "/Library/Developer", "/Applications/Xcode.app"),
    *("/private/var/db/timezone", "/private/var/select", "/dev/fd"),
]
# Not the whole prefix, which may be a project's folder or ~/.local.
PYTHON_PARTS = [
    *("bin", "lib", "lib64", "include", "ssl", "share/zoneinfo", "pyvenv.cfg"),
    *("Python", "Resources"),
]
# In the home folder, and holding programs only, but for the settings that may hold a password.
TOOLCHAINS = [".nvm/versions", ".pyenv", ".local/share/uv/python"]
TOOLCHAIN_SETTINGS = [
    *(".nvm/versions/node/*/etc/npmrc", ".pyenv/versions/*/pip.conf"),
    *(".pyenv/versions/*/envs/*/pip.conf", ".pyenv/versions/*/envs/*/bin/*activate*"),
]
PIP_FILES = [".pip/pip.conf", ".config/pip/pip.conf", "Library/Application Support/pip/pip.conf"]
PIP_OPTIONS = ["index-url", "extra-index-url", "trusted-host"]
MAY_BE_SECRET = re.compile(r"[@?]|/[\w-]{16,}")
"""A login, a query, or a part of the path that is as long as a token."""
CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|PIP_CERT|\w+_CA_CERTS|GIT_SSL_CAINFO")
PASSED = re.compile(
    rf"PATH|LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|(DY)?LD_LIBRARY_PATH|JAVA_HOME|\w+_NUM_THREADS"
    rf"|(HTTPS?|ALL|NO)_PROXY|PIP_(\w*INDEX\w*|FIND_LINKS|TRUSTED_HOST|\w*TIMEOUT)"
    rf"|NPM_CONFIG_REGISTRY|{CERTIFICATES.pattern}",
    re.IGNORECASE,
)


def toolchains() -> list[Path]:
    return [Path.home() / folder for folder in TOOLCHAINS]


def mirrors() -> dict[str, str]:
    """The user's package mirrors as variables. An address that may hold a password stays out."""
    found = {}
    with suppress(Error, UnicodeError):
        pip = RawConfigParser(strict=False)
        files = [*(f"{Path.home()}/{name}" for name in PIP_FILES), os.getenv("PIP_CONFIG_FILE", "")]
        pip.read(files, encoding="utf-8-sig")
        for section in filter(pip.has_section, ("global", "install")):
            for option, value in pip.items(section):
                if option.replace("_", "-") in PIP_OPTIONS:
                    found[f"PIP_{option.replace('-', '_').upper()}"] = " ".join(value.split())
    with suppress(OSError, UnicodeError):
        npmrc = (Path.home() / ".npmrc").read_text(encoding="utf-8-sig")
        for address in re.findall(r"^ *registry *= *[\"']?([^\s\"']+)", npmrc, re.MULTILINE):
            found["NPM_CONFIG_REGISTRY"] = address
    return {name: value for name, value in found.items() if not MAY_BE_SECRET.search(value)}


def passed_variables(variables: dict[str, str], writable: list[Path]) -> dict[str, str]:
    """A short list of harmless ones, since a secret can have any name."""
    passed = {name: value for name, value in variables.items() if PASSED.fullmatch(name)}
    given = {name.upper() for name in passed}
    passed |= {name: value for name, value in mirrors().items() if name not in given}
    # A program that is out of reach must not hide the system's of that name.
    reach = [*writable, *toolchains(), Path(sys.executable).parent]
    folders = passed.get("PATH", os.defpath).split(os.pathsep)
    passed["PATH"] = os.pathsep.join(
        folder
        for folder in folders
        if Path.home() not in Path(folder).parents or any(map(Path(folder).is_relative_to, reach))
    )
    return passed


def readable(packages: list[str]) -> list[str]:
    pythons = [f"{root}/{part}" for root in {sys.prefix, sys.base_prefix} for part in PYTHON_PARTS]
    certificates = [value for name, value in os.environ.items() if CERTIFICATES.fullmatch(name)]
    system = SYSTEM + MACOS if sys.platform == "darwin" else SYSTEM
    programs = [*pythons, *packages, *map(str, toolchains())]
    return [*system, *programs, *filter(os.path.isabs, certificates)]


def config_files(settings: Settings) -> list[Path]:
    """Where they are, and where they lead if they are symlinks."""
    if not (config := settings.config_path):
        return []
    paths = [config.parent.resolve() / name for name in (config.name, "mcp.json")]
    return paths + [path.resolve() for path in paths]


def hidden(settings: Settings) -> list[Path]:
    """What stays unreadable even if it lies in a system folder, as /opt/openmanus does."""
    paths = [settings.home, settings.workspace_root, Path.home(), Path("/usr/src")]
    paths += [path for pattern in TOOLCHAIN_SETTINGS for path in Path.home().glob(pattern)]
    if (PROJECT_ROOT / "pyproject.toml").exists() and PROJECT_ROOT.name != "site-packages":
        paths.append(PROJECT_ROOT)
    if Path.cwd().is_relative_to("/opt"):
        paths.append(Path.cwd())
    return [path.resolve() for path in paths] + config_files(settings)


def check_reach(settings: Settings, workspace: Path) -> None:
    """Config holds keys and can start programs, and journals hold other runs."""
    guarded = dict.fromkeys(config_files(settings), "the config file")
    if settings.config_path and not (settings.options.config or os.getenv("OPENMANUS_CONFIG")):
        guarded[PROJECT_ROOT / "config/config.toml"] = "the place of the config file"
    guarded[settings.home.resolve()] = "OPENMANUS_HOME"
    reach = [("workspace", workspace), *(("allowed path", path) for path in settings.sandbox.allow)]
    for role, path in reach:
        for secret, what in guarded.items():
            if secret.is_relative_to(path.expanduser().resolve()):
                raise ConfigError(
                    f"The {role} {path} contains {what}, {secret}, which the model's code must "
                    "not reach. Choose a narrower folder."
                )
    for path in settings.sandbox.allow:
        if not path.expanduser().exists():
            raise ConfigError(f"The allowed path {path} does not exist.")
