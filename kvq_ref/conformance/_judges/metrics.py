r"""The kernels' distances and gradients in their textbook forms, with error bounds.

These share no code with :mod:`kvq_ref.kernels`, whose forms avoid cancellation. A bound must
cover the clumsiest correct form, so here :math:`d = k(v,v) - 2k(v,w) + k(w,w)` is taken literally
and :math:`\|v - w\|^2` is expanded. The last axis holds the features; the others broadcast.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kvq_ref import kernels
from kvq_ref.conformance._judges.bounded import Bounded
from kvq_ref.conformance._judges.conventions import FORMS, divisor
from kvq_ref.conformance._judges.judgement import Case


class Metric:
    """The distance of `v` and `w`, under the matrix Λ = ΩᵀΩ if `omega` is given."""

    def __init__(self, case: Case, v: Bounded, w: Bounded, omega: Bounded | None = None) -> None:
        self.kernel, self.conventions = case["kernel"], case.conventions
        self.given, self.unit = case.precision.given, case.precision.unit
        self.v, self.w, self.omega = v, w, omega

    def values(self) -> tuple[Bounded, Bounded, Bounded]:
        """Return k(v,v), k(v,w) and k(w,w)."""
        raise NotImplementedError

    def slopes(self) -> tuple[Bounded, Bounded, Bounded]:
        """Return a, b and c with ``∂d/∂Λ = a vvᵀ + b uuᵀ + c wwᵀ``, where u = v - w."""
        raise NotImplementedError

    def bandwidth_gradient(self) -> Bounded:
        raise NotImplementedError

    def distance(self) -> Bounded:
        vv, vw, ww = self.values()
        self.size = float(np.max(abs(vv.value) + abs(ww.value)))
        # The terms may be added in any order.
        return (vv - 2 * vw + ww).widened(self.unit * (abs(vv.value) + abs(ww.value)))

    def gradient(self) -> Bounded:
        """Return ∂d/∂w."""
        _, b, c = self.slopes()
        return self._weighted(2 * (c[..., None] * self.w - b[..., None] * (self.v - self.w)))

    def lambda_gradient(self) -> Bounded:
        """Return ∂d/∂Λ."""
        slopes = self.slopes()
        a, b, c = (
            slope[..., None, None] * x[..., :, None] * x[..., None, :]
            for slope, x in zip(slopes, (self.v, self.v - self.w, self.w), strict=True)
        )
        # The parts that come from v and from w may each have a b of their own.
        u, size = abs(self.v.value - self.w.value), abs(self.v.value) + abs(self.w.value)
        parted = slopes[1].error[..., None, None] * u[..., :, None] * size[..., None, :]
        # And v may be written as w + u.
        own = self.unit * (abs(slopes[0].value) + abs(slopes[2].value))
        mixed = own[..., None, None] * size[..., :, None] * size[..., None, :]
        return (a + b + c).widened(parted / 2 + mixed)

    @cached_property
    def products(self) -> tuple[Bounded, Bounded, Bounded]:
        """Return vᵀΛv, vᵀΛw and wᵀΛw."""
        v, w = self._weighted(self.v), self._weighted(self.w)
        return (v * self.v).sum(), (v * self.w).sum(), (w * self.w).sum()

    @cached_property
    def offsets(self) -> tuple[Any, Any]:
        """Return how far v and w are, at most, from the mean of the points or of the prototypes."""
        if self.omega is not None:
            return 0.0, 0.0
        both = self.v.value, self.w.value
        centres = np.array([x.reshape(-1, x.shape[-1]).mean(axis=0) for x in both])
        v, w = (np.linalg.norm(x[..., None, :] - centres, axis=-1).max(axis=-1) for x in both)
        return v, w

    def or_centred(self, squared: Bounded, offset: Any) -> Bounded:
        """Let a squared distance also be expanded around a mean. `offset` sums its two ends'."""
        centred = (self.v.value.shape[-1] + 4) * self.unit / 2 * offset**2
        return Bounded(squared.value, np.maximum(squared.error, centred), squared.precision)

    def _weighted(self, x: Bounded) -> Bounded:
        if self.omega is None:
            return x
        # Ωx may cancel where Λ does not, and the other way round.
        size = abs(self.omega.value)
        rounding = self.unit * sum(size.shape) * (abs(x.value) @ size.T @ size)
        return (x @ self.omega.T @ self.omega).widened(rounding)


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
        return self.given(np.ones_like(t.value))

    def distance(self) -> Bounded:
        return self.or_centred(super().distance(), sum(self.offsets))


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

    form = "s^2"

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
        return self.or_centred(vv - 2 * vw + ww, sum(self.offsets)) / self.divisor

    @cached_property
    def peak_fall(self) -> Any:
        return 2 * self.fall(self.given(0.0)).value / self.divisor.value

    def values(self) -> tuple[Bounded, Bounded, Bounded]:
        vv, _, ww = self.products
        # An expanded ‖v - v‖² is 0 only up to rounding.
        own_v, own_w = (
            self.profile(self.or_centred(2 * (x - x), 2 * offset) / self.divisor)
            for x, offset in zip((vv, ww), self.offsets, strict=True)
        )
        return own_v, self.profile(self.r), own_w

    def slopes(self) -> tuple[Bounded, Bounded, Bounded]:
        # The constant k(w,w) may be differentiated. That leaves an error of the size of the peak,
        # however far apart v and w are.
        noise = 2 * self.unit * self.peak_fall
        b = (2 * self.fall(self.r) / self.divisor).widened(noise)
        zero = self.given(np.zeros_like(b.value)).widened(noise)
        return zero, b, zero

    def bandwidth_gradient(self) -> Bounded:
        _, b, _ = self.slopes()
        power = FORMS[self.form][1]
        return -power * b * self.r * self.divisor / self.given(self.kernel.bandwidth)


