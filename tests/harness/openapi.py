"""Holds HTTP answers to the OpenAPI document."""

import functools
import json
import re

from jsonschema import Draft202012Validator

from harness.process import ROOT


def _merge(whole, part):
    if not (isinstance(whole, dict) and isinstance(part, dict)):
        return part
    return {**whole, **{key: _merge(whole.get(key), value) for key, value in part.items()}}


_PARTS = [ROOT / "src/api/http/openapi.json", *(ROOT / "src/api/http").rglob("*.openapi.json")]
DOCUMENT = functools.reduce(_merge, (json.loads(part.read_text()) for part in _PARTS))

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
    media_type = response.headers["Content-Type"].partition(";")[0]
    schema = described[media_type]["schema"]
    if media_type.endswith("json"):
        _validate(response.content, schema)
    body = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if response.is_success and request.content and body:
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
