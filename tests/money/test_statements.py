"""A wallet's statement: pages, periods and CSV."""

from harness.money import STRANGER, pix_credit, refusal
from harness.wallets import collect, pages, read_sheet


def path_of(wallet):
    return f"/v1/wallets/{wallet['id']}/statement"


def test_pages_give_each_entry_once_in_either_order_while_more_arrive(bank):
    wallet = bank.open_wallet("0.01")
    for reais in range(1, 5):
        bank.tell(pix_credit(wallet, f"{reais}.00"))
    bank.judge(bank.pay(wallet, "2.50", description="Rent"), "settled")
    bank.judge(bank.pay(wallet, "1.00"), "rejected")
    oldest = collect(bank, path_of(wallet), "entries", limit=2, order="oldest")
    assert [each["balance"] for each in oldest] == ["0.01", "1.01", "3.01", "6.01", "10.01", "7.51"]
    paid = oldest[-1]
    assert (paid["amount"], paid["message"], paid["code"]) == ("-2.50", "Rent", 1002)
    assert paid["counterparty_name"] == STRANGER["name"]
    newest = []
    for page in pages(bank, path_of(wallet), limit=4):
        newest += page["entries"]
        bank.tell(pix_credit(wallet, "1.00"))
    assert newest == oldest[::-1]


def test_csv_keeps_text_as_text_and_its_pages_make_the_same_file(bank):
    wallet = bank.open_wallet("0.01")
    debtor = {"name": '=1+1;"São"', "ispb": "00000000"}
    bank.tell(pix_credit(wallet, "1234.50", debtor=debtor))
    answer = bank.http.get(path_of(wallet), params={"format": "csv"})
    assert answer.headers["content-type"] == "text/csv; charset=utf-8"
    rows = read_sheet(answer.content.decode())
    assert [(row["amount"], row["balance"]) for row in rows] == [
        ("0,01", "0,01"),
        ("1234,50", "1234,51"),
    ]
    assert rows[1]["counterparty_name"] == "'" + debtor["name"]
    assert rows[1]["counterparty_ispb"] == '="00000000"'
    pieces = [page["csv"] for page in pages(bank, path_of(wallet), format="csv_pages", limit=1)]
    assert (len(pieces), "".join(pieces)) == (2, answer.content.decode())


def test_a_period_is_in_sao_paulos_days_and_a_long_file_is_refused_not_cut(start_bank):
    bank = start_bank(RECONCILE_INTERVAL_MS=0)
    wallet = bank.open_wallet("1.00")
    for now, amount in [("2027-03-02T02:30:00Z", "2.00"), ("2027-03-02T03:00:00Z", "4.00")]:
        bank.move_clock(now)
        bank.tell(pix_credit(wallet, amount))

    def summary(start, end):
        page = bank.get(path_of(wallet), **{"from": start, "to": end})
        amounts = [each["amount"] for each in page["entries"]]
        return page["opening_balance"], amounts, page["closing_balance"]

    assert summary("2027-03-01", "2027-03-01") == ("0.00", ["2.00", "1.00"], "3.00")
    assert summary("2027-03-01T20:00:00-03:00", "2027-03-02") == ("1.00", ["4.00", "2.00"], "7.00")
    assert summary("2027-03-05", "2027-03-06") == ("7.00", [], "7.00")
    balance = f"/v1/wallets/{wallet['id']}/balance"
    assert bank.get(balance, at="2027-03-01") == {"at": "2027-03-02T03:00:00.000Z", "total": "3.00"}
    for bad in [{"from": "01/03/2027"}, {"from": "2027-03-02", "to": "2027-03-01"}]:
        assert refusal(bank.http.get(path_of(wallet), params=bad)) == (422, "invalid_field")
    bank.audit()

    bank.database.query("""
        INSERT INTO lastro.entries SELECT wallet, booked_at, n, code, amount, balance, payment
        FROM (SELECT * FROM lastro.entries LIMIT 1) AS one, generate_series(2, 20000) AS n""")
    whole = bank.http.get(path_of(wallet), params={"format": "csv"})
    assert refusal(whole) == (422, "too_large_for_one_file")
