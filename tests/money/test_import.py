"""Moving existing wallets in."""

from datetime import UTC, datetime

import pytest

from harness.disasters import command, report, write_wallets
from harness.http_client import HttpLedger
from harness.money import CPF, accepted, pix_credit, refusal
from harness.process import wait_until
from harness.records import account, new_id, outcomes, transfer

SPREADSHEET = """Carteiras exportadas em 01/03/2027

Agência;Conta;DV;Nome;CPF/CNPJ;Saldo;Situação;Verificada
12;{0};X;"Silva; João";390.533.447-05;R$ 1.234,56;Ativa;Sim
12;{1};0;Açaí Ltda;12.ABC.345/01DE-35;0,00;BLOQUEADA;NÃO
"""


def number():
    return str(new_id() % 10**14 + 10**14)


def find(bank, wanted):
    id = bank.database.value("SELECT id::text FROM lastro.wallets WHERE number = %s", wanted)
    return bank.get(f"/v1/wallets/{id}")


def exists(bank, wanted):
    return bank.database.value("SELECT count(*) FROM lastro.wallets WHERE number = %s", wanted) > 0


def row(**fields):
    return {"branch": "12", "number": number(), "name": "Titular", "tax_id": CPF, **fields}


def try_import(bank, rows, **fields):
    return bank.try_post("/v1/wallet-imports", {"wallets": rows, "reason": "Moving in", **fields})


def test_a_spreadsheet_gives_wallets_that_can_receive_and_pay_at_once(bank, tmp_path):
    first, second = number(), number()
    file = tmp_path / "contas.csv"
    file.write_bytes(SPREADSHEET.format(first, second).replace("\n", "\r\n").encode("cp1252"))
    expected = {"added": 2, "present": 0, "balance": "1234.56", "refusals": []}
    assert report(bank.server, "wallets", "import", file, "--dry-run") == {
        "imported": False,
        **expected,
    }
    assert not exists(bank, f"{first}X")
    run = command(bank.server, "wallets", "import", file, "--reason", f"Batch {first}")
    assert run.stdout == "Imported 2 wallets, with R$ 1234.56 in all. Already here: 0.\n"

    wallet, other = find(bank, f"{first}X"), find(bank, f"{second}0")
    assert (wallet["branch"], wallet["holder"]) == ("0012", {"name": "Silva; João", "tax_id": CPF})
    assert (other["state"], other["verified"]) == ("blocked", False)
    assert other["holder"] == {"name": "Açaí Ltda", "tax_id": "12ABC34501DE35"}
    assert refusal(bank.try_pay(wallet, "1234.57")) == (422, "insufficient_balance")
    bank.pay(wallet, "1234.56")
    bank.tell(pix_credit(wallet, "1.00"))

    again = report(bank.server, "wallets", "import", file)
    assert (again["added"], again["present"]) == (0, 2)
    assert bank.balance(wallet) == ("1.00", "1234.56")
    actions = "SELECT action, subject FROM lastro.actions WHERE why = %s"
    assert bank.database.query(actions, f"Batch {first}") == [("wallets.import", "2 wallets")]


def test_a_column_headed_blocked_blocks(bank, tmp_path):
    numbers, file = [number(), number()], tmp_path / "contas.csv"
    lines = "Ag;Conta;Nome;CPF;Saldo;Bloqueada\n12;{};A;{cpf};0,00;Sim\n12;{};B;{cpf};0,00;{}\n"
    file.write_text(lines.format(*numbers, "talvez", cpf=CPF))
    run = command(bank.server, "wallets", "import", file)
    assert (run.returncode, run.stdout) == (1, "line 3: blocked must be yes or no\n")
    file.write_text(lines.format(*numbers, "Não", cpf=CPF))
    assert report(bank.server, "wallets", "import", file)["added"] == 2
    assert [find(bank, each)["state"] for each in numbers] == ["blocked", "active"]


def test_a_refusal_is_listed_though_its_cause_was_cut_inside_a_character(bank):
    rows = [row(balance="1.00", **{"a" + "ç" * 30: 1})]
    [refused] = try_import(bank, rows).json()["refusals"]
    assert refused["detail"].startswith("a" + "ç" * 19 + "? is not one of")