class Gaussian(Radial):
    def __init__(self, case: Case, v: Bounded, w: Bounded, omega: Bounded | None = None) -> None:
        super().__init__(case, v, w, omega)
        self.form = case.conventions.gaussian_form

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
        rounding = v.value.shape[-1] * self.unit * abs(middle.value * np.log(middle.value))
        return terms.widened(rounding).sum() / self.given(self.kernel.bandwidth)

    @cached_property
    def r(self) -> Bounded:
        return self.exponent(self.v, self.w)

    @cached_property
    def k(self) -> Bounded:
        return (-self.r).exp().widened(self.unit)  # it may be recovered as 1 - d/2

    def values(self) -> tuple[Bounded, Bounded, Bounded]:
        own_v, own_w = ((-self.exponent(x, x)).exp() for x in (self.v, self.w))
        return own_v, self.k, own_w

    def gradient(self) -> Bounded:
        log_w = self.w.log()
        own = (log_w - log_w).widened(2 * self.unit)  # from differentiating the constant k(w,w)
        pull = self.k[..., None] * (log_w - ((self.v + self.w) / 2).log())
        return (pull + own) / self.given(self.kernel.bandwidth)

    def bandwidth_gradient(self) -> Bounded:
        return -2 * self.k * self.r / self.given(self.kernel.bandwidth)


METRICS: dict[type[kernels.Kernel], Callable[..., Metric]] = {
    kernels.Linear: Linear,
    kernels.Gaussian: Gaussian,
    kernels.StudentT: StudentT,
    kernels.Polynomial: Polynomial,
    kernels.Exponential: Exponential,
    kernels.InfinitePolynomial: InfinitePolynomial,
    kernels.JensenShannon: JensenShannon,
}
KERNELS = {kind.__name__: kind for kind in METRICS}


def metric(case: Case, v: Bounded, w: Bounded, omega: Bounded | None = None) -> Metric:
    """Return the metric of the case's kernel."""
    return METRICS[type(case["kernel"])](case, v, w, omega)


def feature_distances(gram: Bounded, coef: Bounded, points: Any) -> Bounded:
    """Return ``K_ii - 2 (Kγ)_i + γᵀKγ`` for an array of `points`, with a column for each γ."""
    products = coef @ gram
    own = gram[points, points][..., None]
    distances = own - 2 * products.T[points] + (products * coef).sum()
    # A candidate may factorise K, which spreads the rounding of its largest entry over all.
    spread = (len(gram.value) + 8) * gram.precision.unit * abs(gram.value).max()
    return distances.widened(spread * (1 + (coef.value**2).sum(axis=-1)))
