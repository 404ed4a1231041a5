"""The manual's Python runs, and what it names exists."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run(page):
    blocks = re.findall(r"^```python\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "__main__"})
    plt.close("all")


def test_the_readme_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("README.md")
    assert f"```text\n{capsys.readouterr().out}```" in text("README.md")
    assert plt.imread("why.png").std() > 0


@pytest.mark.parametrize(
    "page", ["models", "exemplars", "sparsifiers", "sparsifiers-details", "contributing"]
)
def test_a_pages_examples_run(page):
    run(f"docs/{page}.md")


def test_the_readmes_links_lead_to_files():
    links = re.findall(r"\]\(([^)#]+)", text("README.md"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_notation_page_names_real_tests():
    sources = "".join(text(path) for path in ROOT.glob("tests/**/test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", text("docs/notation.md")))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", sources)) == set()
