"""Analyse a table and get a report with charts. Needs the `data` extra.

python examples/data_analysis.py [TABLE]
"""

import asyncio
import sys
from pathlib import Path

from app.agent import DataAnalysis


async def main() -> None:
    table = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("sales.csv")
    agent = DataAnalysis()
    print(await agent.run("Chart the main trend in this table, and explain it.", files=[table]))
    print(*agent.result.files, sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
