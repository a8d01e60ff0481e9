"""The public listener, as a person's app calls it."""

import datetime
import ipaddress
import secrets

import httpx

from harness.http_client import HttpLedger
from harness.process import free_port

PASSWORD = "correct horse battery"


def public_settings(**more):
    """The tests stand in for a proxy, so that each can come from addresses of its own."""
    return {
        "PUBLIC_ADDR": f"127.0.0.1:{free_port()}",
        "PUBLIC_PROXIES": "127.0.0.1",
        "PASSWORD_FULL_PRIORITY": "true",
        **more,
    }


def new_address():
    """One from a site of its own in the range kept for documentation. It is never dialled."""
    return str(ipaddress.IPv6Address(0x3FFF0 << 108 | secrets.randbits(108)))


def new_email():
    return f"{secrets.token_hex(8)}@example.com"


def in_seconds(seconds):
    moment = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
    return moment.isoformat()


def create_event(operator, **fields):
    body = {"name": "Festival", "ends_at": in_seconds(3600), "size": 3, **fields}
    response = operator.post("/v1/venue-events", json=body)
    assert response.status_code == 201, response.text
    return response.json()


def passes_of(operator, event):
    lines = operator.get(f"/v1/venue-events/{event['id']}/passes").text.splitlines()
    return [line.split(",")[1] for line in lines[1:]]


class Person:
    """Someone at one address. `fields` override what the body would hold."""

    def __init__(self, server, address=None, **client_options):
        self.email = new_email()
        self.id = self.device_token = None
        self.http = httpx.Client(
            **{
                "base_url": f"http://{server.settings['PUBLIC_ADDR']}/v1/public",
                "headers": {"X-Forwarded-For": address or new_address()},
                "timeout": 60,
                "trust_env": False,
                "verify": False,
                "event_hooks": {"response": HttpLedger.response_hooks},
                **client_options,
            }
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def enter(self, path, body):
        response = self.http.post(path, json=body)
        if response.is_success:
            answer = response.json()
            self.id, self.device_token = answer["user_id"], answer["device_token"]
            self.http.headers["Authorization"] = f"Bearer {answer['token']}"
        return response

    def sign_up(self, **fields):
        holder = {"name": "Ana Conceição", "tax_id": "390.533.447-05"}
        return self.enter(
            "/signup", {"email": self.email, "password": PASSWORD, **holder, **fields}
        )

    def log_in(self, **fields):
        return self.enter("/login", {"email": self.email, "password": PASSWORD, **fields})

    @property
    def is_signed_in(self):
        status = self.http.get("/me").status_code
        assert status in (200, 401)
        return status == 200
