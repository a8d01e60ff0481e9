"""Prints deploy/dashboard.json. To add a panel, add it to ROWS and run `./dev docs`.

A query names a metric with braces, as in tbgw_inflight{} or tbgw_errors_total{code="overloaded"},
and the dashboard's choice of job and instances is put inside them.
"""

import json
import re
from typing import Any

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
SELECTION = 'job=~"$job",instance=~"$instance"'
COLUMNS, WIDTH, HEIGHT = 3, 8, 8

Query = tuple[str, str]  # The expression and its legend.


def total(expression: str, by: str, how: str = "sum") -> Query:
    return f"{how} by ({by}) ({expression})", " ".join(f"{{{{{each}}}}}" for each in by.split(", "))


def rate(counter: str, by: str) -> Query:
    return total(f"rate({counter}[$__rate_interval])", by)


def quantile(share: float, histogram: str, by: str) -> Query:
    buckets = f"sum by (le, {by}) (rate({histogram}_bucket{{}}[$__rate_interval]))"
    return f"histogram_quantile({share}, {buckets})", f"{{{{{by}}}}} p{share * 100:g}"


def highest(gauge: str, legend: str) -> Query:
    """For what every instance reads from the same database or ledger, and so must not be added."""
    return f"max({gauge})", legend


# A panel is its title, its Grafana unit and its queries.
ROWS: dict[str, list[tuple[str, str, *tuple[Query, ...]]]] = {
    "Calls": [
        ("Calls", "reqps", rate("tbgw_rpc_duration_ms_count{}", "operation")),
        (
            "Latency",
            "ms",
            quantile(0.5, "tbgw_rpc_duration_ms", "operation"),
            quantile(0.99, "tbgw_rpc_duration_ms", "operation"),
        ),
        ("Accounts and transfers, by outcome", "ops", rate("tbgw_events_total{}", "outcome")),
        ("Errors", "reqps", rate("tbgw_errors_total{}", "code")),
        ("Refused by the transport", "reqps", rate("lastro_requests_refused_total{}", "code")),
        ("Connections", "short", total("lastro_connections{}", "listener")),
    ],
    "Ledger": [
        ("Round trip", "ms", quantile(0.99, "tbgw_tb_roundtrip_ms", "lane")),
        ("Wait in the queue", "ms", quantile(0.99, "tbgw_queue_wait_ms", "lane")),
        ("Events in a batch", "short", quantile(0.5, "tbgw_batch_size_estimate", "lane")),
        ("Calls in flight", "short", total("tbgw_inflight{}", "instance")),
        (
            "Breakers: 0 closed, 1 half open, 2 open",
            "short",
            total("tbgw_breaker_state{}", "instance, lane", "max"),
        ),
        (
            "Sessions replaced in the last hour",
            "short",
            total("increase(tbgw_client_recreations_total{}[1h])", "instance"),
        ),
        ("Stuck holds: -1 is unknown", "short", total("tbgw_stuck_holds{}", "instance", "max")),
    ],
    "Database": [
        ("Reachable", "bool_yes_no", total("lastro_db_up{}", "instance", "min")),
        ("Wait for a worker", "ms", quantile(0.99, "lastro_db_wait_ms", "queue")),
        ("Time of a batch", "ms", quantile(0.99, "lastro_db_run_ms", "queue")),
        ("Jobs, by their end", "ops", rate("lastro_db_jobs_total{}", "end")),
        ("Failed transactions", "ops", rate("lastro_db_failures_total{}", "fault")),
        ("Busy workers", "short", total("lastro_db_workers_busy{}", "instance")),
    ],
    "Events": [
        ("Backlog", "short", total("lastro_events_backlog{}", "stage", "max")),
        ("Oldest waiting event", "ms", total("lastro_events_oldest_age_ms{}", "stage", "max")),
        ("Published to JetStream", "ops", rate("lastro_jetstream_publishes_total{}", "result")),
        ("Webhook attempts", "ops", rate("lastro_webhook_attempts_total{}", "outcome")),
        ("Inbox", "ops", rate("lastro_inbox_messages_total{}", "outcome")),
        (
            "Waiting to be handled",
            "short",
            highest("lastro_dead_letters_open{}", "dead letters"),
            highest("lastro_inbox_backlog{}", "inbox messages"),
        ),
    ],
    "Money": [
        ("Payments that entered each state", "ops", rate("lastro_payments_total{}", "state")),
        (
            "Payments settled or received",
            "ops",
            rate('lastro_payments_total{state=~"settled|received"}', "kind, state"),
        ),
        ("Stuck payments", "short", highest("lastro_payments_stuck{}", "stuck")),
        ("Books halted", "bool_yes_no", highest("lastro_books_halted{}", "halted")),
        ("Open findings", "short", total("lastro_findings_open{}", "kind", "max")),
        (
            "Alerts and divergences in the last hour",
            "short",
            total("increase(lastro_money_alerts_total{}[1h])", "code"),
            ("sum(increase(lastro_money_divergences_total{}[1h]))", "divergences"),
        ),
        (
            "Since the last reconciliation",
            "s",
            ("time() - max(lastro_reconciled_timestamp_seconds{} > 0)", "age"),
        ),
        ("Schedules behind", "s", highest("lastro_schedules_late_seconds{}", "late")),
        (
            "Requests kept from the rail",
            "ops",
            rate("lastro_rail_requests_withheld_total{}", "outcome"),
        ),
    ],
    "Public listener": [
        ("Rate limits", "reqps", rate("lastro_limit_decisions_total{}", "action, verdict")),
        ("Passwords waiting", "short", total("lastro_passwords_waiting{}", "instance")),
        ("Wait to be hashed", "ms", quantile(0.99, "lastro_password_wait_ms", "instance")),
        ("Time of a hash", "ms", quantile(0.5, "lastro_password_hash_ms", "instance")),
        ("Passwords turned away", "ops", rate("lastro_passwords_shed_total{}", "instance")),
        ("Hashed at normal priority", "ops", rate("lastro_passwords_starved_total{}", "instance")),
    ],
}


