"""Every check in the students' notebooks gives a fitting verdict on right and wrong answers.

`answers/N.toml` holds model-written answers for lesson N. Each function to write has a table of
`right` ones and a table of `wrong` ones. An answer is either its source, or a pair ``[old, new]``
that edits the lesson's own solution. Further wrong answers are made by mutating the solution, and
`harmless` lists the mutated lines that leave it right.

Every check runs in a notebook in which all names but the answer's have been overwritten.
"""

import ast
import builtins
import contextlib
import functools
import io
import re
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from mutations import mutants

notebooks = pytest.importorskip("notebooks", reason="needs the docs extra")

pytestmark = pytest.mark.filterwarnings("ignore")  # wrong answers cause all kinds

LESSONS = {lesson.name.partition("-")[0]: lesson for lesson in notebooks.lessons()}
STARTER = re.compile(r"^def (\w+)\((.*)\):\n    raise NotImplementedError$", re.MULTILINE)
PARAMETERS = {
    (number, name): re.findall(r"\w+", parameters)
    for number, lesson in LESSONS.items()
    for name, parameters in STARTER.findall(lesson.read_text(encoding="utf-8"))
}
each_exercise = pytest.mark.parametrize(("lesson", "name"), PARAMETERS)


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


def verdict(lesson, name, answer):
    """Run an answer and then its check, and return all that the student reads."""
    variables = dict(untouched(lesson)[0])
    with contextlib.redirect_stdout(io.StringIO()):
        exec(answer, variables)
    names = [each for each in [*variables, *vars(builtins)] if not each.startswith("__")]
    overwritten = dict.fromkeys(names) | {name: variables[name]}
    check = next(cell for cell in cells(lesson, False) if cell.endswith(f".{name}({name})"))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(check, overwritten)
        except AssertionError as fault:
            print(*fault._render_traceback_(), sep="\n")
    said = printed.getvalue()
    assert_readable(said, PARAMETERS[lesson, name])
    return said


def assert_readable(said, parameters):
    """A verdict has plain numbers and the whole input, and advises no option of the oracle."""
    ours = re.sub(r"(?s) raised .*?(The input|$)", r"\1", said)  # without Python's own message
    assert not re.search(r"np\.|array\(|onventions|dtype|-0\b(?!\.)", ours), said
    if not re.search("hard one|tiny units", " ".join(said.split())):
        assert not re.search(r"\de-\d", ours), said
    if said.startswith("Not right"):
        assert re.findall(r"(?m)^  (\w+) = ", said.partition("The input was:")[2]) == parameters


def table(lesson, name):
    path = Path(__file__).parent / "answers" / f"{lesson}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))[name]


def answers(lesson, name, kind):
    found = table(lesson, name)[kind]
    for label, answer in found.items():
        if isinstance(answer, list):
            assert answer[0] in solution(lesson, name), f"{label!r} edits nothing"
            found[label] = solution(lesson, name).replace(*answer)
    return found


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_notebook_runs_as_it_is_handed_out_and_says_what_is_unsolved(lesson):
    unsolved = re.findall(r"^Unsolved: write (\w+)", untouched(lesson)[1], re.MULTILINE)
    assert unsolved == [name for number, name in PARAMETERS if number == lesson]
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
def test_every_mutation_of_the_solution_is_caught_or_harmless(lesson, name):
    mutated = mutants(solution(lesson, name), name)
    harmless = set(table(lesson, name).get("harmless", []))
    assert harmless < set(mutated)
    said = {line: verdict(lesson, name, mutated[line]) for line in set(mutated) - harmless}
    assert sorted(line for line, text in said.items() if not text.startswith("Not right")) == []


@each_exercise
@pytest.mark.parametrize("result", ["None", "'a text'", "[[[1.5]]]"])
def test_a_result_of_another_form_is_shown_beside_what_to_return(lesson, name, result):
    said = " ".join(verdict(lesson, name, f"def {name}(*arguments):\n    return {result}").split())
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


def test_a_wrong_shape_is_reported_as_it_was_returned():
    said = verdict("1", "gas_pass", "def gas_pass(X, W, reach):\n    return np.ones((9, 7))")
    W = ast.literal_eval(re.search(r"(?s)  W = (\[.*?\]\])", said)[1])
    assert f"should be ({len(W)}, {len(W[0])}), not (9, 7)." in said
