"""A user's own kernel: points at a scale that suits it, and the check of its derivative."""

import numpy as np

from kvq_ref._util.types import Matrix
from kvq_ref.kernels import Ball, Kernel, Positive, check_derivative

#: The scales that are tried, those nearest to 1 first.
_SCALES = 2.0 ** np.array(sorted(range(-24, 25), key=abs))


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


def check_kernel(kernel: Kernel, features: int | None, derivative: bool, radial: bool) -> None:
    """Refuse a kernel that cannot serve as the formula, for points with so many `features`.

    If they are needed, its `derivative` must be that of its value, and it must be `radial`.
    """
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
            "a certain number of them, pass shapes or data."
        ) from error
    for fitted, X in samples if radial else ():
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
