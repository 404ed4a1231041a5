"""Turn a lesson into two plain Jupyter notebooks, with and without its solutions.

A lesson is MyST Markdown, in a file whose name starts with its number. It may use the directives
that `_cells` handles, and roles that name Python objects. Anything else is refused, since Jupyter
would show it raw. Three tags give a code cell a part to play:

``starter``
    In an exercise: the function to write, which raises ``NotImplementedError``.
``check``
    In a solution: hands that function to its check, in ``tutorials/checks``. It is all that the
    student's notebook keeps of a solution.
``remove-cell``
    Asserts what the prose claims. It runs when the site is built, and is in neither notebook.
"""

import ast
import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from textwrap import dedent
from typing import Any

import nbformat
from docutils import nodes
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from sphinx.application import Sphinx
from sphinx.directives.code import LiteralInclude, container_wrapper
from sphinx.util.docutils import SphinxDirective

ROOT = Path(__file__).resolve().parents[2]
CHECKS = ROOT / "tutorials" / "checks"

_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_DIRECTIVE = re.compile(
    r"^```\{([\w-]+)\} *([^\n]*)\n((?::[\w-]+:[^\n]*\n)*)(.*?)^```$", re.DOTALL | re.MULTILINE
)
_DOCSTRING = re.compile(r'(?<=:\n) +r?""".*?"""\n+', re.DOTALL)
_OBJECT_ROLE = re.compile(r"\{(?:class|func|meth|mod)\}`(?:~[\w.]+\.)?([\w.]+)`")
_LESSON_LINK = re.compile(r"\]\((\d[\w-]+)\.md(?:#[\w-]+)?\)")
_MANUAL_LINK = re.compile(r"\[([^\]]+)\]\(\.\./([\w/-]+\.md)(?:#[\w-]+)?\)")
_OTHER_LINK = re.compile(r"\[([^\]]+)\]\((?:[\w./-]+\.md|#[\w-]+)+\)")
_OTHER_MYST = re.compile(r"\{[\w:-]+\}`|^ *(?:```+|:::+) *\{.*", re.MULTILINE)
_IMPORT_OF_CHECKS = re.compile(r"^(?:import|from) (judge|check\d+)\b", re.MULTILINE)
_INSTALLER = """\
# The checks of the exercises. Run this cell; you need not read it.
def _install(name, source):
    import sys, types

    sys.modules[name] = types.ModuleType(name)
    exec(source, sys.modules[name].__dict__)
"""

#: Both notebooks of every lesson, in one file.
ARCHIVE = "kvq-ref-course.zip"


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
    text = lesson.read_text(encoding="utf-8")
    cells = [cell for cell in _cells(text, lesson.stem, solutions) if cell.source]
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


def _cells(text: str, stem: str, solutions: bool) -> Iterator[Any]:
    exercises = (f"{stem.partition('-')[0]}.{number}" for number in count(1))
    exercise, has_starter, hidden = "", False, False
    other = f"[{_file_name(stem, not solutions)}]({_file_name(stem, not solutions)})"
    for block in _blocks(text):
        match block.name:
            case "notebook-links":
                yield new_markdown_cell(
                    f"*The lesson {'without' if solutions else 'with'} its solutions is {other}."
                    " A link to a notebook works if that lies in the same folder as this one.*"
                )
            case "exercise-start":
                if not exercise:
                    yield _checks(text)
                exercise, has_starter = next(exercises), False
                yield new_markdown_cell(f"### Exercise {exercise}: {block.argument}")
            case "solution-start":
                hidden = not solutions
                if solutions:
                    yield new_markdown_cell(f"#### Solution to exercise {exercise}")
                elif not has_starter:
                    yield new_markdown_cell(
                        "*This one is for paper, and has no check. Compare your answer with the"
                        f" solution to exercise {exercise}, in {other} or on the lesson's page.*"
                    )
            case "solution-end":
                hidden = False
            case "code-cell" if block.tagged("check"):
                yield new_code_cell(f"# Run this cell to check exercise {exercise}.\n{block.body}")
            case _ if hidden or block.tagged("remove-cell") or block.name == "exercise-end":
                pass
            case "code-cell":
                has_starter |= block.tagged("starter")
                yield new_code_cell(block.body)
            case "text":
                yield new_markdown_cell(_plain(block.body, solutions))
            case "literalinclude":
                path, code = _listing(block.argument, block.options["pyobject"])
                yield new_markdown_cell(f"From `{path}`:\n\n```python\n{code}\n```")
            case _:
                raise ValueError(f"A notebook cannot show the directive {{{block.name}}}.")


