"""Get the answer as a validated object. The model is told of any fault, and tries again."""

import asyncio
import sys
from datetime import date

from pydantic import BaseModel, PositiveFloat

from app.agent import ToolCallAgent


class Invoice(BaseModel):
    supplier: str
    due: date
    total: PositiveFloat


async def main() -> None:
    agent = ToolCallAgent(output_type=Invoice)
    await agent.run("Read this invoice: Harbour Supplies asks for $1,280.50 by 3 May 2028.")
    if not isinstance(invoice := agent.result.output, Invoice):
        sys.exit(agent.result.answer)
    print(f"Pay {invoice.supplier} {invoice.total:.2f} by {invoice.due:%A %d %B}.")


if __name__ == "__main__":
    asyncio.run(main())
