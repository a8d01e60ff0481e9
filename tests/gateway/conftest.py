from types import SimpleNamespace

import pytest

from harness.process import free_port
from harness.proxy import Proxy


@pytest.fixture
def start_proxied(stack, start_lastro):
    """Starts a gateway that reaches its ledger through libtb_client and a proxy that can break.

    The ledger is `cluster`, or else another lastro's native port, which needs no TigerBeetle.
    """

    def start(cluster=None, **settings):
        port = cluster.ports[0] if cluster else free_port()
        if not cluster:
            start_lastro(NATIVE_ADDR=f"127.0.0.1:{port}")
        proxy = stack.enter_context(Proxy(port))
        settings = {"WRITE_DEADLINE_MS": 50_000, "READ_DEADLINE_MS": 50_000, **settings}
        return SimpleNamespace(
            proxy=proxy, server=start_lastro(TB_ADDRESSES=proxy.port, **settings)
        )

    return start
