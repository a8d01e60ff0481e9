"""Makes one transfer and learns how it ended. See README.md."""

import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request

URL = os.environ.get("LASTRO_URL", "http://127.0.0.1:8080") + "/v1/ledger/create_transfers"
HEADERS = {"Authorization": "Bearer " + os.environ["LASTRO_TOKEN"]}
TIMEOUT_S = 15  # Longer than lastro's own deadline, so that its answer arrives.
TRIES = int(os.environ.get("TRIES", "6"))


def send(body: bytes) -> tuple[str, str]:
    """One try: its outcome or not_sent, and why."""
    request = urllib.request.Request(URL, body, HEADERS)
    try:
        try:
            response = urllib.request.urlopen(request, timeout=TIMEOUT_S)
        except urllib.error.HTTPError as error:
            problem = json.load(error)
            # A status proves nothing: a proxy may have given it after the write was applied.
            if problem["not_sent"] is True:
                return "not_sent", problem["code"]
            raise
        result = json.load(response)["results"][0]
        return result["outcome"], result.get("reason", "")
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        return "unknown", "no_answer"


def settle(transfer: dict[str, str | int]) -> tuple[str, str]:
    body = json.dumps({"transfers": [transfer]}).encode()  # Every try sends the same id.
    verdict = ("not_sent", "")
    for attempt in range(TRIES):
        if attempt > 0:
            time.sleep(min(0.05 * 2**attempt, 3))
        outcome, reason = send(body)
        if outcome in ("created", "exists"):
            return "applied", ""
        if outcome == "failed":
            return "failed", reason
        # not_sent speaks for its own try, so it never clears the doubt of an earlier one.
        if verdict[0] != "unknown":
            verdict = ("not_sent" if outcome == "not_sent" else "unknown", reason)
    return verdict


if __name__ == "__main__":
    fields = ("id", "debit_account_id", "credit_account_id", "amount")
    given = dict(zip(fields, sys.argv[1:], strict=True))
    verdict, reason = settle({**given, "ledger": 1, "code": 1})
    print(f"{verdict} {reason}".strip())
    sys.exit({"applied": 0, "unknown": 3}.get(verdict, 1))
