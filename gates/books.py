"""Each kind of discrepancy, planted among many payments under live traffic, is found, and nothing
else is. Then each is mended."""

import uuid
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from bench.money_site import MoneySite, money_site
from gates.rig import PAYMENTS
from gates.runner import Check, Shared
from harness.books import HEADER, SINK, Books, line_in
from harness.http_client import HttpLedger
from harness.lastro import Lastro
from harness.money import NOON, pix_credit
from harness.process import wait_until

LIVE_PER_S = 500
PATIENCE_S = 600
SPLIT_1, SPLIT_2 = 6, 7

# A finding's kind, and the transfer, payment or account that it is about.
Planted = set[tuple[str, str]]


def name(finding: dict) -> tuple[str, str]:
    subject = finding.get("transfer_id") or finding.get("rail_id") or finding["credit"]
    return finding["kind"], subject


def spoil_ledger(books: Books, wallets: list[dict]) -> Planted:
    planted = {
        ("unrecorded_transfer", books.plant_transfer(SINK, wallets[0], "50.00")),
        ("unrecorded_transfer", books.plant_transfer(wallets[1], wallets[2], "0.01")),
        ("orphan_hold", books.plant_transfer(wallets[3], SINK, "2.00", flags=["pending"])),
        ("missing_transfer", books.plant_record(wallets[4], "3.00")),
    }
    books.plant_balance(wallets[5], "0.01")
    divergent = {("divergent_wallet", wallet["id"]) for wallet in wallets[:6]}
    return {(kind, str(id)) for kind, id in planted} | divergent


def spoil_chart(books: Books) -> Planted:
    """A transfer between two accounts of the chart, whose own finding is then lost."""
    subject = uuid.UUID(int=books.plant_transfer(SPLIT_1, SPLIT_2, "1.00"))
    books.reconcile(PATIENCE_S)
    books.database.query("DELETE FROM lastro.findings WHERE subject = %s", subject)
    return {("divergent_account", "split_1"), ("divergent_account", "split_2")}


def spoil_statement(site: MoneySite, books: Books, unheard: dict) -> Planted:
    """Sends the first day's statement, less two lines, with one changed and one added."""
    sql = "SELECT rail_id, id, inbound, amount FROM lastro.payments WHERE created_at < '2027-03-02'"
    rows = books.database.query(sql)
    credits = [(rail_id, "", "in", amount) for rail_id, _, inbound, amount in rows if inbound]
    paid = [(rail_id, id, "out", amount) for rail_id, id, inbound, amount in rows if not inbound]
    phantom, imagined, changed = (part.pop(len(part) // 2) for part in (credits, paid, credits))
    lines = [
        f"{rail_id},{id},{direction},pix,{Decimal(amount) / 10_000:.2f},{NOON}"
        for rail_id, id, direction, amount in [*credits, *paid, (*changed[:3], changed[3] - 100)]
    ]
    path = site.directory / "statement.csv"
    path.write_text("\n".join([HEADER, *lines, line_in(unheard)]))
    run = books.command("reconcile", "statement", path, "--day", "2027-03-01")
    if run.returncode != 3:
        raise RuntimeError(f"the statement ended with {run.returncode}: {run.stderr}")
    return {
        ("unsettled_credit", phantom[0]),
        ("unsettled_payment", imagined[0]),
        ("mismatched_settlement", changed[0]),
        ("missed_settlement", unheard["end_to_end_id"]),
    }


def mend(books: Books, unheard: dict) -> None:
    """Causes first: what is left of the divergent wallets then is an edited row."""
    books.bank.tell(unheard)
    for finding in books.reconcile(PATIENCE_S):
        if finding["kind"] != "divergent_wallet":
            books.adjust(finding, keep="records")
    for finding in books.reconcile(PATIENCE_S):
        books.adjust(finding, keep="records")


def plant_and_find(site: MoneySite, books: Books) -> Iterator[Check]:
    listed = books.database.query("SELECT id::text FROM lastro.wallets ORDER BY random() LIMIT 7")
    wallets = [books.bank.get(f"/v1/wallets/{id}") for (id,) in listed]
    unheard = pix_credit(wallets[6], "8.00")
    with site.live_pix(LIVE_PER_S) as live:
        books.reconcile(PATIENCE_S, full=True)
        yield Check("findings before any is planted", len(books.findings(state="all")), exactly=0)
        planted = spoil_chart(books) | spoil_ledger(books, wallets)
        planted |= spoil_statement(site, books, unheard)
        passes = books.progress()["started"] + 1
        wait_until(lambda: books.progress()["finished"] >= passes, "a paced pass", PATIENCE_S)
        found = Counter(map(name, books.findings()))
    yield Check("live payments meanwhile", live["count"], at_least=LIVE_PER_S)
    kinds = f"{len({kind for kind, _ in planted})} kinds"
    yield Check("planted and found", len(planted & set(found)), exactly=len(planted), beside=kinds)
    others = found - Counter(planted)
    yield Check("other findings", others.total(), exactly=0, beside=str(list(others)[:2] or ""))
    mend(books, unheard)
    yield Check("findings after mending", len(books.reconcile(PATIENCE_S)), exactly=0)


def run(_: Shared) -> Iterator[Check]:
    with (
        money_site(RECONCILE_INTERVAL_MS=100) as site,
        Lastro(site.directory / "gateway", **site.cluster.settings) as gateway,
        HttpLedger(gateway) as ledger,
    ):
        site.open_wallets(PAYMENTS // 10, funds="1000.00")
        site.load("in", count=PAYMENTS * 6 // 10, window=4096)
        site.load("out", count=PAYMENTS * 3 // 10, window=2048)
        site.bank.move_clock("2027-03-02T15:00:00Z")
        stored = site.database.value("SELECT count(*) FROM lastro.payments")
        yield Check("payments", stored, at_least=PAYMENTS)
        yield from plant_and_find(site, Books(site.bank, ledger))
        site.bank.audit()
