"""Loading Banco Central's lists, and what they do to payments."""

import json

from harness.keys import KEY, pay_by, resolve
from harness.lastro import TOKEN, run_lastro
from harness.money import STRANGER, refusal

STR = """\ufeffISPB,Nome_Reduzido,Número_Código,Participa_da_Compe,Acesso_Principal,Nome_Extenso\r
00000000,BCO PRIMEIRO S.A.,001,Sim,RSFN,Banco Primeiro S.A.\r
00000208,BCO SÃO JOÃO,070,Sim,RSFN,Banco São João S.A.\r
"""
PIX = """Lista de participantes ativos do Pix
 ;Nome Reduzido;ISPB;CNPJ;Tipo de Participação no SPI;Modalidade de Participação no Pix
1;PAGAÇÃO IP;99999A04;;Indireta;Provedor de Conta Transacional
2;INICIA IP;;;;Iniciador

Lista de instituições em processo de adesão ao Pix
 ;Nome Reduzido;ISPB;CNPJ
1;CANDIDATA IP;00000208;
"""


def participants(bank, *words):
    return run_lastro(
        "participants", *words, HTTP_ADDR=bank.server.http_address, LASTRO_TOKEN=TOKEN
    )


def load(bank, path, content, *options):
    path.write_bytes(content)
    return participants(bank, "import", path, *options)


def test_a_list_decides_its_own_rail_once_it_is_loaded(start_bank, tmp_path):
    bank, path = start_bank(), tmp_path / "list.csv"
    wallet, other = bank.open_wallet("100.00"), bank.open_wallet()

    def pays(kind, ispb):
        response = bank.try_pay(wallet, "1.00", kind, creditor=STRANGER | {"ispb": ispb})
        assert response.is_success or refusal(response) == (422, "creditor_ispb_unknown")
        return response.is_success

    assert load(bank, path, STR.encode(), "--dry-run").stdout == (
        "Would load the str list: 2 participants (2 added, 0 removed, 0 changed).\n"
    )
    assert "No list is loaded" in participants(bank, "list").stdout
    assert pays("ted", "99999A04")

    assert load(bank, path, STR.encode()).returncode == 0
    assert [pays("ted", ispb) for ispb in ("00000000", "00000208", "99999A04")] == [1, 1, 0]
    assert pays("pix", "11111111")

    report = json.loads(load(bank, path, PIX.encode("latin-1"), "--json").stdout)
    assert (report["list"], report["participants"], report["without_ispb"]) == ("pix", 1, 1)
    assert [pays("pix", ispb) for ispb in ("99999A04", "00000208", "00000000")] == [1, 0, 0]
    by_key = pay_by(bank, wallet, amount="1.00", pix_key=KEY)
    by_key = resolve(bank, by_key, creditor=STRANGER | {"ispb": "11111111"})
    assert by_key["reason"] == "creditor_ispb_unknown"
    assert bank.balance(wallet) == ("95.00", "5.00")

    own = {name: other[name] for name in ("ispb", "branch", "number", "account_type")}
    assert bank.pay(wallet, "1.00", creditor=own | other["holder"])["state"] == "settled"

    newer = STR.replace("00000208", "99999A04").replace("PRIMEIRO", "UM")
    assert "(1 added, 1 removed, 1 changed)" in load(bank, path, newer.encode()).stdout
    assert [pays("ted", ispb) for ispb in ("00000208", "99999A04")] == [0, 1]
    assert bank.database.value("SELECT count(*) FROM lastro.actions") == 3
    bank.audit()


def test_a_list_is_loaded_whole_or_not_at_all_and_can_be_searched(start_bank, tmp_path):
    bank, path = start_bank(), tmp_path / "list.csv"
    many = STR + "".join(f"{1000 + n},COOP {n},n/a,Não,RSFN,Coop {n}\r\n" for n in range(1200))
    assert load(bank, path, many.encode()).returncode == 0

    for content, cause in [(STR + "12-45,MAU,002,Sim,RSFN,Mau\r\n", "line 4"), ("", "empty")]:
        run = load(bank, path, content.encode())
        assert (run.returncode, cause in run.stderr) == (1, True), run.stderr
    assert "No such file" in participants(bank, "import", tmp_path / "absent").stderr
    largest = STR.encode().ljust(750 * 1024, b"\n")
    assert load(bank, path, largest, "--dry-run").returncode == 0
    assert "larger than 750 KiB" in load(bank, path, largest + b"\n").stderr

    def search(*words):
        return json.loads(participants(bank, "list", "str", *words, "--json").stdout)[
            "participants"
        ]

    assert len({each["ispb"] for each in search()}) == 1202
    found = [{"ispb": "00000208", "name": "BCO SÃO JOÃO", "compe": "070", "access": None}]
    assert search("sao joão") == search("00000208") == found
    assert search("070")[0] == found[0]
    assert search("%") == search("銀行") == []
    assert "00000000  001    -         BCO PRIMEIRO" in participants(bank, "list", "str").stdout
    assert bank.get("/v1/participant-lists")["lists"][0]["participants"] == 1202
    assert refusal(bank.http.get("/v1/participant-lists/ted")) == (404, "list_not_found")
