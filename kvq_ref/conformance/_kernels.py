"""A user's own kernel: the laws that it must obey, and points at a scale that suits it."""

import numpy as np
from numpy.typing import ArrayLike

from kvq_ref._util import check
from kvq_ref._util.arrays import Mask, Matrix
from kvq_ref.conformance._adapters import Adapter
from kvq_ref.conformance._judges.metrics import is_own
from kvq_ref.kernels import Ball, Kernel, Positive, check_derivative

#: The scales that are tried, those nearest to 1 first.
_SCALES = 2.0 ** np.array(sorted(range(-24, 25), key=abs))


def check_metric(kernel: Kernel, X: ArrayLike, *, tolerance: float = 1e-10) -> None:
    r"""Assert that :math:`\sqrt{d}` is a metric on the rows of `X`.

    It must be 0 from a point to itself, symmetric, and obey the triangle inequality. A kernel
    that claims to be `universal` must also keep different points apart.

    Parameters
    ----------
    kernel : Kernel
        A missing bandwidth is inferred from `X`.
    X : array of shape (n, features)
        Points in its domain. All triples are tried.
    tolerance : float
        The rounding that :math:`d` may have, as a share of the largest :math:`|k|`.

    Raises
    ------
    AssertionError
        With the points and both sides of the law that fails.

    Examples
    --------
    >>> from kvq_ref.kernels import Gaussian
    >>> check_metric(Gaussian(1.0), [[0.0], [1.0], [3.0]])
    """
    kernel, X, _, d, slack = _tables(kernel, X, tolerance)
    _require(abs(d.diagonal()) <= slack, "d(x, x) = 0", X, d.diagonal(), 0)
    _require(d >= -slack, "d(x, y) >= 0", X, d, 0)
    _require(abs(d - d.T) <= slack, "d(x, y) = d(y, x)", X, d, d.T)
    if kernel.universal:  # nearer points may round to the same image
        apart = abs(X[:, None] - X).max(axis=-1) > np.sqrt(tolerance) * max(abs(X).max(), 1)
        _require((d > 0) | ~apart, "d(x, y) > 0, as the kernel claims to be universal", X, d, 0)
    least, most = np.sqrt((d - slack).clip(min=0)), np.sqrt(d + slack)
    for z, via in zip(X, most, strict=True):
        law = f"sqrt d(x, y) <= sqrt d(x, z) + sqrt d(z, y), with z = {z}"
        _require(least <= via[:, None] + via, law, X, least, via[:, None] + via)


def check_isometry(kernel: Kernel, X: ArrayLike, *, tolerance: float = 1e-10) -> None:
    r"""Assert that a feature map :math:`\Phi` exists with :math:`d = \|\Phi(x) - \Phi(y)\|^2`.

    The map is built from the eigenvectors of the Gram matrix, which must be symmetric and
    positive semi-definite. The parameters are those of :func:`check_metric`.

    >>> from kvq_ref.kernels import Polynomial
    >>> check_isometry(Polynomial(), [[0.0, 1.0], [1.0, 2.0], [3.0, -1.0]])
    """
    kernel, X, gram, d, slack = _tables(kernel, X, tolerance)
    _require(abs(gram - gram.T) <= slack, "k(x, y) = k(y, x)", X, gram, gram.T)
    values, vectors = np.linalg.eigh(gram)
    if values[0] < -len(X) * slack:
        raise AssertionError(
            f"{kernel!r} has no feature map: its Gram matrix has the eigenvalue {values[0]:.6g} "
            f"on the points\n{X}"
        )
    mapped = vectors * np.sqrt(values.clip(min=0))
    straight = np.array([((mapped - point) ** 2).sum(axis=1) for point in mapped])
    _require(abs(d - straight) <= 4 * len(X) * slack, "d(x, y) = |Φ(x) - Φ(y)|²", X, d, straight)


def _tables(
    kernel: Kernel, X: ArrayLike, tolerance: float
) -> tuple[Kernel, Matrix, Matrix, Matrix, float]:
    """Return the checked kernel and points, k, d, and the rounding that is allowed."""
    if not isinstance(kernel, Kernel):
        raise ValueError(f"kernel must be an instance of a kvq_ref.kernels.Kernel, not {kernel!r}.")
    points = check.rows("X", X)
    kernel.check_domain(points)
    kernel = kernel.for_data(points)
    gram, d = kernel(points), kernel.squared_distance(points, points)
    slack = check.positive("tolerance", tolerance) * abs(gram).max()
    # Kernel's own formula stops at 0, which would hide the very fault that is sought.
    literal = gram.diagonal()[:, None] - 2 * gram + gram.diagonal()
    return kernel, points, gram, np.where(literal < -4 * slack, literal, d), slack


