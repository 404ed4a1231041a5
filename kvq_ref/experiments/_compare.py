"""Compare small models with the dense one, with the baselines and with each other."""

from collections.abc import Iterable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_choice, check_count, check_positive, warn
from kvq_ref.data import Dataset, digits
from kvq_ref.experiments._plan import (
    CORRECTIONS,
    METHODS,
    RULES,
    VECTOR_METHODS,
    Plan,
    model_settings,
    steps_at_equal_k,
)
from kvq_ref.experiments._protocol import first_few, read_protocol
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._results.verdict import with_verdicts
from kvq_ref.experiments._running.run import OnStep, Out, Progress, Study, run
from kvq_ref.experiments._trial.searches import SVM_COSTS, SVM_COSTS_WITH_WIDTH


def compare(
    dataset: Dataset | None = None,
    *,
    corrections: str | Iterable[str] = "clip",
    methods: str | Iterable[str] | None = None,
    k: int | Iterable[int] = (1, 3, 10),
    splits: Any = None,
    seed: int = 0,
    balanced: bool = False,
    margin: float = 3.0,
    width: float | str = "auto",
    standardise: bool = True,
    rule: str = "rslvq",
    prototypes_per_class: int = 1,
    convex: bool = False,
    max_subsets: int | None = None,
    jobs: int | None = None,
    out: Out = None,
    progress: Progress | None = None,
    on_step: OnStep | None = None,
) -> Results:
    """On each split, train a dense model, make it small in every way, and test all the models.

    Parameters
    ----------
    dataset : Dataset, optional
        By default, :func:`kvq_ref.data.digits`.
    corrections : str or list of str
        Any of `CORRECTIONS`. Each is fitted on the training block alone.
    methods : str or list of str, optional
        Any of `METHODS` and, for vectors, of `VECTOR_METHODS`; by default all. A difference needs
        ``"dense"``, and an exact ratio its optimum.
    k : int or list of int
        The most exemplars that a prototype may use. Sparse training only aims at it.
        ``"distil"`` gets k exemplars for each prototype, which they all share, and
        ``"nystroem_glvq"`` as many landmarks.
    splits : int, splitter or iterable of (train, test), optional
        A number of random, stratified 80/20 splits, which keep the data set's `groups` together;
        a splitter of scikit-learn, which is given those groups; or pairs of indices or masks. The
        default is the data set's published split if it has one, and otherwise 8.
    seed : int
        Draws the random splits, and seeds the training.
    balanced : bool
        Weigh all classes equally: in training, in tuning and in the test error.
    margin : float
        The most percentage points that the model which the verdict names may lose.
    width : "auto", "linear" or float
        For distances: that of :class:`~kvq_ref.DistanceKernel`. With ``"linear"``, every method
        and both baselines get :class:`~kvq_ref.DistanceConversion` instead.
    standardise : bool
        For vectors: give each feature mean 0 and variance 1 on the training part.
    rule : {"rslvq", "glvq"}
        Whether the dense model is :class:`~kvq_ref.KernelRSLVQ` or :class:`~kvq_ref.KernelGLVQ`.
    prototypes_per_class : int
    convex : bool
        As for those models.
    max_subsets : int, optional
        The most supports that an exact search may try for one prototype. The default falls with
        the number of prototypes and with k. A larger search is reported as not computed.
    jobs : int, optional
        As joblib's ``n_jobs``: -1 uses every core. It changes no figure but the times.
    out : path, optional
        A folder for the results and the tables. A run that was stopped goes on from it.
    progress : callable, optional
        Is called with the number of finished splits and of all splits, over all corrections.
    on_step : callable, optional
        Is called with a line of text before each step of a split. That happens in the process
        which runs the split, so with several `jobs` it must be picklable, as ``print`` is.

    Returns
    -------
    Results
        Its `rows` are dicts, one for each correction, method and k.

    Examples
    --------
    >>> results = compare(methods=["omp", "best_subset"], k=2, splits=1)
    >>> [(row["method"], row["nonzeros"], row["ratio"] >= 1) for row in results]
    [('omp', 2.0, True), ('best_subset', 2.0, True)]
    """
    dataset = check_dataset(digits() if dataset is None else dataset)
    check_choice("rule", rule, RULES)
    for name, flag in ("convex", convex), ("balanced", balanced), ("standardise", standardise):
        check_choice(name, flag, (False, True))
    margin = check_positive("margin, in percentage points,", margin, or_zero=True, at_most=100)
    count = check_count("prototypes_per_class", prototypes_per_class)
    if count > len(dataset.labels):
        raise ValueError(f"{count} prototypes a class are more than there are points. Use fewer.")
    weights, width = "balanced" if balanced else None, _width(width, dataset.kind)
    tunes_width = dataset.kind.endswith("distances") and width != "linear"
    settings: dict[str, Any] = {
        "corrections": _names("correction", corrections, CORRECTIONS),
        "methods": _methods(methods, dataset.kind),
        "k": sorted({check_count("k", each) for each in _several("k", k)}),
        "max_subsets": None if max_subsets is None else check_count("max_subsets", max_subsets),
        "width": width if dataset.kind.endswith("distances") else None,
        "standardise": bool(standardise) and dataset.kind == "vectors",
        "rule": rule,
        "model": model_settings(
            rule, prototypes_per_class=count, convex=bool(convex), class_weight=weights
        ),
        "svm_costs": list(SVM_COSTS_WITH_WIDTH if tunes_width else SVM_COSTS),
    }
    protocol = read_protocol(dataset, splits, seed, bool(balanced))
    settings |= protocol.settings() | {"seed": int(seed)}
    steps = steps_at_equal_k("dense", settings["methods"], settings["k"])
    plans = [
        Plan(each, steps, settings["model"], rule, settings["max_subsets"], width, standardise)
        for each in settings["corrections"]
    ]
    return run(
        "compare",
        settings,
        [Study(dataset, protocol, plans)],
        partial(with_verdicts, protocol=protocol, margin=margin),
        jobs=jobs,
        out=out,
        progress=progress,
        on_step=on_step,
    )


