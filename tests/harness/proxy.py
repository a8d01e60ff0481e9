"""A loopback TCP proxy that stands between a client and a server, to break the path."""

import asyncio
import socket
import struct
import time
from contextlib import contextmanager, suppress

from harness.process import LoopThread, free_port


class Proxy:
    """Forwards `port` to `target_port`. Use it in a `with`."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.port = free_port()
        self.delay = 0  # Seconds added to everything that the server sends.
        self.request_bytes = 0
        self.connections_made = 0
        self._held = set()
        self._cue = b""
        self._writers = set()

    def __enter__(self):
        self._loop = LoopThread()
        self._server = self._loop.run(asyncio.start_server(self._serve, "127.0.0.1", self.port))
        return self

    def __exit__(self, *_):
        self._loop.run(self._close())
        self._loop.close()

    @contextmanager
    def holding(self, *directions, once_sent=b""):
        """Lets no "requests" or "replies" through, or neither, as a link that loses every packet
        does. What was held arrives afterwards, unless the connections are reset first.

        With `once_sent`, it starts at the request that has these bytes. Otherwise a heartbeat may
        be the first to be held, and a gateway sends nothing behind that."""
        assert set(directions) <= {"requests", "replies"}
        self._cue = once_sent
        self._held = set(directions or ("requests", "replies"))
        try:
            yield
        finally:
            self._held = set()

    def reset(self):
        """Aborts every connection with a TCP reset."""
        self._loop.run(self._reset())

    async def _reset(self):
        for writer in self._writers:
            with suppress(OSError):
                no_linger = struct.pack("ii", 1, 0)
                connection = writer.get_extra_info("socket")
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
            writer.transport.abort()

    async def _close(self):
        self._server.close()
        await self._reset()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, client_reader, client_writer):
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.target_port)
        except OSError:
            client_writer.transport.abort()
            return
        self.connections_made += 1
        self._writers |= {client_writer, writer}
        await asyncio.gather(
            self._pump(client_reader, writer, "requests"),
            self._pump(reader, client_writer, "replies"),
        )
        self._writers -= {client_writer, writer}

    async def _pump(self, reader, writer, direction):
        queue = asyncio.Queue(256)

        async def deliver():
            while item := await queue.get():
                due, data = item
                while not writer.is_closing() and (
                    (direction in self._held and not self._cue) or time.monotonic() < due
                ):
                    await asyncio.sleep(0.002)
                if not writer.is_closing():
                    writer.write(data)

        delivery = asyncio.create_task(deliver())
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                if direction == "requests":
                    self.request_bytes += len(data)
                    if self._cue and self._cue in data:
                        self._cue = b""
                delay = self.delay if direction == "replies" else 0
                await queue.put((time.monotonic() + delay, data))
        await queue.put(None)
        await delivery
        writer.close()
