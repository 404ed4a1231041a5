"""Every check in the students' notebooks gives a fitting verdict on right and wrong answers.

`answers/N.toml` holds model-written answers for lesson N. Each function to write has a table of
`right` ones and a table of `wrong` ones. An answer is either its source, or a pair ``[old, new]``
that edits the lesson's own solution.
"""

import ast
import contextlib
import functools
import io
import re
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

notebooks = pytest.importorskip("notebooks", reason="needs the docs extra")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:FigureCanvasAgg")

LESSONS = {lesson.name.partition("-")[0]: lesson for lesson in notebooks.lessons()}
STARTER = re.compile(r"^def (\w+)\(.*\):\n    raise NotImplementedError$", re.MULTILINE)
EXERCISES = [
    (number, name)
    for number, lesson in LESSONS.items()
    for name in STARTER.findall(lesson.read_text(encoding="utf-8"))
]
each_exercise = pytest.mark.parametrize(("lesson", "name"), EXERCISES)


@functools.cache
def cells(lesson, solutions):
    book = notebooks.notebook(LESSONS[lesson], solutions)
    return [cell.source for cell in book.cells if cell.cell_type == "code"]


@functools.cache
def untouched(lesson):
    """Run a student's notebook as it is handed out; return its variables and what it prints."""
    variables = {"__name__": "__main__"}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for cell in cells(lesson, solutions=False):
            exec(cell, variables)
            plt.close("all")
    return variables, printed.getvalue()


def solution(lesson, name):
    return [cell for cell in cells(lesson, solutions=True) if f"def {name}(" in cell][-1]


def check(lesson, name):
    pattern = re.compile(rf"@judge\(\s*{name},")
    return next(filter(pattern.search, cells(lesson, solutions=False)))


def verdict(lesson, name, answer):
    """Run an answer and then its check, and return all that the student reads."""
    variables = dict(untouched(lesson)[0])
    with contextlib.redirect_stdout(io.StringIO()):
        exec(answer, variables)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(check(lesson, name), variables)
        except variables["NotRight"] as fault:
            print(fault)
    plt.close("all")
    return printed.getvalue()


def answers(lesson, name, kind):
    path = Path(__file__).parent / "answers" / f"{lesson}.toml"
    table = tomllib.loads(path.read_text(encoding="utf-8"))[name][kind]
    for label, answer in table.items():
        if isinstance(answer, list):
            assert answer[0] in solution(lesson, name), f"{label!r} edits nothing"
            table[label] = solution(lesson, name).replace(*answer)
    return table


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_notebook_runs_as_it_is_handed_out_and_says_what_is_unsolved(lesson):
    unsolved = re.findall(r"^Unsolved: write (\w+)", untouched(lesson)[1], re.MULTILINE)
    assert unsolved == [name for number, name in EXERCISES if number == lesson]
    assert len(unsolved) == LESSONS[lesson].read_text(encoding="utf-8").count("[starter]")


@each_exercise
def test_right_answers_are_called_right(lesson, name):
    right = answers(lesson, name, "right")
    assert len(right) >= 2
    module = ast.parse(solution(lesson, name))
    module.body[-1].body += ast.parse("raise NotImplementedError").body
    right["the solution, above the starter's last line"] = ast.unparse(module)
    said = {label: verdict(lesson, name, answer) for label, answer in right.items()}
    assert {label: text for label, text in said.items() if not text.startswith("Right. ")} == {}


@each_exercise
def test_wrong_answers_are_called_wrong(lesson, name):
    wrong = answers(lesson, name, "wrong")
    assert len(wrong) >= 3
    said = {label: verdict(lesson, name, answer) for label, answer in wrong.items()}
    assert {label: text for label, text in said.items() if not text.startswith("Not right")} == {}


@each_exercise
@pytest.mark.parametrize("result", ["None", "'a text'", "[[[1.5]]]", "(1, 2, 3)"])
def test_a_result_of_another_form_is_shown_beside_what_to_return(lesson, name, result):
    said = verdict(lesson, name, f"def {name}(*arguments):\n    return {result}")
    if result == "(1, 2, 3)" and "ndim=1" in check(lesson, name):
        assert said.startswith("Not right")  # a vector, if not the right one
    else:
        assert re.match(rf"Not right yet: {name} must return .+, but it returned ", said)
        assert result in said


@each_exercise
def test_an_error_in_the_answer_is_named_in_the_verdict(lesson, name):
    said = verdict(lesson, name, f"def {name}(*arguments):\n    return misspelt")
    assert re.match(r"(?s)Not right yet: .*raised NameError.*misspelt.*line 2", said)


@each_exercise
@pytest.mark.parametrize("spoil", ["part * np.nan", "part[:0] if part.ndim else part + 9e9"])
def test_a_spoilt_solution_gets_a_verdict_and_no_crash(lesson, name, spoil):
    spoilt = f"""
def {name}(*arguments, solved={name}):
    result = solved(*arguments)
    several = isinstance(result, tuple)
    parts = [{spoil} for part in map(np.asarray, result if several else [result])]
    return parts if several else parts[0]"""
    assert verdict(lesson, name, solution(lesson, name) + spoilt).startswith("Not right")
