"""A layer imports only from the layers above it, and heavy libraries stay in their layer."""

import ast
import subprocess
import sys
from pathlib import Path

import kvq_ref

PACKAGE = Path(kvq_ref.__file__).parent
LAYERS = [
    {"_types", "_version", "_validation", "_scales", "_files", "_signals"},
    {"kernels", "rules", "lattices"},
    {"spaces", "training"},
    {"models", "correction"},
    {"sparse"},
    {"conformance"},
    {"data"},
    {"experiments"},
    {"plotting"},
    {"_cli", "__main__", "__init__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
OWNERS = {
    "cvxpy": "sparse",
    "hypothesis": "conformance",
    "joblib": "experiments",
    "matplotlib": "plotting",
}


def imports():
    """Yield each file, the part of the package that it is in, and each name that it imports."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = [node.module] if isinstance(node, ast.ImportFrom) else []
                for alias in node.names:
                    yield path, part, ".".join([*prefix, alias.name]).split(".")


def test_layers_import_only_from_above():
    upwards = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}"
        for path, part, name in imports()
        if name[0] == "kvq_ref" and DEPTH.get([*name, ""][1], DEPTH["__init__"]) > DEPTH[part]
    ]
    assert upwards == []


def test_heavy_libraries_stay_in_their_layer():
    assert {(name[0], part) for _, part, name in imports() if name[0] in OWNERS} == {
        *OWNERS.items()
    }
    assert len({path for path, _, name in imports() if name[0] == "cvxpy"}) == 1


def test_heavy_libraries_load_on_first_use():
    program = (
        "import sys, kvq_ref; heavy = {'cvxpy', 'hypothesis', 'matplotlib'};"
        "print(heavy & set(sys.modules)); kvq_ref.plotting; print(heavy & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["set()", "{'matplotlib'}"]
