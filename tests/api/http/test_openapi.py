"""The OpenAPI document, the .proto file and the server describe one interface. Besides this,
every answer that an HttpLedger gets in any test is held to the document."""

import re

import httpx
import openapi_spec_validator
import pytest
from jsonschema import Draft202012Validator

from harness.grpc_client import flag_bits, ledger_service, method_of
from harness.http_client import HttpLedger
from harness.openapi import DOCUMENT, operation_at, request_schema
from harness.process import ROOT

OPERATIONS = [path.rpartition("/")[2] for path in DOCUMENT["paths"] if "/ledger/" in path]


def test_the_document_is_valid_and_is_served_without_a_token(embedded_server):
    served = httpx.get(f"{embedded_server.url}/openapi.json", trust_env=False, timeout=60)
    assert served.json() == DOCUMENT
    openapi_spec_validator.validate(DOCUMENT, cls=openapi_spec_validator.OpenAPIV31SpecValidator)


def assert_same_shape(schema, message):
    properties = schema.get("oneOf", [schema])[0]["properties"]
    assert list(properties) == [field.name for field in message.fields]
    for field in message.fields:
        described = properties[field.name]
        if field.name == "flags":
            assert described["items"]["enum"] == list(flag_bits(message))
        elif field.message_type:
            assert_same_shape(described.get("items", described), field.message_type)


def test_the_document_has_the_operations_fields_and_flags_of_the_proto_file():
    assert [method_of(name) for name in OPERATIONS] == list(ledger_service().methods)
    for name in OPERATIONS:
        answer = operation_at(f"/v1/ledger/{name}")["responses"]["200"]["content"]
        assert_same_shape(request_schema(name), method_of(name).input_type)
        assert_same_shape(answer["application/json"]["schema"], method_of(name).output_type)


@pytest.mark.parametrize("record", ["Account", "Transfer"])
def test_the_document_lists_the_ledgers_statuses(record):
    table = (ROOT / "src/ledger/status.h").read_text()
    rows = table.split(f"#define LEDGER_{record.upper()}_STATUSES")[1].split("#define")[0]
    listed = DOCUMENT["components"]["schemas"][f"{record}Status"]["enum"]
    assert listed == [None, "created", *re.findall(r"X\(\w+, (\w+),", rows)]


def probes(schema):
    """Values on each side of the limit that a field's schema states."""
    if "items" in schema:
        return [[flag] for flag in [*schema["items"]["enum"], "no_such_flag"]]
    return [schema["maximum"], schema["maximum"] + 1]


@pytest.mark.parametrize("operation", [name for name in OPERATIONS if "lookup" not in name])
def test_the_server_reads_just_what_the_document_allows(embedded_server, operation):
    schema = request_schema(operation)
    key = operation.removeprefix("create_")
    record = schema["properties"][key]["items"] if key != operation else schema["oneOf"][0]
    required = {
        name: probes(record["properties"][name])[0] if name == "flags" else 1
        for name in record.get("required", [])
    }
    with HttpLedger(embedded_server) as client:
        for name, described in record["properties"].items():
            for value in probes(described):
                event = {**required, name: value}
                request = {key: [event]} if key != operation else event
                answer = client.http.post(f"/v1/ledger/{operation}", json=request).json()
                understood = answer.get("code") != "invalid_request"
                assert understood == Draft202012Validator(schema).is_valid(request), request