def _checks(lesson: str) -> Any:
    """Return a folded cell that installs the modules of checks that a lesson imports.

    So a notebook needs no other file. JupyterLab shows only its first line, until it is clicked.
    """

    def installations(importer: str) -> Iterator[str]:
        for name in _IMPORT_OF_CHECKS.findall(importer):
            source = (CHECKS / f"{name}.py").read_text(encoding="utf-8")
            yield from installations(source)
            yield f"_install({name!r}, r'''\n{source}''')"

    code = "\n\n".join([_INSTALLER, *dict.fromkeys(installations(lesson))])
    return new_code_cell(code, metadata={"jupyter": {"source_hidden": True}})


def _plain(text: str, solutions: bool) -> str:
    """Reduce roles to code, point links at the lessons' notebooks, and spell out the others."""
    text = _OBJECT_ROLE.sub(r"`\1`", text)
    text = _LESSON_LINK.sub(lambda link: f"]({_file_name(link[1], solutions)})", text)
    text = _OTHER_LINK.sub(r"\1", _MANUAL_LINK.sub(r"\1 (`docs/\2`)", text))
    if found := _OTHER_MYST.search(text):
        raise ValueError(f"A notebook cannot show the MyST markup {found.group()!r}.")
    return text.strip()


def _listing(argument: str, wanted: str) -> tuple[str, str]:
    """Return the path and the source of functions or methods, without their docstrings.

    Those are written for the reference, in its markup, and the lesson has just said the same.
    Commas separate the names that are `wanted`.
    """
    path = argument.removeprefix("/../")  # Sphinx counts from docs/
    source, parts = (ROOT / path).read_text(encoding="utf-8"), []
    for dotted in re.split(r", *", wanted):
        node: Any = ast.parse(source)
        for name in dotted.split("."):
            node = next((child for child in node.body if getattr(child, "name", "") == name), None)
            if node is None:
                raise ValueError(f"{path} does not define {dotted}.")
        parts.append(dedent("\n".join(source.splitlines()[node.lineno - 1 : node.end_lineno])))
    return path, _DOCSTRING.sub("", "\n\n\n".join(parts))


class Listing(LiteralInclude):
    """Make ``literalinclude`` show in a lesson's page what it shows in its notebooks."""

    def run(self) -> list[nodes.Node]:
        if not self.env.docname.startswith("tutorials/"):
            return super().run()
        path, code = _listing(self.arguments[0], self.options["pyobject"])
        self.env.note_dependency(ROOT / path)
        return [
            container_wrapper(self, nodes.literal_block(code, code, language="python"), f"`{path}`")
        ]


def _file_name(stem: str, solutions: bool) -> str:
    return f"{stem}-solutions.ipynb" if solutions else f"{stem}.ipynb"


class NotebookLinks(SphinxDirective):
    """Link to the notebooks of this page's lesson or of the one named, and to the archive."""

    optional_arguments = 1

    def run(self) -> list[nodes.Node]:
        stem = self.arguments[0] if self.arguments else Path(self.env.docname).name
        folder = "../" * self.env.docname.count("/") + "tutorials"

        def link(name: str, text: str) -> str:
            return f'<a href="{folder}/{name}" download>{text}</a>'

        html = f"Download {link(ARCHIVE, 'all notebooks of the course')}, as a zip file."
        if stem in [lesson.stem for lesson in lessons()]:
            html = (
                f"Download this lesson as a notebook, {link(_file_name(stem, False), 'without')} or"
                f" {link(_file_name(stem, True), 'with solutions')}, or"
                f" {link(ARCHIVE, 'all lessons')} at once."
            )
        return [nodes.raw("", f'<p class="notebook-links">{html}</p>', format="html")]


def write_notebooks(folder: Path) -> None:
    """Write both notebooks of every lesson, and an archive of them all."""
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for lesson in lessons():
            for solutions in False, True:
                path = folder / _file_name(lesson.stem, solutions)
                nbformat.write(notebook(lesson, solutions), path)
                archive.write(path, f"{Path(ARCHIVE).stem}/{path.name}")


def _after_build(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        write_notebooks(Path(app.outdir, "tutorials"))


def setup(app: Sphinx) -> dict[str, Any]:
    # The kernel that runs a lesson for the site imports the checks from their files.
    os.environ["PYTHONPATH"] = os.pathsep.join(
        [str(CHECKS), *filter(None, [os.getenv("PYTHONPATH")])]
    )
    app.add_directive("notebook-links", NotebookLinks)
    app.add_directive("literalinclude", Listing, override=True)
    app.connect("build-finished", _after_build)
    return {"parallel_read_safe": True}