def test_every_refusal_has_its_line_and_cause_and_nothing_is_written(bank, tmp_path):
    taken, good, earlier = bank.open_wallet(), number(), row(balance="1.00")
    accepted(try_import(bank, [earlier]))
    lines = [
        ("12", good, "A", CPF, "1,00", ""),
        ("12", number(), "A", CPF, "1.234", ""),
        ("12", number(), "A", "390.533.447-06", "1,00", ""),
        ("12", number(), "", CPF, "-1,00", ""),
        ("12", f"00{good}", "A", CPF, "1,00", ""),
        (taken["branch"], taken["number"], "A", CPF, "1,00", ""),
        ("12", number(), "A", CPF, "1,00", "87654321"),
        ("12", earlier["number"], "Titular", CPF, "2,00", ""),
        ("12", number(), "A", CPF, "", ""),
        ("12", "1,23457E+14", "A", CPF, "1,00", ""),
        ("12", number(), "A" * 141, CPF, "1,00", ""),
    ]
    file = tmp_path / "contas.csv"
    file.write_text("branch;number;name;tax_id;balance;ispb\n" + "\n".join(map(";".join, lines)))
    found = report(bank.server, "wallets", "import", file, status=1)["refusals"]
    expected = [
        (3, "balance "),
        (4, "tax_id has wrong check digits"),
        (5, "balance "),
        (5, "name is empty"),
        (6, "line 2 has the same branch and number"),
        (7, "another wallet has this branch and number"),
        (8, "87654321 is not a registered participant"),
        (9, "the wallet is here already"),
        (10, "balance is empty"),
        (11, "number "),
        (12, "name has more than 140 characters"),
    ]
    assert len(found) == len(expected), found
    for each, (line, cause) in zip(found, expected, strict=True):
        assert (each["line"], each["cause"][: len(cause)]) == (line, cause)
    assert not exists(bank, good)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"branch;number;name;tax_id;valor\n1;2;A;{CPF};3,00\n", "no column is headed balance"),
        ("branch;number;name;tax_id;balance\n", "has a header and no wallets"),
        ("branch;name;tax_id;balance\n1;A;2;3\n", "number"),
    ],
)
def test_a_file_that_is_not_a_table_of_wallets_is_refused_whole(bank, tmp_path, text, cause):
    (tmp_path / "contas.csv").write_text(text)
    run = command(bank.server, "wallets", "import", tmp_path / "contas.csv")
    assert (run.returncode, cause in run.stderr) == (1, True), run.stderr


def test_long_names_go_in_smaller_batches(bank, tmp_path):
    file = tmp_path / "contas.csv"
    rows = "".join(f"12;{number()};{'銀' * 140};{CPF};1,00\n" for _ in range(2200))
    file.write_text("Agência;Conta;Nome;CPF;Saldo\n" + rows)
    assert report(bank.server, "wallets", "import", file, "--dry-run")["added"] == 2200


def test_one_refused_wallet_keeps_its_batch_out(bank):
    rows = [row(balance="1.00"), row(balance="1.0"), "wallet"]
    response = try_import(bank, [*rows, rows[0]])
    assert refusal(response) == (422, "import_refused")
    codes = [(each["index"], each["code"]) for each in response.json()["refusals"]]
    assert codes == [(1, "invalid_field"), (2, "invalid_field"), (3, "repeated")]
    assert not exists(bank, rows[0]["number"])


def test_an_import_that_was_cut_short_is_finished_by_running_it_again(start_bank, tmp_path):
    bank = start_bank()
    write_wallets(tmp_path / "part.csv", 1500, first=3000)
    write_wallets(tmp_path / "whole.csv", 4500)
    report(bank.server, "wallets", "import", tmp_path / "part.csv")
    whole = report(bank.server, "wallets", "import", tmp_path / "whole.csv")
    assert (whole["added"], whole["present"], whole["balance"]) == (3000, 1500, "30000.00")
    totals = "SELECT count(*), min(settled), max(settled) FROM lastro.wallets"
    assert bank.database.query(totals) == [(4500, 100_000, 100_000)]
    bank.audit()


