"""`openmanus replay`: a run as one HTML file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.claim import owner_only
from app.cli.flags import options_from
from app.cli.runs import ID_HELP
from app.exceptions import ConfigError
from app.runs.catalog import find_run


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help=ID_HELP)
    add("-o", "--output", type=Path, metavar="FILE", help="a new file (default: replay-ID.html)")
    add("--force", action="store_true", help="replace the file if it exists")
    add("--config", type=Path, metavar="FILE", help="the config.toml whose keys are masked")


def run(arguments: Namespace) -> int:
    from app.config import load_settings
    from app.runs.replaying import replay

    run_id = find_run(arguments.id)
    page = replay(run_id, load_settings(options_from(arguments)))
    path = arguments.output or Path(f"replay-{run_id}.html")
    try:
        with open(path, "wb" if arguments.force else "xb", opener=owner_only) as file:
            file.write(page.encode())
    except FileExistsError:
        raise ConfigError(f"{path} exists. Add --force to replace it.") from None
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    print(path.absolute())
    return 0