def check_dataset(dataset: Any) -> Dataset:
    """Refuse what is no labelled data set, and name the features that are constant."""
    if not isinstance(dataset, Dataset):
        raise ValueError(
            f"dataset must be a Dataset, not {type(dataset).__name__}. Use kvq_ref.data.load(path) "
            "or kvq_ref.data.Dataset(name, matrix, labels)."
        )
    if dataset.labels is None:
        raise ValueError("The data set has no labels, but a classifier needs them.")
    constant = (dataset.matrix == dataset.matrix[0]).all(axis=0)
    if dataset.kind != "vectors" or not constant.any():
        return dataset
    if constant.all():
        raise ValueError(
            "Every feature is constant, so no model can tell the classes apart. Check that the "
            "right columns were read."
        )
    names = dataset.feature_names or [f"feature {place + 1}" for place in range(len(constant))]
    shown = first_few(list(compress(names, constant)))
    warn(f"These features are constant, and so tell no model anything: {shown}.")
    return dataset


def _width(width: Any, kind: str) -> float | str:
    if not (isinstance(width, str) and width in ("auto", "linear")):
        width = check_positive('width, unless it is "auto" or "linear",', width)
    if width != "auto" and not kind.endswith("distances"):
        raise ValueError(f"--width (width=) is for distances, not {kind}. Leave it out.")
    return width


def _methods(methods: str | Iterable[str] | None, kind: str) -> list[str]:
    """Return the methods that were asked for, in the order of the tables."""
    known = (*METHODS, *VECTOR_METHODS)
    possible = known if kind == "vectors" else METHODS
    asked = possible if methods is None else _names("method", methods, known)
    if impossible := [method for method in asked if method not in possible]:
        raise ValueError(f"{impossible[0]} needs vectors (--kind vectors), but these are {kind}.")
    return [method for method in possible if method in asked]


def _several(name: str, values: Any) -> list[Any]:
    several = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not several:
        raise ValueError(f"Give at least one {name}.")
    return several


def _names(name: str, values: str | Iterable[str], choices: tuple[str, ...]) -> list[str]:
    names = _several(name, values)
    for value in names:
        check_choice(name, value, choices)
    return list(dict.fromkeys(map(str, names)))
