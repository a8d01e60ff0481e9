"""What is served without a token, what only with one, and that nothing is left untranslated."""

import re

import httpx

from harness.http_client import HttpLedger
from harness.process import ROOT

FILES = sorted(path for path in (ROOT / "console").rglob("*") if path.is_file())
TEXT = r'"((?:[^"\\]|\\.)+)"'


def test_the_files_are_served_to_anybody_under_a_strict_policy(embedded_server):
    with httpx.Client(base_url=embedded_server.url, trust_env=False, timeout=60) as anybody:
        for file in FILES:
            answer = anybody.get(f"/{file.relative_to(ROOT)}".removesuffix("/index.html"))
            assert answer.content == file.read_bytes()
            policy = answer.headers["Content-Security-Policy"]
            assert policy.startswith("default-src 'none';")
            assert set(re.findall(r" ('\S+'|\S*[:*]\S*)", policy)) == {
                "'none'",
                "'self'",
                "'script'",
            }
            assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert anybody.get("/console/", follow_redirects=True).url.path == "/console"
        assert anybody.get("/console/").reason_phrase == "Permanent Redirect"
        assert anybody.get("/console/absent.js").status_code == 404
        assert [anybody.get(f"/v1/{each}").status_code for each in ("status", "metrics")] == [
            401
        ] * 2


def test_a_token_gets_the_status_and_the_metrics(embedded_server):
    with HttpLedger(embedded_server) as client:
        status = client.http.get("/v1/status").json()
        assert (status["ready"], status["obstacle"], status["may_administer"]) == (True, None, True)
        assert 'tbgw_lane_up{lane="bulk"} 1' in client.http.get("/v1/metrics").text


def test_every_sentence_and_leg_has_a_translation_and_every_translation_a_use():
    scripts = "".join(file.read_text() for file in FILES if file.suffix == ".js")
    sentences = set(re.findall(rf"\bt\(\s*{TEXT}", scripts))
    legs = set(re.findall(r'"([A-Z][^"]*)"\)', (ROOT / "src/money/chart.h").read_text()))
    portuguese = (ROOT / "console/portuguese.js").read_text()
    entries = re.findall(rf"^  (?:{TEXT}|(\w+)):\s+{TEXT}", portuguese, re.MULTILINE)
    translations = {quoted or bare: text for quoted, bare, text in entries}
    assert set(translations) == sentences | legs
    for english, text in translations.items():
        assert sorted(re.findall(r"{\w+}", english)) == sorted(re.findall(r"{\w+}", text))


def test_every_action_that_can_be_recorded_has_its_words():
    sources = [
        file.read_text() for file in (ROOT / "src").rglob("*") if file.suffix in (".c", ".sql")
    ]
    recording = [
        text for text in sources if re.search(r"action_(record|commit)|INTO lastro.actions", text)
    ]
    dotted = r"""["']([a-z_]+\.[a-z_]{2,})["']"""
    named = re.findall(dotted, "".join(recording))
    actions = {name for name in named if not name.endswith(("ed", ".snapshot"))}  # Not events.
    assert {"day.close", "block.refund", "dead_letter.replay"} <= actions
    assert actions - set(re.findall(dotted, (ROOT / "console/words.js").read_text())) == set()
