"""Runs under version 1 or 2 of the SDK. Takes a server and calls as JSON, and prints what came."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client


async def main(server, calls):
    progress = []

    async def note(done, total, message):
        progress.append(message)

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        if "url" in server:
            http = await enter(create_mcp_http_client(server["headers"]))
            transport = streamable_http_client(server["url"], http_client=http)
        else:
            transport = stdio_client(mcp.StdioServerParameters(**server))
        if hasattr(mcp, "Client"):
            client = await enter(mcp.Client(transport))
        else:
            client = await enter(mcp.ClientSession(*(await enter(transport))[:2]))
            await client.initialize()
        replies = [await client.list_tools()]
        replies += [await client.call_tool(*call, progress_callback=note) for call in calls]
    listed, *results = (reply.model_dump(mode="json", by_alias=True) for reply in replies)
    print(json.dumps({"tools": listed["tools"], "results": results, "progress": progress}))


if __name__ == "__main__":
    asyncio.run(main(*map(json.loads, sys.argv[1:])))
