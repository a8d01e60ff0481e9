import importlib
import pkgutil
import sys

import bench


def main() -> None:
    names = [each.name for each in pkgutil.iter_modules(bench.__path__) if each.name != "__main__"]
    modules = {name: importlib.import_module(f"bench.{name}") for name in names}
    benchmarks = {name: module for name, module in modules.items() if hasattr(module, "main")}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(f"Usage: ./dev bench {'|'.join(benchmarks)} [--help]")
    benchmarks[sys.argv[1]].main(sys.argv[2:])


main()
