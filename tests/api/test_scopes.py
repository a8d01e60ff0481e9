"""Each operation needs a token, with the scope that the OpenAPI document states."""

from types import SimpleNamespace

import pytest

from harness.http_client import Refused
from harness.lastro import Lastro
from harness.openapi import DOCUMENT

READER = "a-token-that-only-reads"


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scopes")
    (directory / "tokens.ini").write_text(f"[reports]\ntoken = {READER}\nscope = read\n")
    with Lastro(directory, LASTRO_TOKENS_FILE=directory / "tokens.ini") as server:
        yield {"url": server.url, "grpc_address": server.grpc_address}


def barrier(client, operation):
    """The code of the refusal, if it is for the token."""
    try:
        client.call(operation, {})
    except Refused as refusal:
        assert refusal.not_sent
        return None if refusal.code.startswith("invalid_") else refusal.code
    return None


def test_only_the_creates_need_more_than_the_read_scope(addresses, connect):
    with (
        connect(SimpleNamespace(**addresses, token=READER)) as reader,
        connect(SimpleNamespace(**addresses, token="wrong")) as stranger,
    ):
        for path in (item for name, item in DOCUMENT["paths"].items() if "/ledger/" in name):
            operation = path["post"]["operationId"]
            writes = operation.startswith("create_")
            assert path["post"]["security"] == [{"token": ["write" if writes else "read"]}]
            assert barrier(reader, operation) == ("permission_denied" if writes else None)
            assert barrier(stranger, operation) == "unauthenticated"
