"""The four rules as losses in JAX, with gradients by autograd, and their check by the oracle.

Run it as ``python examples/jax_losses.py``, after ``pip install jax``.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import logsumexp, sigmoid

from kvq_ref import kernels
from kvq_ref.conformance import Conventions, Report, check

STEEPNESS = 4.0
# JAX compiles a function once for each shape, so a few shapes keep the check short.
SHAPES = [(3, 4, 2), (2, 3, 8), (64, 33, 40)]


def glvq(d: Array, classes: Array, labels: Array) -> Array:
    own = labels[:, None] == classes
    plus, minus = jnp.where(own, d, jnp.inf).min(axis=1), jnp.where(own, jnp.inf, d).min(axis=1)
    return sigmoid(STEEPNESS * (plus - minus) / (plus + minus))


def rslvq(d: Array, classes: Array, labels: Array, bandwidth: float) -> Array:
    z = -d / bandwidth**2
    return logsumexp(z, axis=1) - logsumexp(z, axis=1, where=labels[:, None] == classes)


def som(d: Array, lattice_distances: Array, reach: float) -> Array:
    return (d @ jnp.exp(-lattice_distances / (2 * reach**2)).T).min(axis=1)


def neural_gas(d: Array, reach: float) -> Array:
    return jnp.sort(d, axis=1) @ jnp.exp(-jnp.arange(d.shape[1]) / reach)


def adapter(rule: Callable[..., Array], dtype: str) -> Callable[..., Any]:
    """Return a function of (kernel, W, X, the rule's arguments) that gives loss and gradient."""

    def loss(W: Array, X: Array, width: float | None, *settings: Any) -> Array:
        products = jnp.matmul(X.astype(dtype), W.T.astype(dtype), preferred_element_type="float32")
        d = (X * X).sum(axis=1)[:, None] - 2 * products + (W * W).sum(axis=1)
        if width is not None:
            d = 2 - 2 * jnp.exp(-d / (2 * width**2))
        return rule(d, *settings).mean()

    compiled = jax.jit(jax.value_and_grad(loss))
    return lambda kernel, W, X, *rest: compiled(W, X, getattr(kernel, "bandwidth", None), *rest)


def with_setting_first(function: Callable[..., Any]) -> Callable[..., Any]:
    """The oracle passes the prototypes' labels, or their lattice, before the points."""
    return lambda kernel, W, setting, X, *rest: function(kernel, W, X, setting, *rest)


# On a GPU, JAX multiplies float32 matrices in TF32 unless it is told not to.
@jax.default_matmul_precision("highest")
def judge(dtype: str = "float32", **settings: Any) -> Report:
    return check(
        glvq_loss=with_setting_first(adapter(glvq, dtype)),
        rslvq_loss=with_setting_first(adapter(rslvq, dtype)),
        som_loss=with_setting_first(adapter(som, dtype)),
        neural_gas_loss=adapter(neural_gas, dtype),
        kernels=[kernels.Linear, kernels.Gaussian],
        conventions=Conventions(batch="mean", transfer="sigmoid", steepness=STEEPNESS),
        shapes=SHAPES,
        dtype=dtype,
        **settings,
    )


if __name__ == "__main__":
    reports = [judge("float32"), judge("bfloat16")]
    print(*reports, sep="\n\n")
    raise SystemExit(not all(reports))
