"""Each program in the manual runs on its own, and what the manual names exists.

A block of Python is a whole program, unless its first line tells the reader otherwise:

``# Continued from above.``
    It runs after the block before it.
``# Needs ...``
    It cannot run as it stands, and is only compiled.

A block of text directly below a program is what that prints, with ``...`` for any text.
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/api/*.md"))]
BLOCK = re.compile(
    r"^(?P<indent> *)```python\n(?P<code>.*?)^ *```$(?:\s*```text\n(?P<shown>.*?)^ *```$)?",
    re.DOTALL | re.MULTILINE,
)


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def programs(markdown):
    """List a page's programs. Each is a list of its blocks: (line, code, what it prints)."""
    found = []
    for block in BLOCK.finditer(markdown):
        code, shown = (
            part and re.sub(f"(?m)^{block['indent']}", "", part)
            for part in block.group("code", "shown")
        )
        if not code.startswith("# Continued from above"):
            found.append([])
        found[-1].append((markdown.count("\n", 0, block.start()) + 1, code, shown))
    return found


def run(program, page, capsys):
    variables, runnable = {"__name__": "__main__"}, not program[0][1].startswith("# Needs ")
    for line, code, shown in program:
        compiled = compile("\n" * line + code, page, "exec")  # so that errors name the page's line
        if runnable:
            exec(compiled, variables)
            printed = capsys.readouterr().out
            if shown is not None:
                pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
                assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"It prints:\n{printed}"
    plt.close("all")


@pytest.mark.parametrize(
    ("page", "program"),
    [
        pytest.param(page, program, id=f"{page.name}:{program[0][0]}")
        for page in PAGES
        for program in programs(text(page))
    ],
)
def test_a_program_runs_on_its_own(page, program, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(program, page, capsys)


def test_only_a_block_that_says_so_may_use_the_one_before(capsys):
    page = "```python\na = 1\n```\n\nAnd:\n\n```python\n%sprint(a, 2)\n```\n\n```text\n%s\n```\n"

    def follow(first_line, shown):
        for program in programs(page % (first_line, shown)):
            run(program, "page.md", capsys)

    follow("# Continued from above.\n", "1 ...")
    follow("# Needs a number, a.\n", "3 2")
    with pytest.raises(NameError):
        follow("", "1 2")
    with pytest.raises(AssertionError, match="It prints"):
        follow("# Continued from above.\n", "3 ...")


def test_the_readmes_links_lead_to_files():
    links = re.findall(r"\]\(([^)#]+)", text("README.md"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_notation_page_names_real_tests():
    sources = "".join(text(path) for path in ROOT.glob("tests/**/test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", text("docs/notation.md")))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", sources)) == set()
