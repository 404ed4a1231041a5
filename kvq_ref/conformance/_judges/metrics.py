r"""The kernels' distances and gradients in their textbook forms, with error bounds.

These share no code with :mod:`kvq_ref.kernels`, whose forms avoid cancellation. A bound must
cover the clumsiest correct form, so here :math:`d = k(v,v) - 2k(v,w) + k(w,w)` is taken literally
and :math:`\|v - w\|^2` is expanded. Results have a row for each point v, and a column for each
prototype w.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref._util.arrays import Array, Matrix
from kvq_ref.conformance._judges.bounded import Bounded, given, joined
from kvq_ref.conformance._judges.conventions import FORMS, divisor
from kvq_ref.conformance._judges.shaking import MARGIN, SHAKES, shake_share, shaken
from kvq_ref.conformance._judges.verdict import Arguments, Case


class Metric:
    """The distance of `v` and `w`, under the matrix Λ = ΩᵀΩ if `omega` is given."""

    def __init__(self, case: Case) -> None:
        self.kernel, self.case, self.given = case["kernel"], case, case.input
        X, W, omega = _operands(case.arguments)
        self.X, self.w, self.omega = case.input(X), case.input(W), None
        if omega is not None:
            self.omega = case.input(omega)
        self.roundoff, self.points, self.v = case.precision.roundoff, self.X.value, self.X[:, None]

    def values(self) -> tuple[Bounded, Bounded, Bounded]:
        """Return k(v,v), k(v,w) and k(w,w)."""
        raise NotImplementedError

    def slopes(self) -> tuple[Bounded, Bounded, Bounded]:
        """Return a, b and c with ``∂d/∂Λ = a vvᵀ + b uuᵀ + c wwᵀ``, where u = v - w."""
        raise NotImplementedError

    def bandwidth_gradient(self) -> Bounded:
        raise NotImplementedError

    @property
    def size(self) -> float:
        """Return the size of the terms of a distance."""
        vv, _, ww = self.values()
        return float(abs(vv.value).max() + abs(ww.value).max())

    def distance(self) -> Bounded:
        vv, vw, ww = self.values()
        # The terms may be added in any order.
        return (vv - 2 * vw + ww).widened(self.roundoff * (abs(vv.value) + abs(ww.value)))

    def gradient(self, g: Bounded) -> Bounded:
        """Return ``Σ_v g ∂d/∂w``, with a row for each prototype."""
        _, b, c = self.slopes()
        own = (c * g).sum(axis=0)[:, None] * self.w
        gradient = self._weighted(2 * (own - self.towards(b * g, self.w)))
        # Each ∂d/∂w may also be formed first, and underflow.
        return gradient.widened(4 * b.precision.tiny * abs(g.value).sum(axis=0)[:, None])

    def towards(self, weights: Bounded, W: Bounded) -> Bounded:
        """Return ``Σ_i weights_ij (x_i - w_j)``, which may be taken as two sums, or centred."""
        X, precision = self.X, self.case.precision
        rounded = given(weights.value, precision)
        total = rounded.sum(axis=0)[:, None]
        sums = rounded.T @ X - total * W
        # Both sums have the same weights, so their errors act on the difference, and on rounding.
        errors = (
            np.einsum("ij,ijf->jf", weights.error[rows], abs(X.value[rows, None] - W.value))
            for rows in blocks(X, W)
        )
        doubt = weights.error.sum(axis=0)[:, None]
        sizes = weights.error.T @ abs(X.value) + doubt * (abs(W.value) + self.centre)
        centred = 3 * total.error * self.centre
        return sums.widened(sum(errors) + 4 * precision.operand * sizes + centred)

    def attraction(self) -> Bounded:
        """Return the b of `slopes`. For a radial kernel, ``∂d/∂w = -2b (v - w)``."""
        return self.slopes()[1]

    def omega_gradient(self, g: Bounded) -> Bounded:
        """Return ``Σ_w g ∂d/∂Ω`` for a single point."""
        assert self.omega is not None
        return 2 * (self.omega @ self._lambda_gradient(g))

    def relevance_gradient(self) -> Bounded:
        """Return ∂d/∂λ for a single pair, where Λ is diagonal with the entries λ."""
        return self._lambda_gradient(self.ones)[np.diag_indices(self.points.shape[1])]

    def _lambda_gradient(self, g: Bounded) -> Bounded:
        """Return ``Σ_w g ∂d/∂Λ`` for a single point."""
        (a, b, c), v, w = self.slopes(), self.X, self.w
        u, weights = v - w, abs(g.value) + g.error
        total = v.T * (a * g).sum() @ v + u.T * (b * g) @ u + w.T * (c * g) @ w
        # The parts that come from v and from w may each have a b of their own.
        size = abs(v.value) + abs(w.value)
        parted = abs(u.value).T * (weights * b.error / 2) @ size
        # And v may be written as w + u.
        mixed = size.T * (weights * self.roundoff * (abs(a.value) + abs(c.value))) @ size
        return total.widened(parted + mixed)

    @property
    def ones(self) -> Bounded:
        """The factors under which a single point's gradients are those of d itself."""
        ones = np.ones((1, len(self.w.value)))
        return Bounded(ones, 0 * ones, self.w.precision)

    @cached_property
    def products(self) -> tuple[Bounded, Bounded, Bounded]:
        """Return vᵀΛv, vᵀΛw and wᵀΛw."""
        parts = [self.v[rows] for rows in blocks(self.X, self.X[:1])]
        vv = joined([self._inner(v, v) for v in parts])
        vw = joined([self._inner(v, self.w) for v in parts])
        ww = self._inner(self.w, self.w)
        # A run may keep the prototypes' squared lengths up to date.
        return vv, vw, ww.widened(self.case.drift * max(vv.value.max(), ww.value.max()))

    @cached_property
    def means(self) -> Matrix:
        """The mean of the points and that of the prototypes. Code may subtract either first."""
        return np.array([self.points.mean(axis=0), self.w.value.mean(axis=0)])

    @cached_property
    def centre(self) -> Array:
        """How far centring may shift each feature."""
        return abs(self.means).max(axis=0)

    @cached_property
    def centred(self) -> tuple[Any, Any, Any]:
        """Return the errors of ‖v‖², ‖v - w‖² and ‖w‖², if they are expanded around a mean."""
        if self.omega is not None:
            return 0.0, 0.0, 0.0
        precision = self.case.precision
        cost = 2 * precision.operand + precision.roundoff

        def errors(x: Array) -> Array:
            squares = (x[..., None, :] - self.means) ** 2
            return squares.sum(axis=-1) * (cost + precision.of_sum(squares))

        v = np.concatenate([errors(self.v.value[rows]) for rows in blocks(self.X, self.X[:2])])
        w = errors(self.w.value)
        return v.max(axis=-1), (np.sqrt(v) + np.sqrt(w)).max(axis=-1) ** 2, w.max(axis=-1)

    def _inner(self, x: Bounded, y: Bounded) -> Bounded:
        if self.omega is None:
            return x.dot(y)
        # Λ may be formed first. The errors of its many entries then largely cancel.
        omega, share = self.omega, min(1, 4 / x.value.shape[-1] ** 0.5)
        through_lambda = share * np.vecdot(self._lambda_error(x), abs(y.value))
        return _at_least((x @ omega.T).dot(y @ omega.T), through_lambda)

    def _weighted(self, x: Bounded) -> Bounded:
        """Return Λx."""
        if self.omega is None:
            return x
        return _at_least(x @ self.omega.T @ self.omega, self._lambda_error(x))

    def _lambda_error(self, x: Bounded) -> Array:
        """Bound the rounding of Λx, since Ωx may cancel where Λ does not."""
        assert self.omega is not None
        size, precision = abs(self.omega.value), self.case.precision
        cost = 5 * precision.operand + precision.addition * sum(size.shape)
        return (cost * abs(x.value) + x.error) @ size.T @ size


