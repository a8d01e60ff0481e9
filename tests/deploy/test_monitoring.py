"""The alert rules and the dashboard, against promtool and against what lastro really exports."""

import json
import re
import subprocess
import sys
import time

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from harness.process import ROOT, free_port

pytestmark = pytest.mark.unsanitized

DEPLOY = ROOT / "deploy"
RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]
DASHBOARD = json.loads((DEPLOY / "dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]

ADDED_BY_PROMETHEUS = {"job", "instance"}
GROUPING = r"\b(?:by|without|on|ignoring) \((.*?)\)"


def promtool(*words, **options):
    run = subprocess.run(["promtool", *words], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr


def selectors(expression):
    """Each metric that an expression names, with the text of its matchers."""
    bare = re.sub(rf"{GROUPING}|\[.*?\]", lambda found: "(" if found[1] else " ", expression)
    found = re.findall(r"\b([a-z]\w*)\b(?! ?\()(?:\{(.*?)\})?", bare)
    return [
        each for each in found if each[0] not in ("and", "or", "unless", "bool", "offset", "up")
    ]


def matches(labels, name, operator, value):
    pattern = value if "~" in operator else re.escape(value)
    return name in labels and bool(re.fullmatch(pattern, labels[name])) != operator.startswith("!")


def faults(expression, samples):
    """What an expression names that no sample has."""
    missing, labels = [], set(ADDED_BY_PROMETHEUS)
    for metric, matchers in selectors(expression):
        series = [sample.labels for sample in samples if sample.name == metric]
        for name, operator, value in re.findall(r'(\w+)([=!][=~]?)"(.*?)"', matchers):
            if name not in ADDED_BY_PROMETHEUS:
                series = [each for each in series if matches(each, name, operator, value)]
        labels.update(*series)
        if not series:
            missing.append(f"{metric}{{{matchers}}}")
    grouped = re.findall(r"\w+", " ".join(re.findall(GROUPING, expression)))
    return missing + sorted(set(grouped) - labels)


def test_every_alert_is_valid_and_fires_in_its_case_alone():
    promtool("check", "rules", "--lint-fatal", DEPLOY / "alerts.yml")
    promtool("test", "rules", DEPLOY / "alerts_test.yml")
    tested = re.findall(r'alertname="(\w+)"', (DEPLOY / "alerts_test.yml").read_text())
    assert set(tested) == {rule["alert"] for rule in RULES}
    assert all(rule["labels"]["severity"] in ("page", "ticket") for rule in RULES)
    assert all(rule["annotations"]["summary"] for rule in RULES)


def test_the_dashboard_is_current_and_its_queries_parse(tmp_path):
    fresh = subprocess.check_output([sys.executable, ROOT / "tools/dashboard.py"])
    assert json.loads(fresh) == DASHBOARD, "run ./dev docs"
    assert all("$job" in matchers for query in QUERIES for _, matchers in selectors(query))
    rules = [
        {"record": f"panel_{index}", "expr": query.replace("$__rate_interval", "1m")}
        for index, query in enumerate(QUERIES)
    ]
    (tmp_path / "panels.yml").write_text(yaml.dump({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "panels.yml")


def test_an_idle_server_exports_every_series_that_they_name(start_serve, start_nats):
    """Idle, because increase() misses the first count of a series that did not start at 0."""
    public = f"127.0.0.1:{free_port()}"
    server = start_serve(NATS_URL=start_nats().url, HOLDS_MONITOR="on", PUBLIC_ADDR=public)
    expressions = QUERIES + [rule["expr"] for rule in RULES]
    deadline = time.monotonic() + 30
    while True:  # Gauges that come from the database appear after its first check.
        families = text_string_to_metric_families(server.probe("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        missing = [fault for each in expressions for fault in faults(each, samples)]
        if not missing or time.monotonic() > deadline:
            break
        time.sleep(0.1)
    assert missing == []

    wrong = 'sum by (lanes) (rate(tbgw_errors_total{code="busy"}[5m])) / tbgw_nothing > 0'
    assert faults(wrong, samples) == ['tbgw_errors_total{code="busy"}', "tbgw_nothing{}", "lanes"]
