"""The benchmarks. A module with a `main(arguments)` is one: `./dev bench NAME` runs it."""