class InnerProduct(Metric):
    """A kernel k = f(vᵀw)."""

    def f(self, t: Bounded) -> Bounded:
        raise NotImplementedError

    def slope(self, t: Bounded) -> Bounded:
        raise NotImplementedError

    def values(self) -> tuple[Bounded, Bounded, Bounded]:
        vv, vw, ww = map(self.f, self.products)
        return vv, vw, ww

    def slopes(self) -> tuple[Bounded, Bounded, Bounded]:
        vv, vw, ww = map(self.slope, self.products)
        return vv - vw, vw, ww - vw


class Linear(InnerProduct):
    def f(self, t: Bounded) -> Bounded:
        return t

    def slope(self, t: Bounded) -> Bounded:
        return Bounded(np.ones_like(t.value), np.zeros_like(t.value), t.precision)

    def distance(self) -> Bounded:
        return _at_least(super().distance(), self.centred[1])


class Polynomial(InnerProduct):
    def f(self, t: Bounded) -> Bounded:
        return (self.given(self.kernel.offset) + t) ** self.kernel.degree

    def slope(self, t: Bounded) -> Bounded:
        return self.kernel.degree * (self.given(self.kernel.offset) + t) ** (self.kernel.degree - 1)


class Exponential(InnerProduct):
    def f(self, t: Bounded) -> Bounded:
        return t.exp()

    slope = f


