"""bench/go/receiver, as the endpoint that the events benchmark posts webhooks to."""

import time
from pathlib import Path

import httpx

from harness.go import go_program
from harness.lastro import environment
from harness.process import Process, free_port, wait_until


class WebhookReceiver(Process):
    """It has its URL at once, and listens from `start` until the end of its `with`."""

    def __init__(self, directory: Path) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        variables = environment({"ADDRESS": address, "GOMAXPROCS": 1})
        super().__init__([go_program("receiver")], directory / "receiver.log", variables)

    def __enter__(self) -> "WebhookReceiver":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, secret: str) -> None:
        self.env["SECRET"] = secret
        self.spawn_until_logged(" ready\n")

    def wait(self, count: int) -> tuple[float, float]:
        """The Unix times of its first webhook and its last. Each must come once, well signed."""
        with httpx.Client(trust_env=False, verify=False) as client:

            def complete() -> dict[str, int] | None:
                time.sleep(0.25)
                tally = client.get(self.url).json()
                return tally if tally["requests"] >= count else None

            tally = wait_until(complete, f"{count} webhooks", timeout=300)
        assert tally["requests"] == tally["verified"] == count, tally
        return tally["first_ns"] / 1e9, tally["last_ns"] / 1e9
