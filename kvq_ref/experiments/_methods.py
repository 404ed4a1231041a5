"""The methods of an experiment. Ours and the user's become a `Method` by the same two functions."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from kvq_ref import sparse
from kvq_ref._util import check
from kvq_ref._util.pipelines import final_step
from kvq_ref.correction import DistanceConversion, DistanceKernel, SpectrumCorrection
from kvq_ref.exemplars import distil
from kvq_ref.experiments._baselines import TunedNeighbours, TunedSVM
from kvq_ref.experiments._trial import Fitted, Method, Trial
from kvq_ref.kernels import Gaussian
from kvq_ref.models import GLVQ, KernelGLVQ, KernelRSLVQ

#: Every correction that `compare` knows.
CORRECTIONS = ("clip", "flip", "shift", "square", "raw")

RULES = {"rslvq": KernelRSLVQ, "glvq": KernelGLVQ}

BASELINES = ("knn", "svm")

#: The methods that `compare` runs on every kind of data.
METHOD_NAMES = ("dense", "sparse_training", *sparse.METHODS, "distil", *BASELINES)

#: The models of Villmann et al., which `compare` also runs on vectors.
VECTOR_METHODS = ("glvq", "gaussian_glvq", "matrix_glvq", "kernel_glvq", "nystroem_glvq")

#: The exact sparsifiers: for convex weights, and for any weights.
OPTIMA = ("exact_hull", "best_subset")


def dense_model(
    kind: str,
    *,
    width: float | str | None = None,
    correction: str = "clip",
    standardise: bool = True,
    rule: str = "rslvq",
    prototypes_per_class: int = 1,
    balanced: bool = False,
    convex: bool = False,
    seed: int = 0,
) -> Pipeline:
    """Return the unfitted pipeline for a `kind` of input: ``compare`` tests it, ``fit`` distils it.

    >>> [name for name, _ in dense_model("distances").steps]
    ['distancekernel', 'spectrumcorrection', 'kernelrslvq']
    """
    check.choice("rule", rule, RULES)
    for name, flag in ("convex", convex), ("balanced", balanced), ("standardise", standardise):
        check.choice(name, flag, (False, True))
    model = RULES[rule](
        prototypes_per_class=check.count("prototypes_per_class", prototypes_per_class),
        class_weight="balanced" if balanced else None,
        convex=bool(convex),
        batch_size=16,
        random_state=seed,
    )
    if kind != "vectors":
        model.set_params(kernel="precomputed")
    return make_pipeline(*front(kind, width, correction, standardise), model)


def front(
    kind: str, width: float | str | None = None, correction: str = "clip", standardise: bool = True
) -> list[Any]:
    """Return the steps from raw input to a model: to its vectors, or to its precomputed kernel.

    A `width` of None means "auto".

    >>> front("distances", "linear", "flip")
    [DistanceConversion(), SpectrumCorrection(method='flip')]
    """
    check.choice("correction", correction, CORRECTIONS)
    if not (width is None or (isinstance(width, str) and width in ("auto", "linear"))):
        width = check.positive('width, unless it is "auto" or "linear",', width)
    if width not in (None, "auto") and not kind.endswith("distances"):
        raise ValueError(
            f"--width (width=) is for distances, not {kind}. Leave it out, or give --kind."
        )
    if kind == "vectors":
        if correction == "square":  # the others leave a kernel as it is
            raise ValueError("Vectors get a Gaussian kernel, which needs no correction. Give none.")
        return [StandardScaler()] if standardise else []
    steps, squared = [SpectrumCorrection(correction)], kind == "squared-distances"
    if kind == "similarities":
        return steps
    if width == "linear":
        return [DistanceConversion(squared), *steps]
    return [DistanceKernel(width or "auto", squared), *steps]


def classifier(name: str, estimator: Any, *, raw: bool = True, **facts: Any) -> Method:
    """Return the method that trains a clone of `estimator`. `facts` are fields of `Method`.

    Unless it takes the `raw` input, it starts from what the dense model takes, which a split
    computes only once.
    """
    return Method(name, partial(_classify, estimator, raw), **facts)


def sparsifier(
    name: str, function: Callable[..., Any], k: int | None, source: Method, **facts: Any
) -> Method:
    """Return the method that approximates each prototype of `source` by ``function(gram, gamma)``.

    That is also given `k`, unless it is None.
    """
    return Method(name, partial(_sparsify, function, k, source), k, source, **facts)


def _classify(estimator: Any, raw: bool, trial: Trial) -> Fitted:
    X, rows, front = (trial.X, trial.rows, trial.front)
    if raw:  # in copies, since an estimator may write into its input
        X, rows, front = trial.raw.copy(), trial.raw_rows.copy(), []
    model = trial.train_clone(estimator, X)
    return Fitted(model, rows, front, getattr(model, "tuned_", None))


def _sparsify(function: Callable[..., Any], k: int | None, source: Method, trial: Trial) -> Fitted:
    return Fitted(sparse.sparsify(trial.model(source), function, k), trial.rows, trial.front)


def named_sparsifier(name: str, k: int | None, source: Method, limit: int | None = None) -> Method:
    """Return one of our sparsifiers. An exact one may try `limit` supports for a prototype."""
    entry = sparse.METHODS[name]
    facts = {"needs_kernel": entry.needs_kernel, "optima": (entry.optimum,)}
    method = sparsifier(name, entry.function, k, source, **facts)
    if k and entry.takes("max_subsets"):
        return method._replace(fit=partial(_search_exactly, entry.function, k, source, limit))
    return method


def _search_exactly(
    function: Any, k: int, source: Method, limit: int | None, trial: Trial
) -> Fitted:
    limit = limit or affordable_subsets(len(trial.model(source).coef_), min(k, len(trial.y)))
    return _sparsify(partial(function, max_subsets=limit), k, source, trial)


def affordable_subsets(prototypes: int, k: int) -> int:
    """Return the default `max_subsets`, which holds one model's search to some tens of seconds.

    Above k = 4 each support costs steeply more. The limit is a count, so no result depends on the
    clock.

    >>> affordable_subsets(prototypes=10, k=3), affordable_subsets(prototypes=2, k=10)
    (50000000, 1024000)
    """
    return max(500_000_000 * 4**6 // (prototypes * max(k, 4) ** 6), 1)


def distilled(k: int, source: Method) -> Method:
    """Return the method that distils `source` to k shared exemplars for each prototype."""
    return Method("distil", partial(_distil, k, source), k, source)


def _distil(k: int, source: Method, trial: Trial) -> Fitted:
    dense = trial.model(source)
    size = min(k * len(dense.coef_), len(trial.y))
    small = distil(make_pipeline(*trial.front, dense), trial.raw, size)
    return Fitted(small, trial.raw_rows[:, small.exemplars] if trial.pairwise else trial.raw_rows)


def train_sparsely(estimator: Any, k: float, trial: Trial, **options: Any) -> Fitted:
    """Train towards k non-zeros in the convex hull, as the paper does (§3)."""
    estimator = clone(estimator).set_params(convex=True, random_state=trial.seed)
    model = sparse.sparse_training(estimator, trial.X, trial.y, min(k, len(trial.y)), **options)
    return Fitted(model, trial.rows, trial.front, model.l1)


def _nystroem(glvq: GLVQ, k: int, trial: Trial) -> Fitted:
    """Approximate the very kernel of ``kernel_glvq``, from k landmarks for each prototype."""
    gamma = 1 / (2 * Gaussian().for_data(trial.X).bandwidth ** 2)
    landmarks = min(k * glvq.prototypes_per_class * len(np.unique(trial.y)), len(trial.y))
    features = Nystroem(gamma=gamma, n_components=landmarks)
    return _classify(make_pipeline(features, glvq), False, trial)


def at_equal_k(source: Method, ks: Sequence[int], max_subsets: int | None = None) -> list[Method]:
    """Return every way in which we make the model of `source` small."""
    methods = []
    for name, entry in sparse.METHODS.items():
        sizes = ks if entry.takes("k") else [None]
        methods += [named_sparsifier(name, k, source, max_subsets) for k in sizes]
    return [*methods, *(distilled(k, source) for k in ks)]


def choose_methods(
    asked: Sequence[Any] | None,
    model: Any,
    kind: str,
    ks: Sequence[int],
    max_subsets: int | None,
    baselines_take: str,
) -> list[Method]:
    """Return the methods that `compare` was asked for, in the order of its tables.

    `model` is the dense model's last step, and `baselines_take` the kind of the baselines' input.
    """
    needs_kernel = isinstance(model, KernelGLVQ)
    dense = classifier("dense", model, raw=False, needs_kernel=needs_kernel)
    small = [
        Method("sparse_training", partial(train_sparsely, model, k), k, needs_kernel=needs_kernel)
        for k in ks
    ]
    small += at_equal_k(dense, ks, max_subsets)
    balanced, raw = bool(model.class_weight), baselines_take.endswith("distances")
    others = [
        classifier("knn", TunedNeighbours(baselines_take, balanced), raw=raw),
        classifier("svm", TunedSVM(baselines_take, balanced), raw=raw),
    ]
    others += _second_paper(model, ks) if kind == "vectors" else []
    if asked is None:
        return [dense, *sorted(small, key=lambda method: method.k or 0), *others]

    names, own = _read(asked, kind)
    for name, given in own.items():
        described = re.sub(" at 0x[0-9a-fA-F]+", "", repr(given))
        if hasattr(given, "fit"):
            others.append(classifier(name, given, own=described))
        else:
            facts = {"optima": OPTIMA, "own": described}
            small += [sparsifier(name, given, k, dense, **facts) for k in ks]
    # The user's sparsifiers get a ratio even if its optimum was not asked for. best_subset can
    # serve them all, so exact_hull is added only if neither optimum is listed.
    unlisted = set()
    if any(method.own for method in small) and "best_subset" not in names:
        unlisted = {*OPTIMA} - names
    return [
        method._replace(listed=method.name not in unlisted)
        for method in (dense, *sorted(small, key=lambda method: method.k or 0), *others)
        if method.name in {*names, *own, *unlisted}
    ]


def _second_paper(dense: Any, ks: Sequence[int]) -> list[Method]:
    """Return `VECTOR_METHODS`. Each one's rival is the model that lacks its one new idea."""
    same = {name: getattr(dense, name) for name in ("prototypes_per_class", "class_weight")}
    gaussian = same | {"kernel": Gaussian()}
    models = [
        ("glvq", GLVQ(**same), None),
        ("gaussian_glvq", GLVQ(**gaussian), "glvq"),
        ("matrix_glvq", GLVQ(**gaussian, metric="matrix"), "gaussian_glvq"),
        ("kernel_glvq", KernelGLVQ(**gaussian), "gaussian_glvq"),
    ]
    return [classifier(name, model, raw=False, rival=rival) for name, model, rival in models] + [
        Method("nystroem_glvq", partial(_nystroem, GLVQ(**same), k), k, rival="kernel_glvq")
        for k in ks
    ]


