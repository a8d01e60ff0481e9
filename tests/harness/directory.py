"""Joins a region to a directory, as an operator does."""

from harness.money import accepted

# For a region whose directory is on loopback.
REGION_SETTINGS = {"WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1"}


def join(region, directory, name):
    """Both are clients. Returns the region's secret."""
    path = f"/v1/directory/regions/{name}"
    hook = {"url": f"{directory.server.url}{path}/events", "event_types": ["wallet.*"]}
    secret = accepted(region.http.post("/v1/webhooks", json=hook), 201)["secret"]
    accepted(directory.http.put(path, json={"secret": secret, "reason": "a new region"}))
    return secret