def _require(holds: Mask, law: str, X: Matrix, left: ArrayLike, right: ArrayLike) -> None:
    __tracebackhide__ = True
    if not holds.all():
        index = tuple(np.argwhere(~holds)[0])
        points = ", ".join(f"{name} = {X[i]}" for name, i in zip("xy", index, strict=False))
        first, second = (np.broadcast_to(side, holds.shape)[index] for side in (left, right))
        raise AssertionError(
            f"The law {law} fails at {points}: the sides are {first:.10g} and {second:.10g}."
        )


def scaled_for(kernel: Kernel, points: Matrix, largest: float) -> tuple[Kernel, Matrix]:
    """Move points into a kernel's domain, at a scale at which their distances tell them apart.

    Return the kernel too, with any missing bandwidth inferred. No value of k exceeds `largest`.
    """
    domain, floor = kernel.domain, 0.0
    if isinstance(domain, Positive):
        points, floor = abs(points + 4.5) + 0.5, domain.floor
    lengths = np.linalg.norm(points, axis=1)
    scales = _SCALES
    if isinstance(domain, Ball):
        scales = scales[scales * lengths.max() <= 0.9 * domain.radius]
    some = points[np.unique([0, lengths.argmax(), *range(len(points))[-3:]])]
    kernel = kernel.for_data(floor + scales[0] * some)
    first, second = np.triu_indices(len(some), 1)

    def distances(scales: np.ndarray) -> tuple[Matrix, Matrix]:
        """Return d and the size of its terms: a row for each scale, a column for each pair."""
        v, w = (floor + np.concatenate(scales[:, None, None] * some[i]) for i in (first, second))
        vv, vw, ww = (kernel.value(*p).reshape(len(scales), -1) for p in ((v, v), (v, w), (w, w)))
        return vv - 2 * vw + ww, abs(vv) + abs(ww) + abs(vw)

    (d, size), halved = distances(scales), distances(scales / 2)[0]
    growth = d / halved
    wishes = (  # the most important first
        size.max(axis=1) < largest,
        2 * (growth > 1.5).sum(axis=1) >= (d > 0).sum(axis=1).clip(min=1),  # d is not saturated
        ~(growth > 300).any(axis=1),  # nor does it explode
        2 * (d > 0.05 * size).sum(axis=1) >= (d > 0).sum(axis=1),  # nor is it lost beside k
    )
    return kernel, floor + points * scales[np.dot([8, 4, 2, 1], wishes).argmax()]


def check_kernel(adapter: Adapter, kernel: Kernel, features: int | None) -> None:
    """Refuse a user's kernel that cannot serve as the formula, on points with so many `features`.

    If the adapter needs it, its derivative must be that of its value, and it must be radial.
    """
    if not is_own(kernel):
        return
    derivative = adapter.trains or adapter.name.endswith(("_gradient", "_loss"))
    name = type(kernel).__name__
    try:
        if features is None:
            samples = [_sample(kernel, 2), _sample(kernel, 3)]
        else:
            try:  # finite differences in many features are slow
                samples = [_sample(kernel, min(features, 8))]
            except (ValueError, IndexError):
                samples = [_sample(kernel, features)]
        for fitted, X in samples if derivative else ():
            check_derivative(fitted, X)
    except (AssertionError, NotImplementedError) as error:
        raise ValueError(f"The kernel {name} cannot serve as the formula. {error}") from None
    except (ValueError, IndexError) as error:
        raise ValueError(
            f"{name} fails on points with {features or '2 or 3'} features: {error}. If it needs "
            "a certain number of them, pass shapes."
        ) from error
    for fitted, X in samples if adapter.name.endswith("_pass") else ():
        gradient, u = Kernel.pair_gradient(fitted, X[0], X[1:]), X[0] - X[1:]
        cosines = np.vecdot(gradient, u) / np.sqrt(np.vecdot(gradient, gradient) * np.vecdot(u, u))
        if (cosines > -1 + 1e-9).any():
            raise ValueError(
                f"A batch pass needs a kernel whose distance depends on |v - w| alone, and that "
                f"of {name} does not. Leave it out of kernels."
            )


@np.errstate(all="ignore")
def _sample(kernel: Kernel, features: int) -> tuple[Kernel, Matrix]:
    """Return six random points, near and far, and the kernel for them."""
    spreads = np.array([1, 1, 0.2, 3, 2, 2])[:, None]
    return scaled_for(kernel, spreads * np.random.default_rng(0).normal(size=(6, features)), 1e12)
