"""Usage: settings_page.py BINARY PAGE

Rewrites the page below its marker, from the binary's --help.
"""

import sys
from pathlib import Path

from command_help import Option, options_by_commands, read_commands

MARKER = "<!-- ./dev docs writes the rest from src/base/settings_table.h -->\n"
HEAD = "| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n"


def row_of(option: Option) -> str:
    names = [f"`{name}`" if name else "" for name in (option.flag, option.variable, option.default)]
    return "| " + " | ".join([*names, option.meaning.replace("|", "\\|")]) + " |\n"


def tables(binary: str) -> str:
    return "".join(
        f"\n## For `{'`, `'.join(names)}`\n\n{HEAD}{''.join(map(row_of, options))}"
        for names, options in options_by_commands(read_commands(binary)).items()
    )


if __name__ == "__main__":
    page = Path(sys.argv[2])
    page.write_text(page.read_text().partition(MARKER)[0] + MARKER + tables(sys.argv[1]))
