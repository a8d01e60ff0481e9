"""Fails if a folder of src/ includes a header from a folder listed below it."""

import re
import sys
from pathlib import Path

LAYERS = [
    "base",
    "brazil",
    "net",
    "ledger",
    "gateway",
    "db",
    "events",
    "money",
    "onboarding",
    "api",
    "cli",
]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def faults(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*.[ch]")):
        name = path.relative_to(source)
        if name.parts[0] not in LAYERS:
            found.append(f"{name}: its folder is not one of {', '.join(LAYERS)}")
            continue
        below = LAYERS[LAYERS.index(name.parts[0]) + 1 :]
        for header in INCLUDE.findall(path.read_text()):
            parts = header.split("/")
            if ".." in parts:
                found.append(f"{name}: include {header} by its path from src/")
            elif parts[0] in below:
                found.append(f"{name}: {name.parts[0]}/ may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
