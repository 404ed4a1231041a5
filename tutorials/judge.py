# The judge of the exercises. Run this cell; you need not read it.
import functools
import inspect
import linecache
import reprlib
import textwrap
import traceback
from copy import deepcopy

import numpy as np

from kvq_ref import conformance


class NotRight(AssertionError):
    def __str__(self):
        return f"Not right yet: {self.args[0]}"

    def _render_traceback_(self):
        """Have Jupyter show the verdict alone, since the judge's own lines would not help."""
        return [textwrap.fill(line, 96) for line in str(self).splitlines()]


class _CutShort(BaseException):
    """Ends a check at once. The oracle would catch an ordinary exception, and go on."""


def judge(answer, returns, ndim, keeps=None):
    """Run the decorated check on the function `answer`, and give the verdict.

    `returns` says in words what the answer must return, and `ndim` how many axes that has: a
    number, or a tuple of them for several results. `keeps` names an argument that must not change.
    The check gets a version of the answer that returns arrays of floats. It asserts with a sentence
    for the student, and returns one for a right answer.
    """
    name, signature = answer.__name__, inspect.signature(answer)

    @functools.wraps(answer)
    def guarded(*args, **kwargs):
        given, given_by_name = deepcopy((args, kwargs))
        try:
            result = answer(*given, **given_by_name)
        except NotImplementedError:
            raise _CutShort from None
        before = signature.bind(*args, **kwargs).arguments.get(keeps)
        after = signature.bind(*given, **given_by_name).arguments.get(keeps)
        if not np.array_equal(before, after):
            raise _CutShort(f"{name} changed its argument {keeps}. Work on a copy.")
        try:
            return _as_arrays(result, ndim)
        except (TypeError, ValueError):
            advice = " Is a `return` missing?" if result is None else ""
            shown = f"{name} must return {returns}, but it returned {_shown(result)}.{advice}"
            raise _CutShort(shown) from None

    def run(check):
        try:
            print(textwrap.fill(f"Right. {check(guarded)}", 80))
        except _CutShort as fault:
            if fault.args:
                raise NotRight(fault) from None
            print(f"Unsolved: write {name} in place of `raise NotImplementedError`.")
        except Exception as fault:
            for frame, line in traceback.walk_tb(fault.__traceback__):
                if frame.f_code is answer.__code__:
                    code = linecache.getline(frame.f_code.co_filename, line).strip()
                    raise NotRight(f"{name} raised {fault!r} in line {line}:\n{code}") from None
            if isinstance(fault, AssertionError):
                raise NotRight(fault) from None
            raise

    return run


def _as_arrays(result, ndim):
    if isinstance(ndim, tuple):
        return tuple(_as_arrays(*pair) for pair in zip(result, ndim, strict=True))
    array = np.real_if_close(result).astype(float, casting="same_kind")
    if (ndim, array.shape) == (0, (1,)):
        return array[0]
    if array.ndim != ndim:
        raise ValueError
    return array[()]


def _shown(value):
    if isinstance(value, np.ndarray) and value.size > 8:
        return f"an array of the shape {value.shape}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_shown, value))})"
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def expect(got, wanted, what, tolerance=1e-6):
    """Assert that `got` is `wanted`, to within `tolerance` in each entry. `what` names it."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert got.shape == wanted.shape, (
        f"{what} should have the shape {wanted.shape}, not {got.shape}."
    )
    assert (abs(got - wanted) <= tolerance).all(), (
        f"{what} should be {_rounded(wanted)}, not {_rounded(got)}."
    )


def _rounded(array):
    array = array.round(7) + 0  # without a solver's dust, or a minus before 0
    return np.array2string(array, separator=", ", formatter={"float": "{:.6g}".format})


def oracle(**arguments):
    """Assert that `conformance.check` passes with these arguments, and say on how many cases."""
    # Points, prototypes and features: few enough for an answer that is written in loops.
    shapes = [(1, 2, 1), (2, 2, 2), (2, 3, 1), (3, 3, 2), (4, 2, 3), (6, 5, 4), (17, 9, 6)]
    report = conformance.check(cases=200, shapes=shapes, **arguments)
    assert report.passed, "\n".join(
        str(each).partition("To reproduce")[0].strip() for each in report.failures or [report]
    )
    return f"The oracle tried {sum(result.passed for result in report)} cases, and found no fault."
