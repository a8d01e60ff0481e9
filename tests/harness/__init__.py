"""Starts real servers on loopback and talks to them, for the tests, gates and benchmarks."""

import os

# Otherwise grpcio restarts its threads in each forked child, and can abort it before the exec.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
