"""Stands between a gateway and its ledger's native port, to play a cluster that misbehaves."""

import socket
import struct
import threading
from contextlib import suppress

from harness import wire
from harness.process import free_port


class Relay:
    """Forwards frames. `batch_max` lowers the limit that sessions learn from then on."""

    def __init__(self, address, batch_max=None):
        host, _, port = address.rpartition(":")
        self.upstream = (host, int(port))
        self.batch_max = batch_max
        self.lose_next = None  # An operation whose next reply becomes an eviction.
        self.listener = socket.create_server(("127.0.0.1", free_port()))
        self.settings = {"TB_ADDRESSES": f"127.0.0.1:{self.listener.getsockname()[1]}"}

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far = socket.create_connection(self.upstream)
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, target):
        with suppress(OSError), source:
            while frame := wire.read_frame(source):
                target.sendall(
                    self._alter(frame.data) if frame.command == wire.REPLY else frame.data
                )
            target.shutdown(socket.SHUT_RDWR)

    def _alter(self, reply):
        client, operation = reply[192:208], reply[236]
        if operation == self.lose_next:
            self.lose_next = None
            fields = client.ljust(127, b"\0") + bytes([wire.NO_SESSION])
            return wire.make_frame(wire.EVICTION, fields)
        if operation == wire.REGISTER and self.batch_max:
            limit = struct.pack("<I", (self.batch_max + 1) * 128)
            return wire.seal(wire.patched(reply, 256, limit))
        return reply
