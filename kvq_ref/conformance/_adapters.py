"""The table of adapters: what each takes and returns, its equation, its cases and its judge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kvq_ref import kernels
from kvq_ref.conformance._cases import builders, themes
from kvq_ref.conformance._cases.choices import Choices
from kvq_ref.conformance._cases.inputs import is_own, kind_of
from kvq_ref.conformance._cases.request import Request
from kvq_ref.conformance._judges import factors, measures, predictions, spectra, steps
from kvq_ref.conformance._judges.judgement import Answer, Arguments, Case, Judgement
from kvq_ref.conformance._judges.metrics import METRICS
from kvq_ref.conformance._judges.own_rule import own_rule
from kvq_ref.conformance._judges.sparse import exact, greedy

#: The axes of every argument. Those that are not listed are single numbers.
AXES = {
    "X": "nf", "W": "mf", "v": "f", "w": "f", "omega": "rf", "relevances": "f",
    "labels": "n", "prototype_labels": "m", "lattice_distances": "mm",
    "gram": "nn", "coef": "mn", "gamma": "n", "train": "nn", "test": "tn",
    "distances": "m", "own": "m",
}  # fmt: skip
#: What a recipe, and a user's `shapes`, call each axis.
SIZE_OF = {"n": "points", "m": "prototypes", "f": "features", "k": "k", "r": "rows", "t": "rows"}
#: The arguments that a step or a pass changes.
STATE = ("W", "omega", "coef")


class UnknownAdapterError(ValueError, TypeError):
    """A name that is no adapter's. As a keyword, Python would call it a TypeError."""


@dataclass(frozen=True)
class Adapter:
    """One function that a candidate may provide."""

    name: str
    signature: str
    #: The axes of each array that it returns. Beside those of `AXES`, c is that of the classes.
    returns: tuple[str, ...]
    equation: str
    build: Callable[[Choices, Request], Arguments]
    themes: tuple[themes.Theme, ...]
    judge: Callable[[Case, Answer], Judgement]
    kernels: tuple[type, ...] = tuple(METRICS)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.signature.split(", "))

    @property
    def axes(self) -> set[str]:
        """The names of the sizes that its cases have."""
        return {
            SIZE_OF[axis] for name in self.names for axis in AXES.get(name, "k" * (name == "k"))
        }

    @property
    def trains(self) -> bool:
        """Whether it leads from one state of the prototypes to the next."""
        return self.name.endswith(("_step", "_pass"))

    @property
    def chooses(self) -> bool:
        """Whether it returns indices or labels, which are right or wrong but never near."""
        return self.name.endswith(("winner", "predict", "exemplars"))

    def takes(self, kernel: Any) -> bool:
        """Say whether it has a formula for a kernel, or for a class of them."""
        if not is_own(kernel):
            return kind_of(kernel) in self.kernels
        mapped = {"omega", "relevances"} & set(self.names)  # a map keeps no smaller domain
        everywhere = isinstance(kernel.domain, kernels.Everywhere)
        return self.name != "bandwidth_gradient" and (everywhere or not mapped)

    def shapes(self, arguments: Arguments) -> list[tuple[int, ...]]:
        """Return the shape of each array that it must return."""
        sizes = {"k": arguments.get("k", 0), "c": len(set(arguments.get("prototype_labels", ())))}
        for name in self.names:
            if name in AXES:
                sizes |= zip(AXES[name], np.shape(arguments[name]), strict=True)
        return [tuple(sizes[axis] for axis in axes) for axes in self.returns]


_DISTANCE = "d(v,w) = k(v,v) - 2 k(v,w) + k(w,w)"
_IN_FEATURES = "d_j = K_ii - 2 (K gamma_j)_i + gamma_j' K gamma_j"
_DATA_STEP = "w_j <- w_j - rate g_j dd(v,w_j)/dw_j"
_FEATURE_STEP = "gamma_j <- (1 - a_j) gamma_j + a_j e_i, with a_j = 2 rate g_j"
_ERROR = "e(alpha) = (alpha - gamma)' K (alpha - gamma)"


class _Rule(NamedTuple):
    factors: factors.Rule
    #: Its arguments before the point, and those after the rate.
    before: str
    after: str
    cost: str
    equation: str


