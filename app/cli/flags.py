"""The flags that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.config import Options


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_settings_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="the config.toml to use")
    add("--model", metavar="NAME", help="an [llm.NAME] section, provider/model, or local[:model]")
    add(
        "--sandbox",
        choices=["auto", "confined", "docker", "daytona", "none"],
        help="where code runs (default: auto)",
    )
    add(
        "--allow",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="let the sandbox reach this path too; repeatable",
    )
    add("--ask", action="store_true", help="ask before anything that changes something")
    add("--max-steps", type=positive, metavar="N", help="stop a request after this many steps")


def add_task_flags(parser: ArgumentParser, prompt_help: str) -> None:
    add = parser.add_argument
    add("-p", "--prompt", metavar="TEXT", help=prompt_help)
    add(
        "--file",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="copy an input into the workspace; repeatable",
    )
    add("--json", action="store_true", help="write events to stdout as JSON Lines")


def add_run_flags(parser: ArgumentParser) -> None:
    add_task_flags(parser, "do one task and exit; piped input does the same")
    add = parser.add_argument
    add("--workspace", type=Path, metavar="DIR", help="default: ./workspace/<run id>/")
    add("--agent", metavar="NAME", help="manus, swe, browser, data_analysis, research or your own")
    add_settings_flags(parser)


def options_from(arguments: Namespace) -> "Options":
    from app.config import Options

    given = vars(arguments)
    return Options(**{name: given[name] for name in Options.model_fields if given.get(name)})
