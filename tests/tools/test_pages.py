"""The manual holds together: its links resolve, and its chart shows its figures."""

import re
import subprocess
import sys

from harness.process import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]
BENCHMARKS = ROOT / "docs/benchmarks.md"


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each file of the project that the page links to, with the anchor or an empty string."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def test_every_link_resolves():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links_of(ROOT / "README.md")}
    assert not set(ROOT.glob("docs/*.md")) - listed


def draw(page):
    command = [sys.executable, ROOT / "tools/manual/benchmark_chart.py", page]
    return subprocess.run(command, capture_output=True, text=True)


def draw_with_write_rate(result, directory):
    page = directory / "benchmarks.md"
    row = r"(\| `gateway` \| `write_rate` \|)[^|]*\|[^|]*\|"
    page.write_text(re.sub(row, rf"\1 {result} | 3 |", BENCHMARKS.read_text()))
    return draw(page)


def test_the_chart_is_current():
    drawn = draw(BENCHMARKS)
    assert drawn.returncode == 0, drawn.stderr
    assert drawn.stdout == BENCHMARKS.with_suffix(".svg").read_text(), "run ./dev docs"


def test_the_chart_marks_a_miss(tmp_path):
    assert 'class="strong missed">2.999x<' in draw_with_write_rate("**2.999**", tmp_path).stdout
    assert 'class="strong met">3.000x<' in draw_with_write_rate("3.000", tmp_path).stdout


def test_a_miss_that_the_table_does_not_mark_is_refused(tmp_path):
    drawn = draw_with_write_rate("2.999", tmp_path)
    assert drawn.returncode == 1
    assert "write_rate has missed its target" in drawn.stderr
