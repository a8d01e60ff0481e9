import pytest

from harness.money import accepted, refusal


@pytest.mark.parametrize(
    ("date", "reason", "next_day"),
    [
        ("2027-02-09", "Carnival", "2027-02-10"),
        ("2027-02-06", "Saturday", "2027-02-10"),
        ("2027-03-26", "Good Friday", "2027-03-29"),
    ],
)
def test_a_closed_day_says_why_and_what_comes_next(bank, date, reason, next_day):
    assert bank.get(f"/v1/calendar/{date}") == {
        "date": date,
        "business_day": False,
        "reason": reason,
        "next_business_day": next_day,
        "overridden": False,
    }


def test_business_days_are_those_of_the_banks(bank):
    closed = ["2024-11-20", "2028-11-20", "1970-01-01", "2099-12-25"]
    open_days = ["2023-11-20", "2027-02-10", "2027-12-24", "2027-12-31", "2199-12-31"]
    assert not any(bank.get(f"/v1/calendar/{date}")["business_day"] for date in closed)
    for date in open_days:
        day = bank.get(f"/v1/calendar/{date}")
        assert (day["business_day"], day["ted_opens"], day["ted_closes"]) == (
            True,
            "06:30",
            "17:30",
        )


@pytest.mark.parametrize("date", ["2027-02-29", "2027-2-9", "09-02-2027", "2200-01-01", "today"])
def test_what_is_no_date_is_refused(bank, date):
    assert refusal(bank.http.get(f"/v1/calendar/{date}")) == (422, "invalid_date")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"business_day": False}, "missing_field"),
        ({"reason": "x"}, "missing_field"),
        ({"business_day": "no", "reason": "x"}, "invalid_field"),
        ({"ted_opens": "noon", "reason": "x"}, "invalid_field"),
        ({"ted_opens": "18:00", "reason": "x"}, "invalid_field"),
        ({"business_day": False, "ted_opens": "12:00", "reason": "x"}, "invalid_field"),
    ],
)
def test_an_override_that_makes_no_sense_changes_nothing(bank, body, code):
    assert refusal(bank.http.put("/v1/calendar/2031-03-04", json=body)) == (422, code)
    assert not bank.get("/v1/calendar/2031-03-04")["overridden"]


def test_immediate_teds_honour_overrides_of_days_and_hours(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet("10.00")

    def override(date, **body):
        return accepted(bank.http.put(f"/v1/calendar/{date}", json={"reason": "Notice 7", **body}))

    def next_available():
        response = bank.try_pay(wallet, "1.00", "ted")
        assert refusal(response) == (422, "outside_ted_hours")
        return response.json()["next_available_at"]

    assert override("2027-03-01", ted_closes="11:00")["ted_opens"] == "06:30"
    assert next_available() == "2027-03-02T09:30:00.000Z"
    assert override("2027-03-02", business_day=False)["reason"] == "Notice 7"
    override("2027-03-03", ted_opens="09:00")
    override("2027-03-03", ted_opens="12:00")
    assert next_available() == "2027-03-03T15:00:00.000Z"
    listed = [day["date"] for day in bank.get("/v1/calendar")["overrides"]]
    assert listed == ["2027-03-01", "2027-03-02", "2027-03-03"]

    restored = accepted(bank.try_post("/v1/calendar/2027-03-01/restore", {"reason": "Withdrawn"}))
    assert (restored["overridden"], restored["ted_closes"]) == (False, "17:30")
    assert bank.pay(wallet, "1.00", "ted")["state"] == "processing"

    override("2027-03-06", business_day=True)
    bank.move_clock("2027-03-06T12:00:00-03:00")
    assert bank.pay(wallet, "1.00", "ted")["state"] == "processing"
    actions = "SELECT action, why FROM lastro.actions WHERE subject = '2027-03-01' ORDER BY number"
    assert bank.database.query(actions) == [
        ("calendar.override", "Notice 7"),
        ("calendar.restore", "Withdrawn"),
    ]
    bank.audit()
