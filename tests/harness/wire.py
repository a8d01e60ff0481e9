"""TigerBeetle's own protocol, frame by frame, for what no official client can be made to do."""

import secrets
import socket
import struct
from dataclasses import dataclass

from aeg import aegis128l

PING, PONG, REQUEST, REPLY, EVICTION = 3, 4, 5, 8, 18
REGISTER, NOOP, GET_CHANGE_EVENTS = 2, 6, 137
LOOKUP_ACCOUNTS, LOOKUP_TRANSFERS, GET_ACCOUNT_TRANSFERS, QUERY_ACCOUNTS = 140, 141, 142, 144
CREATE_ACCOUNTS, CREATE_TRANSFERS = 146, 147
NO_SESSION, TOO_LOW, TOO_HIGH, INVALID_OPERATION, INVALID_BODY, INVALID_BODY_SIZE = range(1, 7)
CREATED, CHAIN_OPEN, ACCOUNT_EXISTS = 2**32 - 1, 2, 21
LINKED = 1

# The sizes of an event and of a result.
SIZES = {
    CREATE_ACCOUNTS: (128, 16),
    CREATE_TRANSFERS: (128, 16),
    LOOKUP_ACCOUNTS: (16, 128),
    LOOKUP_TRANSFERS: (16, 128),
    GET_ACCOUNT_TRANSFERS: (128, 128),
    QUERY_ACCOUNTS: (64, 128),
}


def u128(value):
    return value.to_bytes(16, "little")


def checksum(data):
    return bytes(aegis128l.encrypt(bytes(16), bytes(16), b"", ad=bytes(data)))


def seal(frame):
    """The frame with both checksums made right, whatever else is wrong with it."""
    frame = bytearray(frame)
    frame[32:48] = checksum(frame[256:])
    frame[:16] = checksum(frame[16:256])
    return bytes(frame)


def patched(frame, offset, data):
    return frame[:offset] + data + frame[offset + len(data) :]


def make_frame(command, fields, body=b"", cluster=0, release=(0, 17, 0), view=0):
    major, minor, patch = release
    common = struct.pack("<IIIBBHHB13x", 256 + len(body), 0, view, patch, minor, major, 0, command)
    return seal(bytes(80) + u128(cluster) + common + fields.ljust(128, b"\0") + body)


def account(id, flags=0, code=1):
    return u128(id) + struct.pack("<96xIHH8x", 1, code, flags)


def transfer(id, debit, credit, amount=1, flags=0):
    ends = u128(id) + u128(debit) + u128(credit) + u128(amount)
    return ends + struct.pack("<48xIHH8x", 1, 1, flags)


def query_filter(limit, code=0):
    return struct.pack("<32xH22xI4x", code, limit)


def pack_batches(operation, batches):
    """The body for these lists of events."""
    counts = [len(batch) for batch in reversed(batches)]
    trailer = struct.pack(f"<{len(counts) + 1}H", *counts, len(counts))
    padding = b"\xff" * (-len(trailer) % SIZES[operation][0])
    return b"".join(event for batch in batches for event in batch) + padding + trailer


@dataclass
class Frame:
    data: bytes

    @property
    def command(self):
        return self.data[114]

    @property
    def body(self):
        return self.data[256:]

    @property
    def eviction_reason(self):
        assert self.command == EVICTION
        return self.data[255]

    @property
    def batches(self):
        """A reply's results, as a list for each batch."""
        assert self.command == REPLY, f"command {self.command}, reason {self.data[255]}"
        body, size = self.body, SIZES[self.data[236]][1]
        (count,) = struct.unpack("<H", body[-2:])
        lengths = struct.unpack(f"<{count}H", body[-2 - 2 * count : -2])
        results = (body[offset : offset + size] for offset in range(0, len(body), size))
        return [[next(results) for _ in range(length)] for length in reversed(lengths)]

    @property
    def statuses(self):
        return [[struct.unpack("<8xI4x", each)[0] for each in batch] for batch in self.batches]

    @property
    def ids(self):
        return [[int.from_bytes(each[:16], "little") for each in batch] for batch in self.batches]


def _read(connection, size):
    data = bytearray()
    while len(data) < size and (part := connection.recv(size - len(data))):
        data += part
    return bytes(data)


def read_frame(connection):
    """The next frame, or None once the other side has closed."""
    try:
        header = _read(connection, 256)
    except ConnectionResetError:
        return None
    if not header:
        return None
    data = header + _read(connection, struct.unpack_from("<I", header, 96)[0] - 256)
    assert data == seal(data), "a checksum is wrong"
    return Frame(data)


class WireClient:
    """One client. It sends only what it is told to, and never resends by itself."""

    def __init__(self, address, **header):
        host, _, port = address.rpartition(":")
        self.address = (host.strip("[]"), int(port))
        self.header = header
        self.id = secrets.randbits(127) + 1
        self.number = 0
        self.session = 1
        self.socket = socket.create_connection(self.address, timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def reconnect(self):
        self.socket.close()
        self.socket = socket.create_connection(self.address, timeout=60)

    def frame(self, operation, body, number=None):
        """A request's frame, with the next number unless one is given."""
        if number is None:
            number = self.number = self.number + 1
        session = self.session if number else 0
        fields = bytes(32) + u128(self.id) + struct.pack("<Q8xIB", session, number, operation)
        return make_frame(REQUEST, fields, body, **self.header)

    def request(self, operation, *batches):
        return self.frame(operation, pack_batches(operation, batches))

    def registration(self):
        return self.frame(REGISTER, bytes(256), number=0)

    def ping(self, sent_ns=1):
        return make_frame(PING, u128(self.id) + struct.pack("<Q", sent_ns), **self.header)

    def send(self, frame):
        self.socket.sendall(frame)

    def receive(self):
        return read_frame(self.socket)

    def exchange(self, frame):
        self.send(frame)
        return self.receive()

    def call(self, operation, *batches):
        return self.exchange(self.request(operation, *batches))

    def register(self):
        """Returns the largest body that the server takes."""
        reply = self.exchange(self.registration())
        assert reply.command == REPLY
        (self.session,) = struct.unpack_from("<Q", reply.data, 216)
        return struct.unpack_from("<I", reply.body)[0]

    def is_unanswered(self):
        """Whether the server has read all that was sent, and had nothing to say."""
        return self.exchange(self.ping()).command == PONG
