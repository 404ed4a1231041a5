"""The generator of the lessons' notebooks."""

import re
import zipfile

import pytest

notebooks = pytest.importorskip("notebooks", reason="needs the docs extra")
nbformat = pytest.importorskip("nbformat")

SAMPLE = """\
---
file_format: mystnb
---

# Title

```{notebook-links}
```

See {func}`~kvq_ref.rules.rank`, [a page](../oracle.md#verdicts) and [a site](https://example.org/a.md).

Recall [lesson 2](2-classification.md#margins).

```{code-cell} ipython3
import numpy as np
```

```{code-cell} ipython3
:tags: [remove-cell]

assert "a claim"
```

```{exercise-start} A pass
:label: one
```

```{code-cell} ipython3
:tags: [starter]

def gas_pass(X, W, reach):
    raise NotImplementedError
```

```{exercise-end}
```

```{solution-start} one
:class: dropdown
```

A secret hint.

```{code-cell} ipython3
def gas_pass(X, W, secret):
    G = np.exp(-((X[:, None] - W) ** 2).sum(-1).argsort().argsort() / secret)
    return G.T @ X / G.sum(axis=0)[:, None]
```

```{code-cell} ipython3
:tags: [check]

import check1

check1.gas_pass(gas_pass)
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
        return notebooks.notebook(path, solutions)

    return convert


def source(book, kind=None):
    return "\n\n".join(cell.source for cell in book.cells if kind in (None, cell.cell_type))


def test_a_student_gets_no_solution_and_no_claim(convert):
    text = source(convert(SAMPLE))
    assert "secret" not in text
    assert "a claim" not in text
    assert re.findall(r"solution to exercise (\S+), in \S+\((\S+)\)", text) == [
        ("9.2", "9-sample-solutions.ipynb")
    ]
    assert text.endswith("The end.")


def test_a_check_waits_for_the_answer_and_then_judges_it(convert, capsys):
    code = source(convert(SAMPLE), "code")
    exec(code, {})
    assert capsys.readouterr().out.startswith("Unsolved: write gas_pass")
    with pytest.raises(AssertionError, match=r"^Not right yet: "):
        exec(code.replace("    raise NotImplementedError", "    return W"), {})


def test_the_other_notebook_holds_the_solutions_and_runs_their_checks(convert, capsys):
    book = convert(SAMPLE, solutions=True)
    exec(source(book, "code"), {})
    assert capsys.readouterr().out.startswith("Right. ")
    assert "A secret proof." in source(book)
    assert "(2-classification-solutions.ipynb)" in source(book)


def test_roles_become_code_and_links_lead_to_notebooks_or_name_their_page(convert):
    text = source(convert(SAMPLE))
    assert "See `rank`, a page (`docs/oracle.md`) and [a site](https://example.org/a.md)." in text
    assert "Recall [lesson 2](2-classification.ipynb)." in text


def test_included_source_is_the_package_s_own(convert):
    include = "```{literalinclude} /../kvq_ref/literal/villmann.py\n:pyobject: %s\n```\n"
    shown = source(convert(include % "distance, gradient"))
    assert re.search(
        r"python\ndef distance.*\n    return .*\n\n\ndef gradient.*\n    return", shown
    )
    with pytest.raises(ValueError, match="does not define gone"):
        convert(include % "gone")


@pytest.mark.parametrize("markup", ["```{note}\nText.\n```", ":::{tip}\nText.\n:::", "{ref}`a`"])
def test_markup_that_jupyter_cannot_show_is_refused(convert, markup):
    with pytest.raises(ValueError, match="cannot show"):
        convert(markup + "\n")


@pytest.mark.parametrize("lesson", notebooks.lessons(), ids=lambda path: path.stem)
def test_a_lesson_has_its_parts(lesson):
    text = lesson.read_text(encoding="utf-8")
    assert text.count("{exercise-start}") == text.count("{solution-start}") >= 3
    assert text.count("[starter]") == text.count("[check, remove-input]") > 0
    assert "/kvq_ref/models/" not in text  # the lessons show the literal models


def test_the_archive_holds_valid_notebooks_whose_links_stay_within_it(tmp_path):
    notebooks.write_notebooks(tmp_path)
    archive = zipfile.Path(tmp_path / notebooks.ARCHIVE, "kvq-ref-course/")
    books = {file.name: nbformat.reads(file.read_text("utf-8"), 4) for file in archive.iterdir()}
    assert len(books) == 2 * len(notebooks.lessons())
    for book in books.values():
        nbformat.validate(book)
        prose = re.sub(r"(?s)```.*?```", "", source(book, "markdown"))
        assert set() < set(re.findall(r"\]\((?!https://)([^)]*)\)", prose)) <= set(books)
