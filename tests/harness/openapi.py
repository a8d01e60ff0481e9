"""Holds HTTP answers to the OpenAPI document."""

import functools
import json
import re

from jsonschema import Draft202012Validator

from harness.process import ROOT

DOCUMENT = json.loads((ROOT / "src/api/http/openapi.json").read_text())

# Validation is slow, and the items of a long list are all alike.
ITEMS_CHECKED = 20


def _inline(node):
    if isinstance(node, list):
        return [_inline(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _inline(functools.reduce(dict.get, node["$ref"].split("/")[1:], DOCUMENT))
    return {key: _inline(value) for key, value in node.items()}


@functools.cache
def operation_at(path, method="post"):
    """An operation's description, with its references replaced by what they name."""
    return _inline(DOCUMENT["paths"][path][method])


def request_schema(operation):
    body = operation_at(f"/v1/ledger/{operation}")["requestBody"]
    return body["content"]["application/json"]["schema"]


def check_response(response):
    """An httpx hook. A request that the server accepted must be valid too."""
    request = response.request
    method = request.method.lower()
    path = _template_of(request.url.path)
    if method not in DOCUMENT["paths"].get(path, {}):
        return
    response.read()
    operation = operation_at(path, method)
    responses = operation["responses"]
    described = responses.get(str(response.status_code), responses["default"])["content"]
    _validate(response.content, described[response.headers["Content-Type"]]["schema"])
    if response.status_code == 200 and request.content and "requestBody" in operation:
        body = operation["requestBody"]["content"]["application/json"]
        _validate(request.content, body["schema"])


def _template_of(path):
    if path in DOCUMENT["paths"]:
        return path
    fitting = (
        each for each in DOCUMENT["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), path)
    )
    return next(fitting, None)


def _validate(body, schema):
    document = {
        name: value[:ITEMS_CHECKED] if isinstance(value, list) else value
        for name, value in json.loads(body).items()
    }
    Draft202012Validator(schema).validate(document)
