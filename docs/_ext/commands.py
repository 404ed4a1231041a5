"""Enter the commands and their flags in the index, so that a search leads to their sections.

The full-text search splits ``kvq-ref fit`` into words that are on every page, and drops ``--out``
as a stop word. An entry of the index is matched as it is typed, and comes first.
"""

import re
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

#: The page that describes the command line.
PAGE = "cli"

_COMMAND = re.compile(r"kvq-ref [a-z]+")
_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")


def _add_entries(app: Sphinx, page: nodes.document) -> None:
    if app.env.docname != PAGE:
        return
    for section in page.findall(nodes.section):
        prose = (part for part in section if part.tagname not in ("section", "literal_block"))
        own_text = " ".join(part.astext() for part in prose)
        names = {*_COMMAND.findall(section[0].astext()), *_FLAG.findall(own_text)}
        entries = [("single", name, section["ids"][0], "main", None) for name in sorted(names)]
        section.insert(1, addnodes.index(entries=entries))


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("doctree-read", _add_entries)
    return {"parallel_read_safe": True}
