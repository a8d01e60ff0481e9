"""The gates: faults and loads on real servers, each held to fixed limits. `./dev gates` runs them,
and docs/gates.md describes the method."""
