import sys

from bench.servers import require_tigerbeetle
from gates import (
    books,
    bursts,
    disasters,
    events,
    fuzz,
    hop,
    kills,
    overload,
    payments,
    scans,
    soak,
    stalls,
)
from gates.runner import Gate, main

GATES = [
    Gate("stalls", stalls.run, require_tigerbeetle),
    Gate("hop", hop.run, require_tigerbeetle),
    Gate("bursts", bursts.run, require_tigerbeetle),
    Gate("scans", scans.run, require_tigerbeetle),
    Gate("overload", overload.run, require_tigerbeetle),
    # After the timed gates, so that they meet a ledger of much the same size as when run alone.
    Gate("kills", kills.run, require_tigerbeetle),
    Gate("payments", payments.run, require_tigerbeetle),
    Gate("books", books.run, require_tigerbeetle),
    Gate("rebuild", disasters.run_rebuild, require_tigerbeetle),
    Gate("restore", disasters.run_restore, require_tigerbeetle),
    Gate("events", events.run),
    Gate("fuzz", fuzz.run, require_tigerbeetle),
    Gate("soak", soak.run, require_tigerbeetle, by_default=False),
]

sys.exit(main(GATES, sys.argv[1:]))
