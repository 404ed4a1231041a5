"""The ways in which correct implementations differ."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from kvq_ref._util import check

#: What divides a squared distance in an exponent, as (factor, power of the bandwidth).
FORMS = {"s^2": (1, 2), "2s^2": (2, 2), "s": (1, 1), "2s": (2, 1)}

#: The values of each convention that has only a few.
OPTIONS: dict[str, tuple[Any, ...]] = {
    "bandwidth_form": tuple(FORMS),
    "rate_absorbs_bandwidth": (False, True),
    "gaussian_form": tuple(FORMS),
    "squared_lattice": (False, True),
    "scale_rows": (False, True),
    "winner": ("heskes", "kohonen"),
    "batch": ("sum", "mean"),
    "transfer": ("identity", "sigmoid"),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Conventions:
    r"""Where a candidate departs from the formulas on purpose. The defaults are the formulas.

    Parameters
    ----------
    rate_scale : float
        The candidate's step with `rate` is the formula's with
        :math:`\varepsilon` = ``rate_scale * rate``. It is 0.5 for code that leaves the 2 out of
        :math:`\partial d / \partial w = -2(v - w)`. It also acts on `metric_rate`, but on no loss.
    bandwidth_form : {"s^2", "2s^2", "s", "2s"}
        What divides :math:`d` in RSLVQ's softmax and factors, with ``s`` for `bandwidth`.
    rate_absorbs_bandwidth : bool
        RSLVQ's factors are :math:`P^y_j - P_j`, not divided by that.
    gaussian_form : {"2s^2", "s^2", "s", "2s"}
        What divides :math:`\|v - w\|^2` in the Gaussian kernel.
    squared_lattice : bool
        The neighbourhood has the lattice distance squared.
    scale_rows : bool
        Each row of the neighbourhood is scaled to sum 1.
    winner : {"heskes", "kohonen"}
        A map's winner has the least local error, or the nearest prototype.
    batch : {"sum", "mean"}
        How a mini-batch joins the steps, or the losses, of its points.
    transfer : {"identity", "sigmoid"}
        GLVQ's cost is :math:`\mu`, or :math:`1 / (1 + e^{-\beta\mu})`.
    steepness : float
        That sigmoid's :math:`\beta`. The default is that of :class:`~kvq_ref.GLVQ`.
    solver_tolerance : float
        How far a solver of a constrained problem may stay from feasibility and from the
        optimum, relative to the size of the problem.

    Examples
    --------
    >>> Conventions(rate_scale=0.5, winner="kohonen")
    Conventions(rate_scale=0.5, winner='kohonen')
    """

    rate_scale: float = 1.0
    bandwidth_form: str = "s^2"
    rate_absorbs_bandwidth: bool = False
    gaussian_form: str = "2s^2"
    squared_lattice: bool = False
    scale_rows: bool = False
    winner: str = "heskes"
    batch: str = "sum"
    transfer: str = "identity"
    steepness: float = 10.0
    solver_tolerance: float = 1e-6

    def __post_init__(self) -> None:
        # NumPy's scalars become Python's, so that reports print and serialise cleanly.
        for name in "rate_scale", "steepness", "solver_tolerance":
            object.__setattr__(self, name, check.positive(name, getattr(self, name)))
        for name, options in OPTIONS.items():
            check.choice(name, getattr(self, name), options)
            object.__setattr__(self, name, options[options.index(getattr(self, name))])

    @classmethod
    def kohonen(cls, **others: Any) -> Self:
        r"""Return those of Kohonen's map with a Gaussian neighbourhood, as in most SOM libraries.

        The nearest prototype wins, and :math:`\Delta w_j = \text{rate}\, e^{-\ell^2 / 2\sigma^2}
        (v - w_j)` at the lattice distance :math:`\ell` from it. `others` are further conventions.

        >>> Conventions.kohonen()
        Conventions(rate_scale=0.5, squared_lattice=True, winner='kohonen')
        """
        return replace(cls(rate_scale=0.5, squared_lattice=True, winner="kohonen"), **others)

    def __repr__(self) -> str:
        changed = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return f"Conventions({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


def symbols(conventions: Conventions) -> dict[str, str]:
    """Return the parts of the equations that depend on the conventions, as a report prints them."""
    c, width = conventions, conventions.bandwidth_form.replace("s", "bandwidth")
    width = f"(2 {width[1:]})" if width.startswith("2") else width
    h = f"exp(-lattice(s,j){'^2' * c.squared_lattice} / (2 reach^2))"
    scale = "" if c.rate_scale == 1 else f"{c.rate_scale:g} "
    return {
        "rate": f"{scale}rate",
        "metric_rate": f"{scale}metric_rate",
        "width": width,
        "over_width": "" if c.rate_absorbs_bandwidth else f" / {width}",
        "h": h + ", with each row scaled to sum 1" * c.scale_rows,
        "winner": "minimises sum_j h(s,j) d_j" if c.winner == "heskes" else "minimises d_s",
        "join": c.batch,
        "f": "mu" if c.transfer == "identity" else f"1 / (1 + exp(-{c.steepness:g} mu))",
    }


def divisor(form: str, bandwidth: Any) -> Any:
    """Return what divides a squared distance under one of the `FORMS`."""
    factor, power = FORMS[form]
    return factor * (bandwidth * bandwidth if power == 2 else bandwidth)
