"""A link with a delay: a relay on loopback that holds back what passes through it, each way."""

import asyncio
import contextlib
import threading
import time

Chunks = asyncio.Queue[tuple[float, bytes]]


class Link:
    def __init__(self, host: str, port: int, round_trip: float) -> None:
        self.host, self.far_port, self.round_trip = host, port, round_trip
        loop = asyncio.new_event_loop()
        self.server = loop.run_until_complete(asyncio.start_server(self.relay, "127.0.0.1", 0, backlog=1024))
        self.port: int = self.server.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def relay(self, near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        # TCP's handshake would have taken a round trip before anything could be sent.
        await asyncio.sleep(self.round_trip)
        far_reader, far_writer = await asyncio.open_connection(self.host, self.far_port)
        await asyncio.gather(self.carry(near_reader, far_writer), self.carry(far_reader, near_writer))

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        on_the_way: Chunks = asyncio.Queue()
        await asyncio.gather(self.take(reader, on_the_way), self.deliver(on_the_way, writer))

    async def take(self, reader: asyncio.StreamReader, on_the_way: Chunks) -> None:
        with contextlib.suppress(ConnectionError):
            while chunk := await reader.read(1 << 16):
                on_the_way.put_nowait((time.monotonic() + self.round_trip / 2, chunk))
        on_the_way.put_nowait((time.monotonic() + self.round_trip / 2, b""))

    async def deliver(self, on_the_way: Chunks, writer: asyncio.StreamWriter) -> None:
        while True:
            due, chunk = await on_the_way.get()
            await asyncio.sleep(due - time.monotonic())
            if not chunk or writer.is_closing():
                writer.close()
                return
            writer.write(chunk)