class InfinitePolynomial(InnerProduct):
    def f(self, t: Bounded) -> Bounded:
        return (1 - t) ** -self.kernel.a

    def slope(self, t: Bounded) -> Bounded:
        return self.kernel.a * (1 - t) ** (-self.kernel.a - 1)


class Radial(Metric):
    """A kernel k = φ(r), with r = ‖v - w‖² / `divisor`."""

    @property
    def form(self) -> str:
        return "s^2"

    def profile(self, r: Bounded) -> Bounded:
        raise NotImplementedError

    def fall(self, r: Bounded) -> Bounded:
        """Return -φ'(r)."""
        raise NotImplementedError

    @cached_property
    def divisor(self) -> Bounded:
        return divisor(self.form, self.given(self.kernel.bandwidth))

    @cached_property
    def r(self) -> Bounded:
        vv, vw, ww = self.products
        return _at_least(vv - 2 * vw + ww, self.centred[1]) / self.divisor

    @cached_property
    def peak_fall(self) -> Any:
        """The b of `slopes` at v = w, where it is largest."""
        return 2 * self.fall(self.given(0.0)).value / self.divisor.value

    def values(self) -> tuple[Bounded, Bounded, Bounded]:
        vv, _, ww = self.products
        # An expanded ‖v - v‖² is 0 only up to rounding.
        own_v, own_w = (
            self.profile(_at_least(x - x, 2 * centred) / self.divisor)
            for x, centred in zip((vv, ww), self.centred[::2], strict=True)
        )
        return own_v, self.profile(self.r), own_w

    def slopes(self) -> tuple[Bounded, Bounded, Bounded]:
        # The constant k(w,w) may be differentiated. That leaves an error of the size of the peak,
        # however far apart v and w are.
        noise = 2 * self.roundoff * self.peak_fall
        b = (2 * self.fall(self.r) / self.divisor).widened(noise)
        zero = self.given(np.zeros_like(b.value)).widened(noise)
        return zero, b, zero

    def bandwidth_gradient(self) -> Bounded:
        _, b, _ = self.slopes()
        power = FORMS[self.form][1]
        return -power * b * self.r * self.divisor / self.given(self.kernel.bandwidth)


class Gaussian(Radial):
    @property
    def form(self) -> str:
        return self.case.conventions.gaussian_form

    def profile(self, r: Bounded) -> Bounded:
        return (-r).exp()

    fall = profile

    def slopes(self) -> tuple[Bounded, Bounded, Bounded]:
        # k may be recovered as 1 - d/2, which brings in the rounding of k(v,v) and k(w,w).
        a, b, c = super().slopes()
        vv, _, ww = self.products
        return a, b.widened(self.peak_fall * (vv.error + ww.error) / 2 / self.divisor.value), c


class StudentT(Radial):
    def profile(self, r: Bounded) -> Bounded:
        return (self.given(self.kernel.b) + r) ** -self.kernel.a

    def fall(self, r: Bounded) -> Bounded:
        return self.kernel.a * (self.given(self.kernel.b) + r) ** (-self.kernel.a - 1)