def _read(asked: Sequence[Any], kind: str) -> tuple[set[str], dict[str, Any]]:
    """Sort the entries of ``methods=`` into our names, and the user's methods by their names."""
    known, names, own = (*METHOD_NAMES, *VECTOR_METHODS), set[str](), dict[str, Any]()
    for entry in asked:
        is_pair = isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[0], str)
        name, given = entry if is_pair else (_name_of(entry), entry)
        is_our_function = name in sparse.METHODS and given is sparse.METHODS[name].function
        if isinstance(entry, str) or is_our_function:
            check.choice("method, unless it is a function or an estimator,", name, known)
            if name in VECTOR_METHODS and kind != "vectors":
                raise ValueError(f"{name} needs vectors (--kind vectors), but these are {kind}.")
            names.add(name)
        elif isinstance(given, type):
            raise ValueError(
                f"A method must be an instance, such as {given.__name__}(), not a class."
            )
        elif not (hasattr(given, "predict") if hasattr(given, "fit") else callable(given)):
            raise ValueError(
                "A method must be one of our names, a function (gram, gamma, k) or a classifier, "
                f"or a pair of a name and one of the last two. {entry!r} is none of these."
            )
        elif name in own or name in (*known, ""):
            raise ValueError(
                f"The name {name!r} is taken. Give your method another, in a pair such as "
                '("mine", method).'
            )
        else:
            own[name] = given
    return names, own


def _name_of(method: Any) -> str:
    """Return the name of a function, or that of the class of a pipeline's last step."""
    if isinstance(method, str):
        return str(method)
    inner = method.func if isinstance(method, partial) else final_step(method)
    return getattr(inner, "__name__", type(inner).__name__)
