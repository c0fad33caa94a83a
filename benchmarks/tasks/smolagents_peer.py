"""One task for smolagents' CodeAgent, in its own environment. The outcome is the last line."""

import json
import sys
import time

from smolagents import CodeAgent, OpenAIServerModel

order = json.loads(sys.argv[1])
began = time.perf_counter()


def stop_when_late(step, agent):
    if time.perf_counter() - began > order["seconds"]:
        agent.interrupt()


# Its defaults allow neither open() nor pandas, and ask for tags that small models do not know.
agent = CodeAgent(
    tools=[],
    model=OpenAIServerModel(**order["model"]),
    additional_authorized_imports=["*"],
    executor_kwargs={"additional_functions": {"open": open}},
    code_block_tags="markdown",
    max_steps=order["max_steps"],
    step_callbacks=[stop_when_late],
    verbosity_level=-1,
)
try:
    answer, answered = str(agent.run(order["task"])), True
except Exception as error:
    answer, answered = str(error), False
outcome = {
    "answer": answer[:2000],
    "claims_success": answered,
    "tokens": agent.monitor.get_total_token_counts().total_tokens,
    "seconds": time.perf_counter() - began,
}
print(f"\n{json.dumps(outcome)}")
