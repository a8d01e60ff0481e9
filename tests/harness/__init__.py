"""Starts real servers on loopback and talks to them, for the tests, gates and benchmarks."""