_RULES = {
    "glvq": _Rule(
        factors.glvq, ", prototype_labels", "", "f(mu), with mu = (d+ - d-) / (d+ + d-)",
        "g = 2 f' d- / (d+ + d-)^2 for the nearest right prototype,\n"
        "g = -2 f' d+ / (d+ + d-)^2 for the nearest wrong one; f' = 1 without a sigmoid",
    ),
    "rslvq": _Rule(
        factors.rslvq, ", prototype_labels", ", bandwidth", "-log sum_(j in its class) P_j",
        "g_j = (Py_j - P_j) / bandwidth^2,\n"
        "where P = softmax(-d / bandwidth^2), and Py is that within the point's class",
    ),
    "som": _Rule(
        factors.som, ", lattice_distances", ", reach", "sum_j g_j d_j",
        "g_j = h(s,j) = exp(-lattice(s,j) / (2 reach^2)), where s minimises sum_j h(s,j) d_j",
    ),
    "neural_gas": _Rule(
        factors.neural_gas, "", ", reach", "sum_j g_j d_j",
        "g_j = exp(-rank_j / reach), where the nearest prototype has rank 0",
    ),
}  # fmt: skip

_RADIAL = (kernels.Gaussian, kernels.StudentT)
_MAPPABLE = (kernels.Linear, *_RADIAL, kernels.Polynomial, kernels.Exponential)

_POINT = (*themes.DATA, *themes.sizes(prototypes=1030, features=4100))
_BATCH = (*themes.DATA, *themes.sizes(points=1030, prototypes=1030, features=1030))
#: In a kernel's tail all prototypes tie.
_UNTIED = tuple(theme for theme in _BATCH if theme != themes.TAIL)
_LABELLED = (themes.GAPS, themes.CLASSES)
_RATES = (themes.LONG, themes.STOPPED)
_ON_GRAM = (*themes.FEATURE, *themes.sizes(points=1030, prototypes=1030))


def _measures() -> Iterator[Adapter]:
    yield Adapter(
        "squared_distance", "kernel, X, W", ("nm",), _DISTANCE,
        builders.data_space, _BATCH, measures.squared_distance,
    )  # fmt: skip
    yield Adapter(
        "winner", "kernel, X, W", ("n",), "argmin_j d(x,w_j)",
        builders.data_space, _UNTIED, predictions.winner,
    )  # fmt: skip
    yield Adapter(
        "distance_gradient", "kernel, v, W", ("mf",), f"dd/dw, with {_DISTANCE}",
        builders.data_space, _POINT, measures.distance_gradient,
    )  # fmt: skip
    yield Adapter(
        "feature_distance", "gram, coef", ("nm",), _IN_FEATURES,
        builders.feature_space, _ON_GRAM, measures.feature_distance,
    )  # fmt: skip


def _predictions() -> Iterator[Adapter]:
    posterior = "p(c|x) = sum_(j in class c) P_j, where P = softmax(-d / bandwidth^2)"
    for prefix, signature, build, kinds in (
        ("", "kernel, W, prototype_labels, X", builders.data_space, _UNTIED + _LABELLED),
        ("kernel_", "gram, coef, prototype_labels", builders.feature_space, _ON_GRAM + _LABELLED),
    ):
        yield Adapter(
            f"{prefix}predict", signature, ("n",), "the label of argmin_j d(x,w_j)",
            build, kinds, predictions.predict,
        )  # fmt: skip
        yield Adapter(
            f"{prefix}rslvq_predict", f"{signature}, bandwidth", ("n",),
            f"argmax_c p(c|x), with {posterior}",
            build, (*kinds, themes.SHARP), predictions.rslvq_predict,
        )  # fmt: skip
        yield Adapter(
            f"{prefix}rslvq_posterior", f"{signature}, bandwidth", ("nc",),
            f"{posterior};\nthe columns are the sorted classes",
            build, (*kinds, themes.SHARP), predictions.rslvq_posterior,
        )  # fmt: skip


