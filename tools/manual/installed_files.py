"""Usage: installed_files.py BINARY PREFIX

Fills in packaging/*.in from the binary's --help, writes them under $DESTDIR/PREFIX and prints their
paths.
"""

import gzip
import os
import re
import sys
import textwrap
from pathlib import Path

from command_help import Command, Option, options_by_commands, output_of, read_commands

TEMPLATES = Path(__file__).resolve().parents[2] / "packaging"
UNITS = {"serve": "lastro.service", "gateway": "lastro-gateway.service"}


def filled(template: str, **values: str) -> str:
    return re.sub(r"@(\w+)@", lambda mark: values[mark[1]], (TEMPLATES / template).read_text())


def roff(text: str) -> str:
    """Text that stays text, even at the start of a line, and can be pasted into a shell."""
    marks = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}
    plain = (marks.get(each, each) if each.isascii() else rf"\[u{ord(each):04X}]" for each in text)
    return r"\&" + "".join(plain)


def manual_command(command: Command) -> str:
    examples = "\n".join(map(roff, command.examples))
    return f".TP\n.B {roff(command.name)}\n{roff(command.summary)}\n.IP\n.EX\n{examples}\n.EE"


def manual_option(option: Option) -> str:
    names = rf"\fB{roff(option.flag)}\fR"
    names += rf" \fI{option.operand}\fR" if option.operand else ""
    names += rf", \fB{option.variable}\fR" if option.variable else ""
    default = f"; by default {option.default}" if option.default else ""
    return f".TP\n{names}\n{roff(option.meaning + default)}"


def man_page(commands: list[Command], version: str, prefix: Path) -> str:
    sections = [
        f".SS For {roff(', '.join(names))}\n" + "\n".join(map(manual_option, options))
        for names, options in options_by_commands(commands).items()
    ]
    return filled(
        "lastro.1.in",
        version=version,
        commands="\n".join(map(manual_command, commands)),
        options="\n".join(sections),
        statuses="\n".join(f".TP\n.B {code}\n{roff(text)}" for code, text in commands[0].statuses),
        manual=roff(str(prefix / "share/doc/lastro")),
    )


def comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ")


def configuration(commands: list[Command]) -> str:
    parts = []
    for names, options in options_by_commands(commands).items():
        kept = [each for each in options if each.variable not in ("", "LASTRO_CONFIG")]
        if kept:
            takers = "every command" if len(names) == len(commands) else ", ".join(names)
            parts.append(f"\n\n{comment(f'---- For {takers} ----')}")
        for option in kept:
            default = option.default if option.operand else "false"
            parts.append(f"\n{comment(option.meaning)}\n#{option.variable} = {default}".rstrip())
    return filled("lastro.conf.in", settings="\n".join(parts))


def files(binary: str, prefix: Path) -> dict[str, bytes]:
    commands = read_commands(binary)
    page = man_page(commands, output_of(binary, "--version").strip(), prefix)
    contents = {
        "share/man/man1/lastro.1.gz": gzip.compress(page.encode(), mtime=0),
        "share/lastro/lastro.conf": configuration(commands).encode(),
    }
    for command, unit in UNITS.items():
        contents[f"lib/systemd/system/{unit}"] = filled(
            "lastro.service.in",
            unit=unit,
            command=command,
            binary=str(prefix / "bin/lastro").replace("%", "%%").replace(" ", r"\s"),
            order="Before" if command == "serve" else "After",
            rival=" ".join(other for other in UNITS.values() if other != unit),
        ).encode()
    return contents


if __name__ == "__main__":
    os.umask(0o022)
    prefix = Path(sys.argv[2] or "/").absolute()
    for name, content in files(sys.argv[1], prefix).items():
        path = Path(os.environ.get("DESTDIR", "") + str(prefix / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        print(prefix / name)
