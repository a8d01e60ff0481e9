"""HTTP/1.1 and HTTP/2 spoken by hand, for what ordinary clients refuse to do."""

import http.client
import json
import socket
import struct
from collections import defaultdict
from dataclasses import dataclass, field

import hpack

DATA, HEADERS, RST_STREAM, SETTINGS = 0, 1, 3, 4
PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 6, 7, 8, 9
END_STREAM = ACK = 1
END_HEADERS = 4
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FRAME_BYTES = 16384
WINDOW_MAX = 2**31 - 1

LOOKUP = "/v1/ledger/lookup_accounts"
GRPC_LOOKUP = "/lastro.ledger.v1.Ledger/LookupAccounts"


@dataclass
class Reply:
    headers: dict = field(default_factory=dict)  # With the trailers, and names in lower case.
    body: bytes = b""
    ended: bool = False
    reset: int | None = None
    window_granted: int = 0

    @property
    def status(self):
        return int(self.headers[":status"])

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        """The status and code of an error, which must be marked as not sent."""
        if "grpc-status" in self.headers:
            assert self.headers["lastro-not-sent"] == "true"
            return int(self.headers["grpc-status"]), self.headers["lastro-code"]
        assert self.headers["content-type"] == "application/problem+json"
        problem = self.json
        assert problem.keys() == {"type", "title", "status", "detail", "code", "not_sent"}
        assert (problem["status"], problem["not_sent"]) == (self.status, True)
        return self.status, problem["code"]


class Wire:
    """A TCP connection. A small `receive_buffer` makes unread replies back up at once."""

    def __init__(self, address, receive_buffer=None):
        host, _, port = address.rpartition(":")
        self.socket = socket.socket()
        self.socket.settimeout(30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer:
            # Before connecting: a buffer that shrinks later drops what its window had promised.
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.socket.connect((host, int(port)))
        self.input = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def rest(self):
        """All that comes until the server closes."""
        try:
            return self.input.read()
        except ConnectionResetError:
            return b""


def http1_head(token, *headers, line=f"POST {LOOKUP} HTTP/1.1"):
    authorization = [f"Authorization: Bearer {token}"] if token else []
    return "\r\n".join([line, "Host: test", *authorization, *headers, "", ""]).encode("latin-1")


def http1_request(token, body, *headers, **options):
    return http1_head(token, f"Content-Length: {len(body)}", *headers, **options) + body


def lookup_body(*ids):
    return json.dumps({"ids": [str(each) for each in ids]}).encode()


class Http1(Wire):
    def reply(self, has_body=True):
        version, status, _ = self.input.readline().split(b" ", 2)
        assert version == b"HTTP/1.1"
        headers = {k.lower(): v for k, v in http.client.parse_headers(self.input).items()}
        body = self.input.read(int(headers.get("content-length", 0)) if has_body else 0)
        return Reply({":status": status, **headers}, body, ended=True)

    def ask(self, data):
        self.send(data)
        return self.reply()


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def pieces(data):
    return [data[at : at + FRAME_BYTES] for at in range(0, len(data), FRAME_BYTES)] or [b""]


def grpc_message(payload, compressed=0):
    return struct.pack(">BI", compressed, len(payload)) + payload


class Http2(Wire):
    """Gathers frames until it must read. `window` is how much of each reply it lets through."""

    def __init__(self, address, token=None, window=WINDOW_MAX, **options):
        super().__init__(address, **options)
        self.token = token
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder()
        self.last_stream = -1
        self.replies = defaultdict(Reply)
        self.goaways = []  # (last stream, error)
        self.pongs = 0
        self.output = bytearray(PREFACE)
        self.output += frame(SETTINGS, 0, 0, struct.pack(">HI", 4, window))
        self.output += frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", WINDOW_MAX - 65535))

    def flush(self):
        output, self.output = self.output, bytearray()
        if output:
            self.send(output)

    def start(self, path, headers=(), method="POST"):
        """Opens a stream. A path outside /v1 is called as gRPC."""
        self.last_stream += 2
        fields = {":method": method, ":scheme": "http", ":path": path, ":authority": "test"}
        if not path.startswith("/v1"):
            fields |= {"content-type": "application/grpc", "te": "trailers"}
        if self.token:
            fields["authorization"] = f"Bearer {self.token}"
        block = pieces(self.encoder.encode(fields | dict(headers), huffman=False))
        for index, piece in enumerate(block, 1):
            flags = END_HEADERS if index == len(block) else 0
            kind = HEADERS if index == 1 else CONTINUATION
            self.output += frame(kind, flags, self.last_stream, piece)
        return self.last_stream

    def data(self, stream, body, end=True):
        *most, last = pieces(body)
        for piece in most:
            self.output += frame(DATA, 0, stream, piece)
        self.output += frame(DATA, END_STREAM if end else 0, stream, last)

    def request(self, path, body, headers=(), **options):
        stream = self.start(path, headers, **options)
        self.data(stream, body)
        return stream

    def read_frame(self):
        """False when the server has closed."""
        self.flush()
        header = self.input.read(9)
        if not header:
            return False
        kind, flags, stream = struct.unpack(">BBI", header[3:])
        payload = self.input.read(int.from_bytes(header[:3], "big"))
        reply = self.replies[stream]
        if kind == HEADERS:
            reply.headers |= self.decoder.decode(payload)
        elif kind == DATA:
            reply.body += payload
        elif kind == RST_STREAM:
            reply.reset = int.from_bytes(payload, "big")
        elif kind == WINDOW_UPDATE:
            reply.window_granted += int.from_bytes(payload, "big")
        elif kind == GOAWAY:
            self.goaways.append(struct.unpack(">II", payload[:8]))
        elif kind == PING:
            self.pongs += flags & ACK
        reply.ended |= kind in (HEADERS, DATA) and flags & END_STREAM != 0
        return True

    def read_until(self, condition):
        while not condition():
            assert self.read_frame(), f"closed, after GOAWAY {self.goaways}"

    def read_to_end(self):
        while self.read_frame():
            pass

    def reply(self, stream):
        reply = self.replies[stream]
        self.read_until(lambda: reply.ended or reply.reset is not None)
        return reply

    def ask(self, *arguments, **options):
        return self.reply(self.request(*arguments, **options))

    def ping(self):
        """Returns once the server has read all that was sent before."""
        expected = self.pongs + 1
        self.output += frame(PING, 0, 0, bytes(8))
        self.read_until(lambda: self.pongs == expected)