def _training() -> Iterator[Adapter]:
    """Put each rule into each form that suits it."""
    for name, (rule, before, after, cost, g) in _RULES.items():
        supervised = "labels" in before
        label, labels = (", label", ", labels") if supervised else ("", "")
        extra = _LABELLED * supervised + (themes.SHARP,) * bool(after)
        stepping = extra + _RATES
        data, feature = builders.data_space, builders.feature_space
        on_vectors, on_gram = f"kernel, W{before}", f"gram, coef{before}"
        one_index = f"{on_gram}, index{label}, rate{after}"
        yield Adapter(
            f"{name}_step", f"{on_vectors}, v{label}, rate{after}", ("mf",), f"{_DATA_STEP}\n{g}",
            data, _POINT + stepping, partial(steps.data_step, rule),
        )  # fmt: skip
        yield Adapter(
            f"kernel_{name}_step", one_index, ("mn",), f"{_FEATURE_STEP}\n{g}",
            feature, _ON_GRAM + stepping, partial(steps.feature_step, rule),
        )  # fmt: skip
        yield Adapter(
            f"{name}_loss", f"{on_vectors}, X{labels}{after}", ("", "mf"),
            f"loss = sum_x {cost}\ngradient_j = sum_x g_j(x) dd(x,w_j)/dw_j\n{g}",
            data, _BATCH + extra, partial(steps.loss, rule),
        )  # fmt: skip
        if supervised:  # without repulsion, a step never leaves the hull
            yield Adapter(
                f"convex_{name}_step", one_index, ("mn",),
                f"{_FEATURE_STEP}; then clip at 0 and scale to sum 1\n{g}",
                partial(feature, convex=True), _ON_GRAM + stepping,
                partial(steps.feature_step, rule, convex=True),
            )  # fmt: skip
            yield Adapter(
                f"batch_{name}_step", f"{on_vectors}, X, labels, rate{after}", ("mf",),
                f"w_j <- w_j - rate sum_x g_j(x) dd(x,w_j)/dw_j\n{g}",
                data, _BATCH + stepping, partial(steps.data_step, rule),
            )  # fmt: skip
        else:
            yield Adapter(
                f"{name}_pass", f"{on_vectors}, X{after}", ("mf",),
                f"w_j = sum_x p_j(x) x / sum_x p_j(x), where p is g times the kernel's slope\n{g}",
                data, _BATCH + extra, partial(steps.data_pass, rule), (kernels.Linear, *_RADIAL),
            )  # fmt: skip
            yield Adapter(
                f"kernel_{name}_pass", f"{on_gram}{after}", ("mn",),
                f"gamma_ji = g_j(x_i) / sum_x g_j(x)\n{g}",
                feature, _ON_GRAM + extra, partial(steps.feature_pass, rule),
            )  # fmt: skip
        if name == "rslvq":
            yield Adapter(
                "sparse_rslvq_step", f"{one_index}, l1", ("mn",),
                f"{_FEATURE_STEP}; then move each entry towards 0 by rate l1\n{g}",
                feature, _ON_GRAM + stepping, partial(steps.feature_step, rule),
            )  # fmt: skip


def _metric_learning() -> Iterator[Adapter]:
    sizes = themes.sizes(prototypes=600, features=600)
    mapped = (*themes.PAIR, *themes.sizes(features=600), themes.ROWS)
    yield Adapter(
        "bandwidth_gradient", "kernel, v, W", ("m",), "dd/ds, where s is the kernel's bandwidth",
        builders.data_space, _POINT, measures.bandwidth_gradient, (*_RADIAL, kernels.JensenShannon),
    )  # fmt: skip
    yield Adapter(
        "relevance_gradient", "kernel, relevances, v, w", ("f",),
        "dd/dlambda_i, where v'w is replaced by sum_i lambda_i v_i w_i",
        builders.data_space, mapped[:-1], measures.relevance_gradient, _MAPPABLE,
    )  # fmt: skip
    yield Adapter(
        "matrix_gradient", "kernel, omega, v, w", ("rf",), "dd(omega v, omega w)/domega",
        builders.data_space, mapped, measures.matrix_gradient, _MAPPABLE,
    )  # fmt: skip
    yield Adapter(
        "matrix_glvq_step", "kernel, W, omega, prototype_labels, v, label, rate, metric_rate",
        ("mf", "rf"),
        f"{_DATA_STEP}, with d taken at omega v and omega w\n"
        "omega <- omega - metric_rate sum_j g_j dd_j/domega, scaled to trace(omega' omega) = 1\n"
        f"{_RULES['glvq'].equation}",
        builders.data_space,
        (*themes.DATA, themes.ROWS, *_LABELLED, *_RATES, *sizes),
        steps.matrix_glvq_step, _MAPPABLE,
    )  # fmt: skip


def _own_rules() -> Iterator[Adapter]:
    for name, signature in ("rule", "distances"), ("supervised_rule", "distances, own"):
        yield Adapter(
            name, signature, ("", "m"), "gradient_j = d cost / d distances_j",
            builders.rule_input, themes.RULE, own_rule,
        )  # fmt: skip


def _corrections() -> Iterator[Adapter]:
    for name, judge, equation in (
        ("clip", partial(spectra.reweighted, 0), "U max(L, 0) U' and t U [L > 0] U'"),
        ("flip", partial(spectra.reweighted, -1), "U abs(L) U' and t U sign(L) U'"),
        ("shift", spectra.shift, "S - min(L, 0) I and t"),
        ("square", spectra.square, "S S and t S"),
    ):
        yield Adapter(
            f"{name}_spectrum", "train, test", ("nn", "tn"),
            f"{equation}, where S = (train + train') / 2 = U L U'",
            builders.similarities, (*themes.SPECTRUM, *themes.sizes(points=600, rows=600)), judge,
        )  # fmt: skip


