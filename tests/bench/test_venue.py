from bench.venue import excess
from harness.money import cpf_of


def test_the_abusers_excess_is_what_passes_each_documented_budget():
    within = {"Seconds": 61, "Devices": 10, "Signups": 20, "Logins": 140}
    assert excess(within) == 0
    assert excess({**within, "Signups": 22, "Logins": 3}) == 2
    assert excess({**within, "Devices": 11}) == 1
    assert excess({**within, "Seconds": 59}) == 3


def test_guests_have_real_check_digits():
    assert cpf_of(276_145_297) == "39053344705"