class JensenShannon(Metric):
    """The logarithms are taken apart, which also covers JS as a difference of entropies."""

    def exponent(self, v: Bounded, w: Bounded) -> Bounded:
        middle = (v + w) / 2
        terms = (v * v.log() + w * w.log()) / 2 - middle * middle.log()
        entropy = abs(middle.value * np.log(middle.value))
        apart = 2 * (self.case.precision.of_sum(entropy) + self.roundoff) * entropy.sum(axis=-1)
        return terms.sum().widened(apart) / self.given(self.kernel.bandwidth)

    @cached_property
    def r(self) -> Bounded:
        return joined([self.exponent(self.v[rows], self.w) for rows in blocks(self.X, self.w)])

    @cached_property
    def k(self) -> Bounded:
        return (-self.r).exp().widened(self.roundoff)  # it may be recovered as 1 - d/2

    def values(self) -> tuple[Bounded, Bounded, Bounded]:
        own_v, own_w = ((-self.exponent(x, x)).exp() for x in (self.v, self.w))
        return own_v, self.k, own_w

    def gradient(self, g: Bounded) -> Bounded:
        log_w, k = self.w.log(), self.k
        own = (log_w - log_w).widened(2 * self.roundoff)  # from differentiating the constant k(w,w)
        weights = self.given(np.full(k.value.shape, 1 / self.kernel.bandwidth)) * g
        sums = []
        for rows in blocks(self.X, self.w):
            pull = k[rows, :, None] * (log_w - ((self.v[rows] + self.w) / 2).log())
            sums.append((weights[rows, :, None] * (pull + own)).sum(axis=0)[None])
        return joined(sums).sum(axis=0)

    def bandwidth_gradient(self) -> Bounded:
        return -2 * self.k * self.r / self.given(self.kernel.bandwidth)


class OwnKernel(Metric):
    """A user's kernel. Its `value` and `derivative` are the formula, and shakes give the bounds."""

    @cached_property
    def size(self) -> float:
        return float(self._sizes.max())

    def distance(self) -> Bounded:
        k = self.kernel.value
        d = self._measured(lambda v, w: k(v, v) - 2 * k(v, w) + k(w, w))
        return d.widened(MARGIN * self.roundoff * self._sizes)

    def gradient(self, g: Bounded) -> Bounded:
        sums = [
            (g[rows, :, None] * self._measured(self._in_w, rows)).sum(axis=0)[None]
            for rows in blocks(self.X, self.w)
        ]
        total = joined(sums).sum(axis=0)
        return total if self.omega is None else total @ self.omega

    def omega_gradient(self, g: Bounded) -> Bounded:
        """By the chain rule, ``∂d/∂Ω = ∂d/∂(Ωw) wᵀ + ∂d/∂(Ωv) vᵀ``."""
        in_w, in_v = self._measured(self._in_w)[0], self._measured(lambda v, w: self._in_w(w, v))[0]
        return (g.T * in_w).T @ self.w + (g.T * in_v).sum(axis=0)[:, None] * self.X

    def relevance_gradient(self) -> Bounded:
        assert self.omega is not None
        diagonal = np.diag_indices(len(self.omega.value))
        return self.omega_gradient(self.ones)[diagonal] / (2 * self.omega[diagonal])

    def attraction(self) -> Bounded:
        """Where v = w, the quotient is 0/0, and is taken at a point very near w."""
        nudge = 1e-7 * (abs(self.w.value).max() or 1)

        def along(v: Matrix, w: Matrix) -> Array:
            v = v + nudge * (abs(v - w) < nudge / 2).all(axis=1, keepdims=True)
            return -np.vecdot(self._in_w(v, w), v - w) / np.vecdot(v - w, v - w) / 2

        return self._measured(along)

    def _in_w(self, v: Matrix, w: Matrix) -> Matrix:
        return 2 * (self.kernel.derivative(w, w) - self.kernel.derivative(v, w))

    @cached_property
    def _sizes(self) -> Matrix:
        """For each pair, ``|k(v,v)| + |k(w,w)|``."""
        V, P, k = *self._copies[0], self.kernel.value
        return abs(k(V, V))[:, None] + abs(k(P, P))

    @cached_property
    def _copies(self) -> list[tuple[Matrix, Matrix]]:
        """The points and prototypes as the kernel gets them, after any Ω: exact, then shaken."""
        copies = map(_operands, [self.case.arguments, *islice(shaken(self.case), SHAKES)])
        return [(X, W) if omega is None else (X @ omega.T, W @ omega.T) for X, W, omega in copies]

    def _measured(self, formula: Callable[..., Array], rows: slice = slice(None)) -> Bounded:
        """Apply a formula of pairs to some points and all prototypes, and measure its rounding."""
        exact, *others = (_table(formula, V[rows], P) for V, P in self._copies)
        change = np.max([abs(other - exact) for other in others], axis=0)
        if change.ndim == 3:  # the entries of a gradient share their error
            change = change.max(axis=2, keepdims=True)
        # A far pair's result may be recovered from numbers as large as a near pair's.
        floor = shake_share(self.case) * abs(exact) + self.roundoff * abs(exact).max()
        error = MARGIN * change + floor + self.case.precision.tiny
        fits = abs(exact) < self.case.precision.huge
        return Bounded(exact, np.where(fits, error, np.inf), self.case.precision)