def _sparsifiers() -> Iterator[Adapter]:
    free, hull = builders.sparse_problem, partial(builders.sparse_problem, hull=True)
    wide = (*themes.GRAM, *themes.sizes(points=1030))
    # A candidate may be a brute-force search, or a general solver.
    narrow = (*themes.GRAM, themes.SOME_POINTS)
    pursued = (*wide, themes.FAINT, themes.GRADED, themes.OFFSET, themes.ATOMS)
    pursuit = "k times: add argmax_i |(K (gamma - alpha))_i| / sqrt(K_ii), and refit on the support"
    yield Adapter(
        "omp", "gram, gamma, k", ("n",), pursuit,
        free, pursued, greedy.omp,
    )  # fmt: skip
    yield Adapter(
        "batch_omp", "gram, coef, k", ("mn",), f"for each row gamma of coef, {pursuit}",
        free, (*pursued, themes.SIGNALS), greedy.batch_omp,
    )  # fmt: skip
    yield Adapter(
        "greedy_hull", "gram, gamma, k", ("n",),
        "start at the nearest point; add argmin_i (K (alpha - gamma))_i, and refit on the simplex",
        partial(hull, most=6), (*themes.GRAM, *themes.sizes(points=600), themes.SOME_ATOMS),
        greedy.greedy_hull,
    )  # fmt: skip
    yield Adapter(
        "nearest_exemplars", "gram, gamma, k", ("k",),
        "the k least K_ii - 2 (K gamma)_i + gamma' K gamma, nearest first",
        hull, (*wide, themes.ATOMS), greedy.nearest_exemplars,
    )  # fmt: skip
    yield Adapter(
        "truncated_hull", "gram, gamma, k", ("n",),
        "keep the k largest entries of gamma, and scale them to sum 1",
        partial(hull, convex=True), (*wide, themes.ATOMS), greedy.truncated_hull,
    )  # fmt: skip
    yield Adapter(
        "best_subset", "gram, gamma, k", ("n",), f"least {_ERROR} with k atoms",
        partial(free, most=4), (*narrow, themes.FAINT), exact.best_subset,
    )  # fmt: skip
    yield Adapter(
        "exact_hull", "gram, gamma, k", ("n",),
        f"least {_ERROR} with k atoms, alpha >= 0 and sum(alpha) = 1",
        partial(hull, most=4), narrow, exact.exact_hull,
    )  # fmt: skip
    yield Adapter(
        "exact_l1_budget", "gram, gamma, budget", ("n",),
        f"least {_ERROR} with sum |alpha_i| <= budget",
        partial(free, most=1), (*narrow, themes.FAINT), exact.exact_l1_budget,
    )  # fmt: skip
    yield Adapter(
        "exact_l1_error", "gram, gamma, max_error", ("n",),
        f"least sum |alpha_i| with {_ERROR} <= max_error",
        partial(free, most=1), (*narrow, themes.FAINT), exact.exact_l1_error,
    )  # fmt: skip


ADAPTERS = {
    adapter.name: adapter
    for family in (
        _measures,
        _predictions,
        _training,
        _metric_learning,
        _own_rules,
        _corrections,
        _sparsifiers,
    )
    for adapter in family()
}


def adapter_named(name: str) -> Adapter:
    if isinstance(name, str) and name in ADAPTERS:
        return ADAPTERS[name]
    close = _meant(str(name))
    cure = (
        f"Did you mean {close}?"
        if close
        else "The manual lists the adapters; a cost of your own is a rule or a supervised_rule."
    )
    raise UnknownAdapterError(f"There is no adapter named {name!r}. {cure}")


def _meant(name: str) -> str | None:
    """Return the shortest adapter that has all the words of a name, with typing slips mended."""
    known = {word for adapter in ADAPTERS for word in adapter.split("_")}

    def mended(word: str) -> str:
        swapped = [other for other in known if sorted(other) == sorted(word)]
        # One letter more or less is no slip in LVQ1, GRLVQ or GMLVQ, which are other methods.
        near = [] if "lvq" in word else get_close_matches(word, sorted(known), 1, 0.75)
        return (*swapped, *near, word)[0]

    words = set(map(mended, name.lower().split("_")))
    if "batch" in words and {"som", "gas"} & words:
        words = words - {"batch", "step"} | {"pass"}
    fitting = (adapter for adapter in ADAPTERS if words <= set(adapter.split("_")))
    return min(fitting, key=lambda adapter: adapter.count("_"), default=None)
