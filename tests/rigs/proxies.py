"""A loopback proxy that speaks HTTP and SOCKS5, and leads to one fixed loopback port."""

import asyncio
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def proxy_to(port):
    """Yields the proxy's address, and the list of what it was asked for."""
    asked = []

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        first = await reader.read(65536)
        if first[0] == 5:
            writer.write(b"\x05\x00")
            asked.append((await reader.read(512))[5:-2].decode())
            writer.write(b"\x05\x00\x00\x01" + bytes(6))
            first = b""
        else:
            asked.append(first.split()[1].decode())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        to_server.write(first)
        await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        yield f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}", asked
