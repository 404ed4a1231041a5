"""The directive ``literal-paper``: each function's equation, and below it its lines."""

import ast
import inspect

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from kvq_ref import literal


class LiteralPaper(SphinxDirective):
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        module = getattr(literal, self.arguments[0])
        self.env.note_dependency(module.__file__)
        source = inspect.getsource(module)
        parts = [f".. automodule:: {module.__name__}"]
        for function in ast.parse(source).body:
            if isinstance(function, ast.FunctionDef):
                after_docstring = slice(function.body[0].end_lineno, function.end_lineno)
                code = "\n".join(source.splitlines()[after_docstring]).strip("\n")
                parts += [f".. autofunction:: {function.name}", ".. code-block:: python", code]
        return self.parse_text_to_nodes("```{eval-rst}\n" + "\n\n".join(parts) + "\n```")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("literal-paper", LiteralPaper)
    return {"parallel_read_safe": True}
