"""A layer imports only from the layers above it, and heavy libraries stay in their layer."""

import ast
import subprocess
import sys
from pathlib import Path

import kvq_ref

PACKAGE = Path(kvq_ref.__file__).parent
LAYERS = [
    {"_util", "_version", "literal"},
    {"kernels", "rules", "lattices", "_gram", "_splits"},
    {"spaces", "training", "_prototypes"},
    {"models", "correction"},
    {"convex", "relaxations"},
    {"sparse", "bound"},
    {"exemplars"},
    {"conformance"},
    {"data"},
    {"experiments"},
    {"plotting"},
    {"_cli", "__main__", "__init__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
OWNERS = {
    "cvxpy": "convex",
    "hypothesis": "conformance",
    "joblib": "experiments",
    "matplotlib": "plotting",
}


def nodes():
    """Yield each file, the part of the package that it is in, and each node of its syntax."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, part, node


def imports():
    """Yield each file, its part, and each dotted name that it imports."""
    for path, part, node in nodes():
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


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_no_package_imports_an_underscore_name_of_another():
    """A private name belongs to the package that holds it, and to all that lies inside that."""
    foreign = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}"
        for path, _, name in imports()
        for depth in range(len(name))
        if is_private(name[depth])
        and list(path.relative_to(PACKAGE.parent).with_suffix("").parts[:depth]) != name[:depth]
    ]
    assert foreign == []


def test_no_package_touches_an_underscore_attribute_of_another():
    defined, used = set(), []
    for path, part, node in nodes():
        if isinstance(node, ast.FunctionDef):
            defined.add((part, node.name))
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            defined.add((part, getattr(node, "attr", None) or node.id))
        elif isinstance(node, ast.Attribute) and is_private(node.attr):
            used.append((path, part, node.attr))
    standard = {"_asdict", "_replace", "_fields", "_make", "_exit"}  # public in Python's library
    foreign = [
        f"{path.relative_to(PACKAGE)} uses .{name}"
        for path, part, name in used
        if (part, name) not in defined and name not in standard
    ]
    assert foreign == []


def test_the_oracles_judges_share_no_formula_with_what_they_judge():
    used = {name[1] for path, _, name in imports() if "_judges" in path.parts and name[1:]}
    assert "conformance" in used
    assert not used & {"rules", "spaces", "sparse", "convex", "training", "models"}


def test_heavy_libraries_stay_in_their_layer():
    heavy = {(name[0], part) for _, part, name in imports() if name[0] in OWNERS}
    assert heavy <= {*OWNERS.items(), ("cvxpy", "literal"), ("cvxpy", "relaxations")}


def test_the_literal_models_stand_alone():
    """So a student can copy a file, and a test against them compares two separate programs."""
    for path, part, name in imports():
        if part != "literal":
            assert name[:2] != ["kvq_ref", "literal"], path
        elif path.stem != "__init__":
            assert name[0] in {"numpy", "cvxpy", *sys.stdlib_module_names}, path


def test_heavy_libraries_load_on_first_use():
    program = (
        "import sys, kvq_ref; heavy = {'cvxpy', 'hypothesis', 'matplotlib'};"
        "print(heavy & set(sys.modules)); kvq_ref.plotting; print(heavy & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["set()", "{'matplotlib'}"]
