"""The ledger over HTTP/JSON, in the terms of harness.records."""

import httpx

WORDS = {"outcome", "status", "reason", "flags"}


class Refused(Exception):
    """An error in place of results, from either protocol."""

    def __init__(self, status, code, detail, not_sent, retry_after=None):
        super().__init__(f"{status} {code}: {detail}")
        self.status = status
        self.code = code
        self.detail = detail
        self.not_sent = not_sent
        self.retry_after = retry_after


class LedgerClient:
    """The eight operations over `call(operation, request, timeout)`, which returns the response.

    Options are the request's other fields, such as bulk=True, and `timeout` in seconds.
    """

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _results(self, operation, request, timeout=None, **options):
        return self.call(operation, {**request, **options}, timeout)["results"]

    def create_accounts(self, accounts, **options):
        return self._results("create_accounts", {"accounts": accounts}, **options)

    def create_transfers(self, transfers, **options):
        return self._results("create_transfers", {"transfers": transfers}, **options)

    def lookup_accounts(self, ids, **options):
        """One account, or None, for each id."""
        results = self._results("lookup_accounts", {"ids": ids}, **options)
        assert [result["id"] for result in results] == list(ids)
        return [result["account"] if result["found"] else None for result in results]

    def lookup_transfers(self, ids, **options):
        results = self._results("lookup_transfers", {"ids": ids}, **options)
        assert [result["id"] for result in results] == list(ids)
        return [result["transfer"] if result["found"] else None for result in results]

    def get_account_transfers(self, **fields):
        return self._results("get_account_transfers", {}, **fields)

    def get_account_balances(self, **fields):
        return self._results("get_account_balances", {}, **fields)

    def query_accounts(self, **fields):
        return self._results("query_accounts", {}, **fields)

    def query_transfers(self, **fields):
        return self._results("query_transfers", {}, **fields)


def _to_json(value):
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    return str(value) if isinstance(value, int) and value >= 2**32 else value


def _from_json(pairs):
    return {k: int(v) if isinstance(v, str) and k not in WORDS else v for k, v in pairs.items()}


class HttpLedger(LedgerClient):
    response_hooks = ()  # The tests hold every answer to the OpenAPI document here.

    def __init__(self, server, **client_options):
        self.http = httpx.Client(
            **{
                "base_url": server.url,
                "headers": {"Authorization": f"Bearer {server.token}"},
                "timeout": 60,
                "trust_env": False,
                "verify": False,
                "event_hooks": {"response": self.response_hooks},
                **client_options,
            }
        )

    def close(self):
        self.http.close()

    def call(self, operation, request, timeout=None):
        headers = {"Request-Timeout-Ms": str(round(timeout * 1000))} if timeout else {}
        response = self.http.post(
            f"/v1/ledger/{operation}", json=_to_json(request), headers=headers
        )
        if response.status_code != 200:
            problem = response.json()
            raise Refused(
                response.status_code,
                problem["code"],
                problem["detail"],
                problem.get("not_sent", False),
                response.headers.get("Retry-After"),
            )
        return response.json(object_hook=_from_json)
