"""gRPC's health service and the HTTP probes, none of which needs a token."""

import json

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from harness.grpc_client import GrpcLedger
from harness.http_client import Refused

LEDGER = HealthCheckRequest(service="lastro.ledger.v1.Ledger")
STRANGER = HealthCheckRequest(service="lastro.ledger.v1.Nothing")


@pytest.fixture
def server(start_lastro):
    """Not the shared one, where other tests' servers have calls in flight."""
    return start_lastro()


@pytest.fixture
def health(server):
    with GrpcLedger(server) as client:
        yield HealthStub(client.channel)


def test_a_working_server_says_so(health, server):
    assert health.Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
    assert health.Check(LEDGER).status == HealthCheckResponse.SERVING
    assert server.probe("/healthz") == (200, "ok\n")
    assert server.probe("/readyz") == (200, "ready\n")
    assert server.metric("tbgw_inflight") == 0


def test_an_unknown_service_is_told_apart(health):
    with pytest.raises(grpc.RpcError) as error:
        health.Check(STRANGER)
    assert error.value.code() == grpc.StatusCode.NOT_FOUND
    assert next(health.Watch(STRANGER)).status == HealthCheckResponse.SERVICE_UNKNOWN


def test_an_open_watch_does_not_hold_up_a_stop(start_lastro):
    server = start_lastro()
    with GrpcLedger(server) as client:
        watches = [HealthStub(client.channel).Watch(LEDGER) for _ in range(3)]
        assert [next(watch).status for watch in watches] == [HealthCheckResponse.SERVING] * 3
        watches[1].cancel()
        server.stop()
        assert watches[0].code() != grpc.StatusCode.DEADLINE_EXCEEDED


def test_readiness_follows_the_ledger_and_liveness_does_not(start_lastro):
    upstream = start_lastro(native=True)
    server = start_lastro(TB_ADDRESSES=upstream.native_address, READ_DEADLINE_MS=200)
    with GrpcLedger(server) as client:
        health = HealthStub(client.channel)
        watch = health.Watch(LEDGER, timeout=100)
        assert next(watch).status == HealthCheckResponse.SERVING

        with upstream.paused():
            with pytest.raises(Refused) as refusal:
                client.lookup_accounts([1])
            assert refusal.value.status == grpc.StatusCode.UNAVAILABLE
            assert next(watch).status == HealthCheckResponse.NOT_SERVING
            assert health.Check(LEDGER).status == HealthCheckResponse.NOT_SERVING
            status, page = server.probe("/readyz")
            assert (status, json.loads(page)["detail"]) == (503, "the ledger is not answering")
            assert server.probe("/healthz")[0] == 200
        assert next(watch).status == HealthCheckResponse.SERVING
