"""A flow plans the request, and gives each step to the agent that suits it."""

import asyncio

from app.agent import Manus, SWEAgent
from app.flow.flow_factory import FlowFactory, FlowType

REQUEST = (
    "Write primes.py, which prints the primes below 30, and fib.py, which prints the first ten "
    "Fibonacci numbers. Then run both, and save the numbers that they share to both.txt."
)


async def main() -> None:
    flow = FlowFactory.create_flow(FlowType.PLANNING, agents={"manus": Manus(), "swe": SWEAgent()})
    report = await flow.execute(REQUEST)
    print(flow.plan.render(), report, flow.result.status, *flow.result.files, sep="\n\n")


if __name__ == "__main__":
    asyncio.run(main())
