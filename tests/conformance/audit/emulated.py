"""Narrow formats on a CPU: any NumPy code runs on arrays that round as an accelerator would."""

import numpy as np

#: The bits after the point.
BITS = {"tf32": 10, "float16": 10, "bfloat16": 7}


def rounded(values, dtype, truncate=False):
    values = np.asarray(values, dtype=np.float32)
    if dtype == "float16":
        return values.astype(np.float16).astype(np.float32)
    fraction, exponent = np.frexp(values)
    whole = (np.trunc if truncate else np.rint)(np.ldexp(fraction, BITS[dtype] + 1))
    return np.ldexp(whole, exponent - BITS[dtype] - 1)


def truncating_product(A, B, block=4):
    """Multiply as a tensor core does, which cuts its float32 sum short after every few terms."""
    total = 0.0
    for first in range(0, len(B), block):
        exact = total + A[..., first : first + block].astype(float) @ B[first : first + block]
        fraction, exponent = np.frexp(exact)
        total = np.ldexp(np.trunc(np.ldexp(fraction, 24)), exponent - 24)
    return total.astype(np.float32)


def emulated(function, dtype, everything=False, truncate=False):
    """Round the operands of each matrix product or, with `everything`, all inputs and results."""

    class Narrow(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
            inputs = [x.view(np.ndarray) if isinstance(x, Narrow) else x for x in inputs]
            if ufunc in (np.matmul, np.vecdot) and np.result_type(*inputs) == np.float32:
                inputs = [rounded(x, dtype, truncate) for x in inputs]
            result = getattr(ufunc, method)(*inputs, **options)
            if everything and result.dtype == np.float32:
                result = rounded(result, dtype)
            if out is None:
                return result.view(Narrow) if result.ndim else result[()]
            out[0].view(np.ndarray)[...] = result
            return out[0]

    def narrow(x):
        if not isinstance(x, np.ndarray) or x.dtype.kind != "f":
            return x
        return (rounded(x, dtype) if everything else x).view(Narrow)

    return lambda *arguments: function(*map(narrow, arguments))
