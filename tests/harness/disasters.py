"""Backs a database up, restores it, and runs the operator's commands, as docs/disasters.md says."""

import json
import subprocess

from harness.lastro import run_lastro
from harness.postgres import PROGRAMS


def back_up(database, path):
    subprocess.run(
        [PROGRAMS / "pg_dump", "--format=custom", f"--file={path}", database.url], check=True
    )
    return path


def restore(database, path):
    """In place, and under whoever is connected."""
    words = ["--clean", "--if-exists", "--single-transaction", f"--dbname={database.url}", path]
    subprocess.run([PROGRAMS / "pg_restore", *words], check=True)


def swap_for_backup(postgres, database, backup):
    """As a failover to a copy that is behind would: same address, and no connection survives."""
    copy = postgres.create_database()
    restore(copy, backup)
    postgres.drop(database)
    postgres.admin.query(f"ALTER DATABASE {copy.name} RENAME TO {database.name}")


def command(server, *words, timeout=120, token=None):
    settings = {"LASTRO_URL": server.url, "LASTRO_TOKEN": token or server.token}
    return run_lastro(*words, timeout=timeout, **settings)


def report(server, *words, status=0, **options):
    run = command(server, *words, "--json", **options)
    assert run.returncode == status, run.stdout[:2000] + run.stderr
    return json.loads(run.stdout)


def reconcile_restore(server):
    """Shows the difference, adopts it and resumes. Returns what was shown."""
    shown = report(server, "restore", "show", status=3)
    report(server, "restore", "adopt", "--through", shown["through"], "--reason", "Restored")
    report(server, "restore", "resume", "--reason", "Compared")
    return shown


def write_wallets(path, count, balance="10,00", first=1):
    """A file as a spreadsheet saves it. Returns the wallets' branches and numbers."""
    wallets = [{"branch": "0007", "number": str(number)} for number in range(first, first + count)]
    with path.open("w") as file:
        file.write("Agência;Conta;Nome;CPF/CNPJ;Saldo\n")
        file.writelines(
            f"7;{each['number']};Titular {each['number']};390.533.447-05;{balance}\n"
            for each in wallets
        )
    return wallets
