"""Every command and its flags.

This file imports nothing slow, so the help and a mistyped flag answer at once. That is why it
spells out the choices, which a test holds equal to the package's.
"""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from math import inf
from pathlib import Path
from typing import Any

from kvq_ref._version import __version__

KINDS = ("similarities", "distances", "squared-distances", "vectors")
CORRECTIONS = ("clip", "flip", "shift", "square", "raw")
METHOD_NAMES = (
    *("dense", "sparse_training", "nearest_exemplars", "truncated_hull", "greedy_hull"),
    *("exchange_hull", "exact_hull", "whole_hull", "omp", "exchange", "exact_l1", "exact_l1_refit"),
    *("best_subset", "distil", "knn", "svm"),
)
VECTOR_METHODS = ("glvq", "gaussian_glvq", "matrix_glvq", "kernel_glvq", "nystroem_glvq")
MAX_POINTS = 400

_CORRECTIONS = f"{', '.join(CORRECTIONS)} (default: clip)"
_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def make_parser() -> ArgumentParser:
    """Return the parser. It sets `run` to the name of the function that does the command's work."""
    parser = ArgumentParser(
        prog="kvq-ref",
        description="The reference implementation of kernelised vector quantisation.",
        epilog="Start with: kvq-ref compare",
    )
    parser.add_argument("--version", action="version", version=f"kvq-ref {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(run=f"kvq_ref._cli.{module}:_{name}")
        return added

    _compare(command("compare", "_experiments", "find how small a model of your data can be"))
    _reproduce(command("reproduce", "_experiments", "rerun Hofmann and Hammer's tables (2013)"))
    _fit(command("fit", "_fit", "make a small model that needs only a few exemplars, and save it"))
    _predict(command("predict", "_predict", "classify or place new objects with a saved model"))
    _cluster(command("cluster", "_quantise", "find clusters, and prove how near the best they are"))
    _map(command("map", "_quantise", "arrange the points on a self-organising map"))
    _vectors(command("vectors", "_oracle", "write test cases as JSON, for code in any language"))
    _verify(command("verify", "_oracle", "judge a JSON file of answers to those cases"))
    return parser


def keywords(function: Callable[..., Any], arguments: Namespace) -> dict[str, Any]:
    """Return the flags that were given and that `function` takes. Each is named as its keyword."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return {name: given[name] for name in signature(function).parameters if name in given}


def _compare(parser: ArgumentParser) -> None:
    files, methods = parser.add_argument_group("input"), parser.add_argument_group("methods")
    files.add_argument("matrix", nargs="?", metavar="MATRIX", help="a file (default: the digits)")
    add_reading_options(files, groups=True, split=True)

    add, names = methods.add_argument, {"metavar": "NAME", **_SEVERAL}
    add("--correction", dest="corrections", choices=CORRECTIONS, help=_CORRECTIONS, **names)
    listed = f"{', '.join(METHOD_NAMES)}; for vectors also {_among(VECTOR_METHODS, 'all')}"
    add("--methods", choices=METHOD_NAMES + VECTOR_METHODS, help=listed, **names)
    add("--against", metavar="METHOD", help="measure differences from this one (default: dense)")
    add("-k", type=int, help="exemplars a prototype (default: 1 3 10)", **_SEVERAL)
    add("--margin", type=float, metavar="POINTS", help="the verdict allows this loss (default: 3)")
    _add_kernel_options(methods, width="auto")
    _add_classifier_options(methods)
    add("--convex", action="store_true", help="train with convex coefficients")
    add("--max-subsets", type=int, metavar="N", help="the most supports of one exact search")
    _add_running_options(parser, splits=8)


def _reproduce(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", required=True, metavar="DIR", help="the folder with files such as Protein.mat")
    _add_running_options(parser, splits=20)


def _fit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("matrix", metavar="MATRIX", help="similarities, distances or vectors")
    add_reading_options(parser, groups=True)
    _add_kernel_options(parser, width="auto")
    add("--correction", choices=CORRECTIONS, metavar="NAME", help=_CORRECTIONS)
    _add_classifier_options(parser)
    size = "how many in all (default: auto, the fewest that do as well as the dense model)"
    add("--exemplars", type=_size, default="auto", metavar="N", help=size)
    add("--seed", type=_seed, default=0, metavar="N", help="of training (default: 0)")
    add("--out", required=True, type=Path, metavar="MODEL", help="the file to write")


def _predict(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="from fit, cluster, map or save_model")
    add("file", metavar="FILE", help="a row an object, a column an exemplar or a feature")
    add("--explain", action="store_true", help="say why each gets its class")
    add("--json", action="store_true", help="print JSON in place of tables")
    add("--kind", choices=KINDS, metavar="KIND", help="must be the model's")
    add("--allow-unusual", action="store_true", help="answer even if most objects are unusual")
    _add_block_options(parser)


def _cluster(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--clusters", required=True, type=_count, metavar="M", help="how many")
    limit = f"the most points that get the strong bound (default: {MAX_POINTS})"
    add("--max-points", type=int, default=MAX_POINTS, metavar="N", help=limit)
    _add_quantiser_options(parser)


def _map(parser: ArgumentParser) -> None:
    add = parser.add_argument
    shape = "the map's size (default: a square with about five points a unit, at most 10 by 10)"
    add("--shape", nargs=2, type=_count, metavar=("ROWS", "COLUMNS"), help=shape)
    reach = "over how many units the pull reaches at the end; more is smoother (default: 0.4)"
    add("--reach", type=float, metavar="NUMBER", help=reach)
    _add_quantiser_options(parser)


def _vectors(parser: ArgumentParser) -> None:
    add, dtypes = parser.add_argument, ("float64", "float32", "tf32", "float16", "bfloat16")
    add("--out", required=True, type=Path, metavar="FILE", help="where to write")
    add("--adapters", metavar="NAME", help="such as glvq_step or omp (default: all)", **_SEVERAL)
    add("--kernels", metavar="NAME", help="such as Linear or Gaussian (default: all)", **_SEVERAL)
    add("--dtype", choices=dtypes, default="float64", help="of your code (default: float64)")
    shape = "only so many points, prototypes and features; repeat it for more shapes"
    add("--shape", dest="shapes", action="append", nargs=3, type=int, metavar=(*"NMF",), help=shape)
    cases = "for each adapter (default: 500, or 50 without --adapters)"
    add("--cases", type=int, metavar="N", help=cases)
    add("--seed", type=_seed, default=0, metavar="N", help="of the cases (default: 0)")


def _verify(parser: ArgumentParser) -> None:
    parser.add_argument("answers", type=Path, metavar="ANSWERS", help="the answers file")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def add_reading_options(parser: Any, *, groups: bool = False, split: bool = False) -> None:
    """Add the flags that describe a matrix file, and those for the columns that a command uses."""
    add = parser.add_argument
    add("--kind", choices=KINDS, metavar="KIND", help=_among(KINDS, "similarities"))
    _add_block_options(parser)
    kept = "columns that are features, whatever they look like"
    add("--keep-columns", metavar="COLUMN", help=kept, **_SEVERAL)
    add("--diagonal", type=float, metavar="X", help="each point's similarity to itself")
    add("--alike-labels", choices=("same", "different"), help="whether Ill and ill are one class")
    if groups:
        add("--group-column", metavar="COLUMN", help="groups that stay together, such as patients")
    if split:
        add("--split-column", metavar="COLUMN", help="the published split: train or test")


def _add_block_options(parser: Any) -> None:
    """Add those of the flags that also describe a block, which is a file of new objects."""
    add, yes_or_no = parser.add_argument, BooleanOptionalAction
    add("--labels", metavar="FILE", help="a second file, with the class of each point")
    add("--label-column", metavar="COLUMN", help="the labels' header, number from 1, or variable")
    add("--variable", metavar="NAME", help="the variable, sheet or column of pairs to read")
    add("--header", action=yes_or_no, help="whether a first row names the columns")
    add("--row-names", action=yes_or_no, help="whether the first column names the rows")
    add("--drop-columns", metavar="COLUMN", help="columns to leave out", **_SEVERAL)
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , where 1.200 leaves a doubt")
    add("--encoding", metavar="NAME", help="of text files, such as cp1250 (default: detected)")


def _add_kernel_options(parser: Any, width: str) -> None:
    """Add the flags that turn data into a kernel. `width` is the default that the help names."""
    add = parser.add_argument
    kernel = f"of the kernel exp(-D/T) on distances; linear is double centring (default: {width})"
    add("--width", type=_width, metavar="auto|linear|T", help=kernel)
    add("--no-standardise", dest="standardise", action="store_false", help="take features as given")


def _add_classifier_options(parser: Any) -> None:
    add = parser.add_argument
    add("--rule", choices=("rslvq", "glvq"), help="of the dense model (default: rslvq)")
    each = "prototypes a class (default: 1)"
    add("--prototypes", dest="prototypes_per_class", type=_count, metavar="N", help=each)
    add("--balanced", action="store_true", help="weigh all classes equally, also in the error")


def _add_quantiser_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("matrix", metavar="MATRIX", help="similarities, distances or vectors; labels are optional")
    add_reading_options(parser)
    _add_kernel_options(parser, width="linear")
    add("--correction", choices=CORRECTIONS[:-1], help="makes the matrix a kernel (default: none)")
    add("--seed", type=_seed, default=0, metavar="N", help="of the search (default: 0)")
    add("--out", type=Path, metavar="DIR", help="store the assignments, a model and a figure here")
    add("--json", action="store_true", help="print JSON in place of the table")


def _add_running_options(parser: ArgumentParser, splits: int) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--splits", type=int, metavar="N", help=f"80/20 splits (default: {splits})")
    add("--seed", type=_seed, default=0, metavar="N", help="of splits and training (default: 0)")
    add("--jobs", type=int, default=-1, metavar="N", help="processes (default: -1, one a core)")
    add("--out", metavar="DIR", help="store results, tables and figures here, and resume from it")
    add("--summary", action="store_true", help="print only the first table, the summary")
    add("--json", action="store_true", help="print results.json in place of the tables")


def _among(choices: tuple[str, ...], default: str) -> str:
    return f"{', '.join(choices)} (default: {default})"


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise ArgumentTypeError(f"give a whole number from 0 to {2**32 - 1}, not {text!r}")
    return int(text)


def _count(text: str, other: str = "") -> int:
    if not (text.isdecimal() and int(text)):
        raise ArgumentTypeError(f"give a whole number above 0{other}, not {text!r}")
    return int(text)


def _size(text: str) -> int | str:
    return text if text == "auto" else _count(text, ", or auto")


def _width(text: str) -> float | str:
    if text in ("auto", "linear"):
        return text
    with suppress(ValueError):
        if 0 < float(text) < inf:
            return float(text)
    raise ArgumentTypeError(f"give auto, linear or a number above 0, not {text!r}")
