import pytest

from harness.relay import Relay
from harness.wire import WireClient


@pytest.fixture
def dial(stack):
    """Connects a registered wire client to a server's native port."""

    def dial(server):
        client = stack.enter_context(WireClient(server.native_address))
        client.register()
        return client

    return dial


@pytest.fixture
def upstream(start_lastro):
    """A ledger of the test's own, which it may pause, and which counts the requests it gets."""
    return start_lastro(native=True)


@pytest.fixture
def relay(stack, upstream):
    return stack.enter_context(Relay(upstream.native_address))


@pytest.fixture
def start_pooler(start_lastro, upstream):
    """Starts a lastro that takes `upstream` for a TigerBeetle cluster."""
    return lambda **settings: start_lastro(
        native=True, **{"TB_ADDRESSES": upstream.native_address, **settings}
    )
