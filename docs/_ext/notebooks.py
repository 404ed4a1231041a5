"""Turn a lesson into two plain Jupyter notebooks, with and without its solutions.

A lesson is MyST Markdown, in a file whose name starts with its number. It may use the directives
that `_cells` handles, and roles that name Python objects. Anything else is refused, since Jupyter
would show it raw. Three tags give a code cell a part to play:

``starter``
    In an exercise: the functions to write, each of which raises ``NotImplementedError``.
``check``
    In a solution: tests those functions. It is all that the student's notebook keeps of a solution.
``remove-cell``
    Asserts what the prose claims. It runs when the site is built, and is in neither notebook.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, indent
from typing import Any

import nbformat
from docutils import nodes
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

ROOT = Path(__file__).resolve().parents[2]

_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_DIRECTIVE = re.compile(
    r"^```\{([\w-]+)\} *([^\n]*)\n((?::[\w-]+:[^\n]*\n)*)(.*?)^```$", re.DOTALL | re.MULTILINE
)
_OBJECT_ROLE = re.compile(r"\{(?:class|func|meth|mod)\}`(?:~[\w.]+\.)?([\w.]+)`")
_RELATIVE_LINK = re.compile(r"\[([^\]]+)\]\([\w./-]*(?:\.md|#[\w-]+)+\)")
_OTHER_MYST = re.compile(r"\{[\w:-]+\}`|^ *(?:```+|:::+) *\{.*", re.MULTILINE)

_SOLVED = '''\
def solved(exercise, *functions):
    """Say whether an exercise is ready for its check."""
    waiting = [f.__name__ for f in functions if "NotImplementedError" in f.__code__.co_names]
    if waiting:
        print(f"Exercise {exercise} is unsolved: write {' and '.join(waiting)}, then run this.")
    return not waiting'''


@dataclass
class Block:
    """A directive, or the text between two."""

    name: str
    argument: str
    options: dict[str, str]
    body: str

    def tagged(self, tag: str) -> bool:
        return tag in re.findall(r"[\w-]+", self.options.get("tags", ""))


def lessons() -> list[Path]:
    """List the lessons in their order."""
    return sorted((ROOT / "tutorials").glob("[0-9]*.md"))


def notebook(lesson: Path, solutions: bool) -> nbformat.NotebookNode:
    """Return a lesson as a notebook that has not been run."""
    number = int(lesson.name.split("-")[0])
    blocks = _blocks(lesson.read_text(encoding="utf-8"))
    cells = [cell for cell in _cells(blocks, number, solutions) if cell.source]
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"  # nbformat's own are random
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def _blocks(text: str) -> Iterator[Block]:
    first, *parts = _DIRECTIVE.split(_FRONT_MATTER.sub("", text))
    yield Block("text", "", {}, first)
    for name, argument, options, body, after in zip(*[iter(parts)] * 5, strict=True):
        yield Block(name, argument, dict(re.findall(r":([\w-]+): *(.*)", options)), body.strip())
        yield Block("text", "", {}, after)


def _cells(blocks: Iterator[Block], lesson: int, solutions: bool) -> Iterator[Any]:
    count, functions, hidden = 0, [], False
    for block in blocks:
        exercise = f"{lesson}.{count}"
        match block.name:
            case "exercise-start":
                count, functions = count + 1, []
                if count == 1 and not solutions:
                    yield new_code_cell(_SOLVED)
                yield new_markdown_cell(f"### Exercise {lesson}.{count}: {block.argument}")
            case "solution-start":
                hidden = not solutions
                if solutions:
                    yield new_markdown_cell(f"#### Solution to exercise {exercise}")
                elif not functions:
                    yield new_markdown_cell(f"*Exercise {exercise} is unsolved: answer it here.*")
            case "solution-end":
                hidden = False
            case "code-cell" if hidden and block.tagged("check"):
                guard = f'if solved("{exercise}", {", ".join(functions)}):'
                yield new_code_cell(f"{guard}\n{indent(block.body, '    ')}")
            case "code-cell":
                if block.tagged("starter"):
                    functions += re.findall(r"^def (\w+)", block.body, re.MULTILINE)
                if not hidden and not block.tagged("remove-cell"):
                    yield new_code_cell(block.body)
            case "text" | "literalinclude":
                if not hidden:
                    plain = _plain(block.body) if block.name == "text" else _included(block)
                    yield new_markdown_cell(plain)
            case "exercise-end" | "notebook-links":
                pass
            case _:
                raise ValueError(f"A notebook cannot show the directive {{{block.name}}}.")


def _plain(text: str) -> str:
    """Reduce roles to code and links within the site to their text."""
    text = _RELATIVE_LINK.sub(r"\1", _OBJECT_ROLE.sub(r"`\1`", text))
    if found := _OTHER_MYST.search(text):
        raise ValueError(f"A notebook cannot show the MyST markup {found.group()!r}.")
    return text.strip()


def _included(block: Block) -> str:
    """Quote the function or method that a ``literalinclude`` names."""
    path = block.argument.removeprefix("/../")  # Sphinx counts from docs/
    source, wanted = (ROOT / path).read_text(encoding="utf-8"), block.options["pyobject"]
    node: Any = ast.parse(source)
    for name in wanted.split("."):
        node = next((child for child in node.body if getattr(child, "name", "") == name), None)
        if node is None:
            raise ValueError(f"{path} does not define {wanted}.")
    code = dedent("\n".join(source.splitlines()[node.lineno - 1 : node.end_lineno]))
    return f"From `{path}`:\n\n```python\n{code}\n```"


def _file_name(stem: str, solutions: bool) -> str:
    return f"{stem}-solutions.ipynb" if solutions else f"{stem}.ipynb"


class NotebookLinks(SphinxDirective):
    """Link to a lesson's notebooks, which lie beside its page."""

    def run(self) -> list[nodes.Node]:
        stem = Path(self.env.docname).name
        links = " or ".join(
            f'<a href="{_file_name(stem, solutions)}" download>{text}</a>'
            for solutions, text in [(False, "without solutions"), (True, "with solutions")]
        )
        html = f'<p class="notebook-links">Download this lesson as a notebook: {links}.</p>'
        return [nodes.raw("", html, format="html")]


def write_notebooks(folder: Path) -> None:
    """Write both notebooks of every lesson."""
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in lessons():
        for solutions in False, True:
            nbformat.write(notebook(lesson, solutions), folder / _file_name(lesson.stem, solutions))


def _after_build(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        write_notebooks(Path(app.outdir, "tutorials"))


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_directive("notebook-links", NotebookLinks)
    app.connect("build-finished", _after_build)
    return {"parallel_read_safe": True}
