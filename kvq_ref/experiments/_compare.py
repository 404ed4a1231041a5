"""Compare small models with the dense one, with the baselines and with the user's own methods."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kvq_ref._util import check
from kvq_ref._util.arrays import largest_entry
from kvq_ref.data import Dataset, digits
from kvq_ref.experiments._baselines import SVM_COSTS
from kvq_ref.experiments._methods import CORRECTIONS, choose_methods, dense_model, front
from kvq_ref.experiments._protocol import read_protocol
from kvq_ref.experiments._results import Results, select
from kvq_ref.experiments._run import OnStep, Out, Progress, run
from kvq_ref.experiments._trial import Plan
from kvq_ref.experiments._verdict import judge


def compare(
    dataset: Dataset | None = None,
    *,
    corrections: str | Iterable[str] = "clip",
    methods: Any = None,
    against: str | None = None,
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
    methods : list, optional
        By default all of `METHOD_NAMES` and, for vectors, of `VECTOR_METHODS`. An entry is one of:

        - one of those names;
        - a function ``(gram, gamma, k)``, as :func:`~kvq_ref.sparsify` takes it, which approximates
          each prototype of the dense model;
        - a classifier or pipeline of scikit-learn's kind, which gets the raw training block;
        - a pair of a name and such a function or classifier.
    against : str, optional
        The name of the method from which differences and their intervals are measured. The default
        is ``"dense"``, if that is among the `methods`.
    k : int or list of int
        The most exemplars that a prototype may use. Sparse training only aims at it.
        ``"distil"`` gets k exemplars for each prototype, which they all share, and
        ``"nystroem_glvq"`` as many landmarks.
    splits : int, splitter or iterable of (train, test), optional
        A number of random, stratified 80/20 splits, which keep the data set's `groups` and the
        copies of an object together; a splitter of scikit-learn, which is given those groups; or
        pairs of indices or masks. The default is the data set's published split if it has one, and
        otherwise 8.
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
        A folder for the results and the tables. A run that was stopped goes on from it, but your
        own methods always run again.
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
    >>> def largest(gram, gamma, k):
    ...     return gamma * (gamma >= np.sort(gamma)[-k])
    >>> omp, mine = compare(methods=["omp", largest], against="omp", k=2, splits=1)
    >>> mine["method"], mine["ratio"] > omp["ratio"] >= 1, mine["difference"] > 0
    ('largest', True, True)
    """
    dataset = check_dataset(digits() if dataset is None else dataset)
    kind, count = dataset.kind, prototypes_per_class
    margin = check.positive("margin, in percentage points,", margin, or_zero=True, at_most=100)
    options: dict[str, Any] = {"rule": rule, "balanced": balanced, "convex": convex}
    model = dense_model(kind, prototypes_per_class=count, standardise=standardise, **options)[-1]
    model.set_params(random_state=None)  # each split has a seed of its own
    if count > len(dataset.labels):
        raise ValueError(f"{count} prototypes a class are more than there are points. Use fewer.")
    for correction in (corrections := _several("correction", corrections)):
        check.choice("correction", correction, CORRECTIONS)
    fronts = {str(each): front(kind, width, each, standardise) for each in corrections}
    ks = sorted({check.count("k", each) for each in _several("k", k)})
    limit = None if max_subsets is None else check.count("max_subsets", max_subsets)
    baselines_take = "similarities" if width == "linear" else kind
    asked = None if methods is None else _several("method", methods)
    chosen = choose_methods(asked, model, kind, ks, limit, baselines_take)
    names = list(dict.fromkeys(method.name for method in chosen if method.listed))
    if against is not None:
        check.choice("against, which names one of the methods,", against, names)
    chosen = [method._replace(against=against or "dense") for method in chosen]
    protocol = read_protocol(dataset, splits, seed, bool(balanced))
    width = width if isinstance(width, str) else float(width)
    settings = {
        "corrections": list(fronts),
        "methods": names,
        "own_methods": {method.name: method.own for method in chosen if method.own},
        "k": ks,
        "max_subsets": limit,
        "width": width if kind.endswith("distances") else None,
        "standardise": bool(standardise) and kind == "vectors",
        "rule": rule,
        "model": model.get_params(),
        "svm_costs": list(SVM_COSTS if baselines_take == "similarities" else SVM_COSTS[2:]),
        **protocol.settings(),
        "seed": int(seed),
    }

    def finish(results: Results) -> None:
        """Add what changes no split, so that a folder can be resumed with other values."""
        results.settings.update(margin=margin, against=against or "dense")
        for each in fronts:
            rows = select(results.rows, correction=each)
            judge(rows, select(results.splits, correction=each), protocol, margin / 100)

    plans = [Plan(dataset, protocol, each, steps, chosen) for each, steps in fronts.items()]
    return run("compare", settings, plans, finish, jobs, out, progress, on_step)


def check_dataset(dataset: Any) -> Dataset:
    """Refuse what is no labelled data set, has only constant columns, or an extreme unit."""
    if not isinstance(dataset, Dataset):
        raise ValueError(
            f"dataset must be a Dataset, not {type(dataset).__name__}. Use kvq_ref.data.load(path) "
            "or kvq_ref.data.Dataset(name, matrix, labels)."
        )
    if dataset.labels is None:
        raise ValueError("The data set has no labels, but a classifier needs them.")
    if (dataset.matrix == dataset.matrix[0]).all():
        raise ValueError(
            "Every column is constant, so no model can tell the classes apart. Check that the "
            "right columns were read."
        )
    if (largest := largest_entry(dataset.matrix)) and not 1e-100 <= largest <= 1e100:
        raise ValueError(
            f"The largest entry is {largest:.3g}, and its square would leave the range of floats. "
            "Divide the matrix by it."
        )
    return dataset


def _several(name: str, values: Any) -> list[Any]:
    """Return a list of one or more values. A pipeline is one value, although it can be iterated."""
    is_one = isinstance(values, str) or hasattr(values, "fit") or not np.iterable(values)
    if not (several := [values] if is_one else list(values)):
        raise ValueError(f"Give at least one {name}.")
    return several