METRICS: dict[type[kernels.Kernel], type[Metric]] = {
    kernels.Linear: Linear,
    kernels.Gaussian: Gaussian,
    kernels.StudentT: StudentT,
    kernels.Polynomial: Polynomial,
    kernels.Exponential: Exponential,
    kernels.InfinitePolynomial: InfinitePolynomial,
    kernels.JensenShannon: JensenShannon,
}
KERNELS = {kind.__name__: kind for kind in METRICS}


def is_own(kernel: Any) -> bool:
    """Say whether a kernel, or its class, is the user's own. A subclass of a built-in one is."""
    return kind_of(kernel) not in METRICS


def kind_of(kernel: Any) -> type[kernels.Kernel]:
    """Return the class of a kernel, which may be given as that class."""
    return kernel if isinstance(kernel, type) else type(kernel)


def metric(case: Case) -> Metric:
    return METRICS.get(type(case["kernel"]), OwnKernel)(case)


def all_distances(case: Case) -> Bounded:
    """Return d for all points and prototypes of a case, in whichever space it is."""
    if "gram" in case:
        return feature_distances(case, case.given("coef"), np.arange(len(case["gram"])))
    return metric(case).distance()


def feature_distances(case: Case, coef: Bounded, points: Any) -> Bounded:
    """Return ``K_ii - 2 (Kγ)_i + γᵀKγ`` for a list of `points`, with a column for each γ."""
    gram = case.given("gram")
    products = coef @ gram
    norms, largest = products.dot(coef), abs(gram.value).max()
    distances = gram[points, points][:, None] - 2 * products.T[points] + norms
    # A candidate may factorise K, which spreads the rounding of its largest entry over all.
    lengths = np.linalg.norm(coef.value, axis=-1)
    # Where eigenvalues cluster, SciPy's default eigensolver now and then loses two more digits.
    clustered = (1000 if case.precision.name == "float64" else 160) * case.precision.full.roundoff
    factorised = (of_factorisation(case) + clustered) * largest * (1 + lengths**2)
    cached = case.drift * (largest + abs(norms.value)) * (1 + lengths)
    return distances.widened(factorised + cached)


def of_factorisation(case: Case) -> float:
    """Return the error of factorising a case's square matrix, relative to its largest entry.

    For large matrices, LAPACK's fastest eigenvectors lose their orthogonality in proportion to n.
    """
    count = len(case["gram" if "gram" in case else "train"])
    return (12 + np.clip(5 * count**0.5, count / 3, count)) * case.precision.full.roundoff


def _operands(arguments: Arguments) -> tuple[Matrix, Matrix, Matrix | None]:
    """Return a case's points and prototypes as rows in float64, and its Ω if it has one."""
    X, W = (np.atleast_2d(arguments[a if a in arguments else b]) for a, b in ("Xv", "Ww"))
    omega = arguments.get("omega")
    if "relevances" in arguments:
        omega = np.diag(np.sqrt(arguments["relevances"], dtype=float))
    return X.astype(float, copy=False), W.astype(float, copy=False), omega


def _table(formula: Callable[[Matrix, Matrix], Array], V: Matrix, P: Matrix) -> Array:
    """Apply a pairwise formula to all pairs of rows, a block of `V` at a time."""
    parts = []
    for block in np.array_split(V, min(len(V), 1 + len(V) * P.size // 2**17)):
        pairs = formula(np.repeat(block, len(P), axis=0), np.tile(P, (len(block), 1)))
        parts.append(np.reshape(pairs, (len(block), len(P), *np.shape(pairs)[1:])))
    return np.concatenate(parts, dtype=float)


def _at_least(x: Bounded, error: Any) -> Bounded:
    return Bounded(x.value, np.maximum(x.error, error), x.precision)


def blocks(X: Bounded, W: Bounded) -> list[slice]:
    """Split the points, so that no array of points × prototypes × features is large."""
    step = max(1, 2**17 // W.value.size)
    return [slice(first, first + step) for first in range(0, len(X.value), step)]
