"""Reads the binary's --help, which comes from its commands and the settings table, so that what is
written from it cannot go stale."""

import re
import subprocess
from dataclasses import dataclass

_OPTION = re.compile(
    r"^  (?P<flag>--\S+?)(?: (?P<operand>N|TEXT))?(?:, (?P<variable>\w+))?\n"
    r" {8}(?P<help>.*?)(?: \(default (?P<default>[^;)]*)(?:; (?P<range>[^)]*))?\))?$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Option:
    """What an option lacks is an empty string."""

    flag: str
    operand: str
    variable: str
    help: str
    default: str
    range: str

    @property
    def meaning(self) -> str:
        return self.help + (f" ({self.range})" if self.range else "")


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    examples: list[str]
    options: list[Option]
    statuses: list[tuple[str, str]]


def output_of(*words: str) -> str:
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def _read_command(binary: str, name: str, summary: str) -> Command:
    text = output_of(binary, name, "--help")
    examples = text.partition("\nExample:\n")[2].partition("\n\nOptions ")[0]
    return Command(
        name,
        summary,
        [line.removeprefix("  ") for line in examples.splitlines()],
        [Option(**match.groupdict("")) for match in _OPTION.finditer(text)],
        re.findall(r"^  (\d)  (.*)", text.partition("\nExit status:\n")[2], re.MULTILINE),
    )


def read_commands(binary: str) -> list[Command]:
    listed = re.findall(r"^  ([\w-]+) +(.*)", output_of(binary, "--help"), re.MULTILINE)
    return [_read_command(binary, name, summary) for name, summary in listed]


def options_by_commands(commands: list[Command]) -> dict[tuple[str, ...], list[Option]]:
    """Each option once, under the names of all the commands that take it."""
    takers: dict[Option, tuple[str, ...]] = {}
    for command in commands:
        for option in command.options:
            takers[option] = (*takers.get(option, ()), command.name)
    sections: dict[tuple[str, ...], list[Option]] = {}
    for option, names in takers.items():
        sections.setdefault(names, []).append(option)
    return sections
