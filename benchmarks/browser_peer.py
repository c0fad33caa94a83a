"""browser-use's side of `browser_speed`, in its own environment: one JSON line in, one out."""

import asyncio
import json
import sys
import time
from typing import Any

from browser_use import BrowserSession, Tools


async def main(options: dict[str, Any]) -> None:
    session, tools = BrowserSession(**options), Tools()
    await session.start()
    state = None
    try:
        while line := await asyncio.to_thread(sys.stdin.readline):
            url = json.loads(line)
            start = time.perf_counter()
            if url:
                await tools.navigate(url=url, browser_session=session)
            else:
                nodes = state.dom_state.selector_map.items()
                index = next(i for i, node in nodes if node.attributes.get("id") == "probe")
                await tools.click(index=index, browser_session=session)
            # Its agent also takes a screenshot at each step. That is left out, in its favour.
            state = await session.get_browser_state_summary(include_screenshot=False)
            text = state.dom_state.llm_representation()
            print(json.dumps([time.perf_counter() - start, text]), flush=True)
    finally:
        await session.kill()


asyncio.run(main(json.loads(sys.argv[1])))
