"""Scores a model: `python -m benchmarks.tasks --model local --half kept-aside`."""

import argparse
import asyncio

from app.cli.flags import add_settings_flags, options_from
from app.config import load_settings
from app.llm import LLM
from benchmarks.tasks.catalog import KEPT_ASIDE, OPEN
from benchmarks.tasks.runner import manus, score


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_settings_flags(parser)
    parser.add_argument("--half", choices=["open", "kept-aside"], default="open")
    parser.add_argument("names", nargs="*", help="only these tasks")
    arguments = parser.parse_args()
    half = OPEN if arguments.half == "open" else KEPT_ASIDE
    if unknown := set(arguments.names) - {task.name for task in half}:
        parser.error(f"not in the {arguments.half} half: {', '.join(unknown)}")
    tasks = [task for task in half if task.name in arguments.names] or half
    settings = load_settings(options_from(arguments))
    async with LLM(llm_config=settings.llm) as llm:
        await llm.prepare()  # loading the built-in model is no part of the first task
        print(llm.model)
        await score(tasks, manus(settings), show_failures=half is OPEN)


asyncio.run(main())
