"""The surface benchmark and the fuzz gate leave nothing out."""

import pytest

from bench.surface import commands, routes
from harness.openapi import DOCUMENT


def test_every_route_has_a_case():
    routes.check_coverage(DOCUMENT)
    with pytest.raises(LookupError, match="/v1/novelty"):
        routes.check_coverage({"paths": {**DOCUMENT["paths"], "/v1/novelty": {"get": {}}}})


def test_every_command_has_a_case(monkeypatch):
    commands.check_coverage()
    monkeypatch.delitem(commands.CASES, "doctor")
    with pytest.raises(LookupError, match="doctor"):
        commands.check_coverage()
