"""Usage: settings_page.py BINARY PAGE

Rewrites the page below its marker, from the binary's --help, which comes from the settings table.
"""

import re
import subprocess
import sys
from pathlib import Path

MARKER = "<!-- ./dev docs writes the rest from src/base/settings_table.h -->\n"
OPTION = re.compile(
    r"^  (?P<flag>--\S+?)(?: N| TEXT)?(?:, (?P<variable>\w+))?\n"
    r" {8}(?P<help>.*?)(?: \(default (?P<default>[^;)]*)(?:; (?P<range>[^)]*))?\))?$",
    re.MULTILINE,
)


def help_of(*words: str) -> str:
    return subprocess.run([*words, "--help"], capture_output=True, text=True, check=True).stdout


def row_of(option: re.Match[str]) -> str:
    names = [f"`{option[key]}`" if option[key] else "" for key in ("flag", "variable", "default")]
    meaning = option["help"] + (f" ({option['range']})" if option["range"] else "")
    return "| " + " | ".join([*names, meaning.replace("|", "\\|")]) + " |\n"


def tables(binary: str) -> str:
    commands_by_row: dict[str, list[str]] = {}
    for command in re.findall(r"^  ([\w-]+) ", help_of(binary), re.MULTILINE):
        for option in OPTION.finditer(help_of(binary, command)):
            commands_by_row.setdefault(row_of(option), []).append(f"`{command}`")
    sections: dict[str, str] = {}
    for row, commands in commands_by_row.items():
        title = ", ".join(commands)
        sections[title] = sections.get(title, "") + row
    head = "| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n"
    return "".join(f"\n## For {title}\n\n{head}{rows}" for title, rows in sections.items())


if __name__ == "__main__":
    page = Path(sys.argv[2])
    page.write_text(page.read_text().partition(MARKER)[0] + MARKER + tables(sys.argv[1]))
