"""docs/operating.md names the metrics and log events that lastro really has."""

import re

from prometheus_client.parser import text_string_to_metric_families

from harness.process import ROOT, free_port
from harness.public import public_settings

MANUAL = (ROOT / "docs/operating.md").read_text()

# These have tables of their own.
OWN_PAGES = ("database", "events", "webhooks", "inbox")


def table(first_heading):
    """The cells of each row of the table whose first column has this heading."""
    text = MANUAL.split(f"\n| {first_heading} |")[1].split("\n\n")[0]
    return [line.split("|")[1:-1] for line in text.splitlines()[2:]]


def quoted(cell):
    return re.findall(r"`(\w+)`", cell)


def metrics_of(server):
    return {
        family.name + ("_total" if family.type == "counter" else ""): (
            family.type,
            {label for sample in family.samples for label in sample.labels} - {"le"},
        )
        for family in text_string_to_metric_families(server.probe("/metrics")[1])
    }


def test_the_table_of_metrics_is_what_is_exported(start_lastro, start_serve):
    gateway = start_lastro(NATIVE_ADDR=f"127.0.0.1:{free_port()}", HOLDS_MONITOR="true")
    own_pages = "".join((ROOT / f"docs/{page}.md").read_text() for page in OWN_PAGES)
    served = metrics_of(start_serve(**public_settings()))
    exported = metrics_of(gateway) | {
        name: shape for name, shape in served.items() if f"`{name}" not in own_pages
    }
    documented = {
        quoted(name)[0]: (kind.strip(), set(quoted(labels)))
        for name, kind, labels, _ in table("Metric")
    }
    assert documented == exported
    assert set(re.findall(r"\btbgw_\w+", MANUAL)) <= exported.keys()


def test_the_log_events_to_alert_on_exist():
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    logged = set(re.findall(r'LOG\([^,]+,\s*"(\w+)"', sources))
    documented = {event for row in table("`event`") for event in quoted(row[0])}
    assert documented and documented <= logged
