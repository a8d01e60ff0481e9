"""A webhook endpoint on loopback that records what it is sent and answers as a test tells it."""

import json
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.process import wait_until

HANG = "hang"  # No answer until `release` is set, and then 200.
DROP = "drop"  # The connection closes with no answer.
ENDLESS = "endless"  # 200, with a body that never ends.


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    time: float

    @property
    def key(self):
        return self.headers["lastro-key"]

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def value(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(OSError):
            super().handle()
        with self.server.lock:
            self.server.closed += 1

    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, body, time.monotonic())
        with receiver.lock:
            answer = receiver.answer(request)
            receiver.requests.append(request)
        if answer == HANG:
            receiver.release.wait()
            answer = 200
        if answer == DROP:
            self.close_connection = True
            return
        if answer == ENDLESS:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999999999999999\r\n\r\n")
            while True:
                self.wfile.write(b"x" * 4096)
        status, extra = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response_only(status)
        for name, value in {"Content-Length": 0, **extra}.items():
            self.send_header(name, value)
        self.end_headers()


class Receiver(ThreadingHTTPServer):
    """Use it in a `with`. `answer` takes a request and gives a status, a status and headers, HANG,
    DROP or ENDLESS."""

    request_queue_size = 512

    def __init__(self, answer=lambda _: 200, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.requests = []
        self.connections = self.closed = 0
        self.lock = threading.Lock()
        self.release = threading.Event()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def wait(self, count):
        """All requests so far, once there are `count`."""
        wait_until(lambda: len(self.requests) >= count, f"{count} webhooks", timeout=60)
        return list(self.requests)
