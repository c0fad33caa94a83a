"""What one MCP call costs through our tool, against the bare SDK's `call_tool`.

Both talk to the same kind of echo server, taking turns. Ours includes the check of the
arguments, the time limit and the reading of the result.
"""

import asyncio
import socket
import subprocess
import sys
import time
from contextlib import suppress
from statistics import median

from mcp import Client, StdioServerParameters

from app.config import MCPServerConfig
from app.tool.mcp import MCPClients

CALLS = 600
# No output schema, which the bare SDK would spend time on and we do not.
SERVER = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("echo", log_level="ERROR")
@server.tool(structured_output=False)
async def echo(text: str) -> str:
    return text
server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
"""


async def compare(label: str, target: StdioServerParameters | str, config: MCPServerConfig) -> None:
    async with Client(target) as client, MCPClients() as clients:
        await client.list_tools()
        await clients.connect(config, "s")

        async def bare() -> None:
            assert not (await client.call_tool("echo", {"text": "hi"})).is_error

        async def ours() -> None:
            result = await clients.execute(name="mcp_s_echo", tool_input={"text": "hi"})
            assert result.output == "hi"

        wall: dict[object, list[float]] = {bare: [], ours: []}
        cpu: dict[object, list[float]] = {bare: [], ours: []}
        for call in [bare, ours, ours, bare] * (CALLS // 2):
            cpu_before, before = time.process_time(), time.perf_counter()
            await call()
            wall[call].append(time.perf_counter() - before)
            cpu[call].append(time.process_time() - cpu_before)
    for clock, samples in (("wall", wall), ("client CPU", cpu)):
        a, b = median(samples[ours]) * 1000, median(samples[bare]) * 1000
        print(f"{label}, {clock}: ours {a:.2f} ms, bare SDK {b:.2f} ms, ratio {a / b:.2f}")


async def main() -> None:
    command, args = sys.executable, ["-c", SERVER]
    target = StdioServerParameters(command=command, args=args)
    await compare("stdio", target, MCPServerConfig(command=command, args=args))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([command, *args, str(port)]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                await asyncio.sleep(0.1)
            url = f"http://127.0.0.1:{port}/mcp"
            await compare("HTTP", url, MCPServerConfig(url=url))
        finally:
            server.kill()


if __name__ == "__main__":
    asyncio.run(main())
