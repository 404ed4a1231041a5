"""Compare every sparsifier with the dense model, its optimum and two baselines."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from kvq_ref._util.validation import check_choice, check_count
from kvq_ref.data import Dataset, digits
from kvq_ref.experiments._plan import (
    CORRECTIONS,
    METHODS,
    RULES,
    Plan,
    model_settings,
    steps_at_equal_k,
)
from kvq_ref.experiments._results.stored import Results
from kvq_ref.experiments._running.run import Out, Progress, check_splits, run
from kvq_ref.experiments._trial.searches import SVM_COSTS


def compare(
    dataset: Dataset | None = None,
    *,
    corrections: str | Iterable[str] = "clip",
    methods: str | Iterable[str] = METHODS,
    k: int | Iterable[int] = (1, 3, 10),
    splits: int = 8,
    seed: int = 0,
    rule: str = "rslvq",
    prototypes_per_class: int = 1,
    convex: bool = False,
    max_subsets: int | None = None,
    jobs: int | None = None,
    out: Out = None,
    progress: Progress | None = None,
) -> Results:
    """Train a dense model on stratified 80/20 splits, make it small in every way, and test it.

    Parameters
    ----------
    dataset : Dataset, optional
        By default, :func:`kvq_ref.data.digits`.
    corrections : str or list of str
        Any of `CORRECTIONS`. Each is fitted on the training block alone.
    methods : str or list of str
        Any of `METHODS`. A difference needs ``"dense"``, and an exact ratio its optimum.
    k : int or list of int
        The most exemplars that a prototype may use. Sparse training only aims at it.
        ``"distil"`` gets k exemplars for each prototype, which they all share.
    splits, seed : int
        How many splits there are, and what draws them and seeds the training.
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
    dataset = digits() if dataset is None else dataset
    if not isinstance(dataset, Dataset):
        raise ValueError(
            f"dataset must be a Dataset, not {type(dataset).__name__}. Use kvq_ref.data.load(path) "
            "or kvq_ref.data.Dataset(name, matrix, labels)."
        )
    check_choice("rule", rule, RULES)
    check_choice("convex", convex, (False, True))
    count = check_count("prototypes_per_class", prototypes_per_class)
    if count > len(dataset.labels):
        raise ValueError(f"{count} prototypes a class are more than there are points. Use fewer.")
    asked = _names("method", methods, METHODS)
    settings: dict[str, Any] = {
        "corrections": _names("correction", corrections, CORRECTIONS),
        "methods": [method for method in METHODS if method in asked],
        "k": sorted({check_count("k", each) for each in _several("k", k)}),
        **check_splits(splits, seed),
        "max_subsets": None if max_subsets is None else check_count("max_subsets", max_subsets),
        "rule": rule,
        "model": model_settings(rule, prototypes_per_class=count, convex=bool(convex)),
        "svm_costs": list(SVM_COSTS),
    }
    _warn_of_small_classes(dataset)
    steps = steps_at_equal_k("dense", asked, settings["k"])
    plans = [
        Plan(correction, steps, settings["model"], rule, settings["max_subsets"])
        for correction in settings["corrections"]
    ]
    return run("compare", settings, [(dataset, plans)], jobs, out, progress)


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


def _warn_of_small_classes(dataset: Dataset) -> None:
    classes, sizes = np.unique(dataset.labels, return_counts=True)
    if 0 < len(single := classes[sizes == 1].tolist()) < len(classes):
        shown = ", ".join(map(repr, single[:5])) + (", ..." if len(single) > 5 else "")
        warnings.warn(
            f"A class of one point is always trained on, and never tested: {shown}.", stacklevel=3
        )
