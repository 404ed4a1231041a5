"""What the site's pages need beyond Sphinx's defaults: formulas that fit, and links that arrive."""

import re
from typing import Any

from sphinx.application import Sphinx

_FORMULA = re.compile(r'(<div class="math notranslate nohighlight">\s*)\\\[(.*?)\\\]', re.DOTALL)
_BACK_LINK = re.compile(
    r'(?P<before>id="(?P<name>[\w.]+)">\s*<a class="viewcode-back" href="[^"#]*#)(?P<anchor>[\w.]+)'
)


def _finish_page(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    if page == "search":  # its excerpts hold formulas
        app.add_js_file(app.config.mathjax_path, loading_method="defer")
    elif page.startswith("_modules/"):
        context["body"] = _BACK_LINK.sub(lambda link: _mended(app, page, link), context["body"])
    elif "body" in context:
        context["body"] = _FORMULA.sub(_in_pieces, context["body"])


def _in_pieces(formula: re.Match[str]) -> str:
    """Cut a displayed formula at its wide spaces, so that the style sheet can wrap it there."""
    pieces = re.split(r"\\q?quad\b", formula[2])
    pairs = ("{", "}"), (r"\left(", r"\right)"), (r"\left[", r"\right]"), (r"\begin", r"\end")
    if any(piece.count(a) != piece.count(b) for piece in pieces for a, b in pairs):
        return formula[0]
    return formula[1] + "".join(rf"\[{piece}\]" for piece in pieces if piece.strip())


def _mended(app: Sphinx, page: str, link: re.Match[str]) -> str:
    """Point a link from the source at the name under which the reference lists the object.

    Sphinx takes all objects of a file to be listed under one module, but `kvq_ref` offers some of a
    module's objects and not others.
    """
    parts = page.split("/")[1:]
    names = [".".join([*parts[:depth], link["name"]]) for depth in range(1, len(parts) + 1)]
    listed = app.env.domains["py"].objects
    found = (
        name for name in [link["anchor"], *names] if name in listed and not listed[name].aliased
    )
    return link["before"] + next(found, link["anchor"])


def setup(app: Sphinx) -> dict[str, Any]:
    # As a picture, a formula can shrink to the width of a phone. Cut off, it may look whole.
    app.config.mathjax_path = "mathjax/tex-svg.js"
    app.connect("html-page-context", _finish_page)
    return {"parallel_read_safe": True}