class OldSystem:
    """Keeps accounts on the money path's ledger, from before lastro."""

    def __init__(self, ledger, number):
        self.ledger, self.number = ledger, number
        self.source = self.open(flags=[])

    def open(self, units=0, **fields):
        fields = {"ledger": self.number, "flags": ["debits_must_not_exceed_credits"], **fields}
        record = account(**fields)
        assert outcomes(self.ledger.create_accounts([record])) == ["created"]
        if units:
            self.move(self.source, record["id"], units)
        return record["id"]

    def move(self, debit, credit, units, count=1, **fields):
        moves = [transfer(debit, credit, units, ledger=self.number, **fields) for _ in range(count)]
        assert set(outcomes(self.ledger.create_transfers(moves))) == {"created"}

    def cut_over(self):
        """An instant after all that it has done, and before all that it will do."""
        [newest] = self.ledger.lookup_accounts([self.open()])
        milliseconds = newest["timestamp"] // 10**6 + 1
        wait_until(lambda: datetime.now(UTC).timestamp() * 1000 > milliseconds + 2, "time to pass")
        return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")


@pytest.fixture
def adopting(start_bank, embedded_server, stack):
    bank = start_bank()
    return bank, OldSystem(stack.enter_context(HttpLedger(embedded_server)), bank.ledger_number())


def test_an_adopted_account_is_guarded_from_its_first_payment(adopting, tmp_path):
    bank, old = adopting
    id = old.open(500_000)
    old.move(id, old.source, 120_000)
    file = tmp_path / "contas.csv"
    file.write_text(f"branch,number,name,tax_id,ledger_account_id\n1,77,A,{CPF},{id}\n")
    [refused] = report(bank.server, "wallets", "import", file, status=1)["refusals"]
    assert "needs a cut-over" in refused["cause"]
    words = ["wallets", "import", file, "--cut-over", old.cut_over()]
    assert report(bank.server, *words)["balance"] == "38.00"

    wallet = find(bank, "77")
    assert (wallet["ledger_account_id"], wallet["balance"]["divergent"]) == (str(id), False)
    old.move(old.source, id, 990_000)
    assert refusal(bank.try_pay(wallet, "38.01")) == (422, "insufficient_balance")
    bank.judge(bank.pay(wallet, "30.00"), "settled")
    assert report(bank.server, *words)["present"] == 1
    assert bank.balance(wallet) == ("8.00", "0.00")


def test_an_account_that_could_not_be_guarded_is_not_adopted(adopting):
    bank, old = adopting
    held, awaiting, moving, owned = (old.open(10_000) for _ in range(4))
    old.move(held, awaiting, 100, flags=["pending"])
    cases = {
        "account_not_found": row(ledger_account_id=new_id()),
        "wrong_ledger": row(ledger_account_id=old.open(ledger=7)),
        "account_unguarded": row(ledger_account_id=old.source),
        "open_holds": row(ledger_account_id=held),
        "open_holds ": row(ledger_account_id=awaiting),
        "moved_since_cut_over": row(ledger_account_id=moving),
        "balance_differs": row(ledger_account_id=old.open(10_000), balance="100.00"),
        "ledger_account_taken": row(ledger_account_id=owned),
        "invalid_field": row(ledger_account_id=bank.chart_account_id(1)),
    }
    cut_over = old.cut_over()
    accepted(try_import(bank, [row(ledger_account_id=str(owned))], cut_over=cut_over))
    old.move(moving, old.source, 100)
    cases["moved_since_cut_over "] = row(ledger_account_id=old.open())
    rows = [
        {**each, "ledger_account_id": str(each["ledger_account_id"])} for each in cases.values()
    ]
    found = accepted(try_import(bank, rows, cut_over=cut_over, dry_run=True))["refusals"]
    assert [each["code"] for each in found] == [code.strip() for code in cases]
    future = try_import(bank, rows, cut_over="2199-01-01T00:00:00Z")
    assert refusal(future) == (422, "invalid_field")


def test_a_busy_ledger_does_not_hide_a_transfer_after_the_cut_over(adopting):
    bank, old = adopting
    quiet, moving, busy = (old.open(10_000) for _ in range(3))
    cut_over = old.cut_over()
    old.move(old.source, busy, 1, count=4200)
    old.move(moving, old.source, 100)
    rows = [row(ledger_account_id=str(id)) for id in (quiet, moving)]
    checked = accepted(try_import(bank, rows, cut_over=cut_over, dry_run=True))
    assert [(each["index"], each["code"]) for each in checked["refusals"]] == [
        (1, "moved_since_cut_over")
    ]
    assert (checked["added"], checked["balance_centavos"]) == (1, 100)
