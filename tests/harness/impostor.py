"""Loopback servers that stand where a replica should be."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from harness import wire
from harness.process import free_port


@contextmanager
def impostor(serve):
    """Runs `serve(connection)` for each connection, and yields the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                serve(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", free_port()), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def evicting(reason, release=(0, 17, 3)):
    """For impostor(): answers every frame with an eviction."""

    def serve(connection):
        while frame := wire.read_frame(connection):
            start = 128 if frame.command == wire.PING else 160
            fields = frame.data[start : start + 16].ljust(127, b"\0") + bytes([reason])
            connection.sendall(wire.make_frame(wire.EVICTION, fields, release=release))

    return serve


@contextmanager
def silent_port():
    """A port that listens and never accepts."""
    with socket.create_server(("127.0.0.1", free_port())) as listener:
        yield listener.getsockname()[1]