def target(index: int, query: Query) -> dict[str, str]:
    expression = re.sub(r"\{(.*?)\}", lambda m: f"{{{SELECTION},{m[1]}".rstrip(",") + "}", query[0])
    return {"refId": chr(ord("A") + index), "expr": expression, "legendFormat": query[1]}


def panels() -> list[dict[str, Any]]:
    made: list[dict[str, Any]] = []
    top = 0
    for row, charts in ROWS.items():
        place = {"x": 0, "y": top, "w": COLUMNS * WIDTH, "h": 1}
        made.append({"type": "row", "title": row, "gridPos": place})
        for index, (title, unit, *queries) in enumerate(charts):
            line, column = divmod(index, COLUMNS)
            place = {"x": column * WIDTH, "y": top + 1 + line * HEIGHT, "w": WIDTH, "h": HEIGHT}
            made.append(
                {
                    "type": "timeseries",
                    "title": title,
                    "gridPos": place,
                    "datasource": SOURCE,
                    "fieldConfig": {"defaults": {"unit": unit}, "overrides": []},
                    "targets": [target(*each) for each in enumerate(queries)],
                }
            )
        top = place["y"] + place["h"]
    return [{"id": number, **panel} for number, panel in enumerate(made, 1)]


def variable(name: str, series: str) -> dict[str, Any]:
    return {
        "name": name,
        "type": "query",
        "datasource": SOURCE,
        "query": f"label_values({series}, {name})",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
    }


if __name__ == "__main__":
    variables = [
        {"name": "datasource", "type": "datasource", "query": "prometheus"},
        variable("job", "tbgw_inflight"),
        variable("instance", 'tbgw_inflight{job=~"$job"}'),
    ]
    dashboard = {
        "uid": "lastro",
        "title": "lastro",
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-1h", "to": "now"},
        "templating": {"list": variables},
        "panels": panels(),
    }
    print(json.dumps(dashboard, indent=1))
