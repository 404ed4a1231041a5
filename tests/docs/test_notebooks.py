"""The generator of the lessons' notebooks, and the notebooks that students get."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("myst_nb", reason="needs the docs extra")
nbformat = pytest.importorskip("nbformat")

generator = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "_ext" / "notebooks.py"))
notebook = generator["notebook"]
each_lesson = pytest.mark.parametrize("lesson", generator["lessons"](), ids=lambda path: path.stem)

SAMPLE = """\
---
file_format: mystnb
---

# Title

```{notebook-links}
```

See {func}`~kvq_ref.rules.rank`, [a page](../oracle.md#verdicts) and [a site](https://example.org/a.md).

```{code-cell} ipython3
:tags: [remove-cell]

assert "a claim"
```

```{exercise-start} Double
:label: one
```

```{code-cell} ipython3
:tags: [starter]

def double(x):
    raise NotImplementedError
```

```{exercise-end}
```

```{solution-start} one
:class: dropdown
```

A secret hint.

```{code-cell} ipython3
def double(secret):
    return 2 * secret
```

```{code-cell} ipython3
:tags: [check]

assert double(2) == 4
print("right")
```

```{solution-end}
```

```{exercise-start} Think
```

```{exercise-end}
```

```{solution-start} two
```

A secret proof.

```{solution-end}
```

The end.
"""


@pytest.fixture
def convert(tmp_path):
    def convert(text, solutions=False):
        path = tmp_path / "9-sample.md"
        path.write_text(text, encoding="utf-8")
        return notebook(path, solutions)

    return convert


def source(book, kind=None):
    return "\n\n".join(cell.source for cell in book.cells if kind in (None, cell.cell_type))


def test_a_student_gets_no_solution_and_no_claim(convert):
    text = source(convert(SAMPLE))
    assert "secret" not in text
    assert "a claim" not in text
    assert "Exercise 9.2 is unsolved" in text
    assert text.endswith("The end.")


def test_a_check_waits_for_the_answer_and_then_judges_it(convert, capsys):
    code = source(convert(SAMPLE), "code")
    exec(code, {})
    assert capsys.readouterr().out.startswith("Exercise 9.1 is unsolved: write double")
    exec(code.replace("raise NotImplementedError", "return x + x"), {})
    assert capsys.readouterr().out == "right\n"
    with pytest.raises(AssertionError):
        exec(code.replace("raise NotImplementedError", "return x"), {})


def test_the_other_notebook_holds_the_solutions_and_runs_their_checks(convert, capsys):
    book = convert(SAMPLE, solutions=True)
    exec(source(book, "code"), {})
    assert capsys.readouterr().out == "right\n"
    assert "A secret proof." in source(book)
    assert "unsolved" not in source(book)


def test_roles_and_links_within_the_site_become_text(convert):
    expected = "# Title\n\nSee `rank`, a page and [a site](https://example.org/a.md)."
    assert source(convert(SAMPLE)).startswith(expected)


def test_included_source_is_the_package_s_own(convert):
    include = "```{literalinclude} /../kvq_ref/spaces/_data.py\n:pyobject: DataSpace.%s\n```\n"
    assert "```python\ndef __len__(self) -> int:\n    return" in source(
        convert(include % "__len__")
    )
    with pytest.raises(ValueError, match=r"does not define DataSpace\.gone"):
        convert(include % "gone")


@pytest.mark.parametrize("markup", ["```{note}\nText.\n```", ":::{tip}\nText.\n:::", "{ref}`a`"])
def test_markup_that_jupyter_cannot_show_is_refused(convert, markup):
    with pytest.raises(ValueError, match="cannot show"):
        convert(markup + "\n")


@each_lesson
def test_a_lesson_has_its_parts(lesson):
    text = lesson.read_text(encoding="utf-8")
    assert text.count("{exercise-start}") == text.count("{solution-start}") >= 3
    assert text.count("[starter]") == text.count("[check]")
    assert "{literalinclude}" in text
    assert "conformance.check(" in text.partition("## Exercises")[2]
    for solutions in False, True:
        book = notebook(lesson, solutions)
        nbformat.validate(book)
        assert not re.search(r"\]\((?!https://)", source(book, "markdown"))


@each_lesson
def test_a_student_s_notebook_runs_elsewhere_and_says_what_is_unsolved(lesson, tmp_path):
    book = notebook(lesson, solutions=False)
    script = tmp_path / "lesson.py"
    script.write_text("import matplotlib\nmatplotlib.use('agg')\n" + source(book, "code"), "utf-8")
    command = [sys.executable, "-I", "-X", "utf8", script]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert run.returncode == 0, run.stderr

    prose = source(book, "markdown")
    unsolved = re.findall(r"Exercise (\S+) is unsolved", run.stdout + prose)
    assert sorted(unsolved) == re.findall(r"### Exercise (\S+):", prose)
