"""What all checks share: drawing cases, calling an answer, comparing it, and the verdict.

The checks are modules of their own, so nothing that a student assigns in a notebook reaches them.
"""

import functools
import linecache
import reprlib
import textwrap
import traceback
from copy import deepcopy

import numpy as np

from kvq_ref import conformance, kernels


class NotRight(AssertionError):
    def _render_traceback_(self):
        """Have Jupyter show the verdict alone, since the judge's own lines would not help."""
        return str(self).splitlines()


class Unsolved(Exception):
    """The answer still reaches the starter's last line."""


def exercise(parameters, returns, ndim, keeps=None):
    """Turn a check into a function that takes a student's answer and gives the verdict.

    `parameters` names the answer's arguments. `returns` says in words what it must return, and
    `ndim` how many axes that has: a number, or a tuple of them for several results. `keeps` names
    an argument that must not change. The check gets an `Answer`. It asserts with a sentence for the
    student, to which the verdict adds the last input, and returns a sentence for a right answer.
    """

    def decorate(check):
        @functools.wraps(check)
        def judge(function):
            answer = Answer(function, check.__name__, parameters, returns, ndim, keeps)
            try:
                with np.errstate(all="ignore"):
                    print(textwrap.fill(f"Right. {check(answer)}", 80))
            except Unsolved:
                print(f"Unsolved: write {answer.name} in place of `raise NotImplementedError`.")
            except AssertionError as fault:
                sentence, *details = str(fault).splitlines()
                lines = [textwrap.fill(f"Not right yet: {sentence}", 96), *details]
                if answer.given:
                    lines += ["The input was:", *(_row(*each, 12) for each in answer.given.items())]
                raise NotRight("\n".join(lines)) from None

        return judge

    return decorate


class Answer:
    """A student's function, which gets copies of its arguments and returns finite arrays."""

    def __init__(self, function, name, parameters, returns, ndim, keeps):
        self.function, self.name, self.returns = function, name, returns
        self.parameters, self.ndim, self.keeps = parameters.replace(",", " ").split(), ndim, keeps
        self.given = {}

    def __call__(self, *arguments):
        self.given = dict(zip(self.parameters, arguments, strict=True))
        copies = deepcopy(self.given)
        try:
            result = self.function(*copies.values())
        except NotImplementedError:
            raise Unsolved from None
        except Exception as fault:
            raise AssertionError(f"{self.name} raised {self._described(fault)}") from None
        assert np.array_equal(copies.get(self.keeps), self.given.get(self.keeps)), (
            f"{self.name} changed its argument {self.keeps}. Work on a copy."
        )
        try:
            arrays = _as_arrays(result, self.ndim)
        except (TypeError, ValueError):
            advice = " Is a `return` missing?" if result is None else ""
            raise AssertionError(
                f"{self.name} must return {self.returns}, but it returned {_form(result)}.{advice}"
            ) from None
        for part in _parts(arrays):
            assert np.isfinite(part).all(), (
                f"{self.name} returned NaN or infinity. Did it divide by 0, overflow, or take the"
                f" root of a negative number?\n{_row('yours', part)}"
            )
        return arrays

    def _described(self, fault):
        """Name an exception, and the line of the student's function that it came from."""
        text = f"{type(fault).__name__}: {' '.join(str(fault).split())}"
        for frame, line in traceback.walk_tb(fault.__traceback__):
            if frame.f_code is getattr(self.function, "__code__", None):
                code = linecache.getline(frame.f_code.co_filename, line).strip()
                return f"{text}\nThat was in line {line}: {code}"
        return f"{text}\nIt is called as {self.name}({', '.join(self.parameters)})."


def _as_arrays(result, ndim):
    if isinstance(ndim, tuple):
        return tuple(_as_arrays(*pair) for pair in zip(result, ndim, strict=True))
    array = np.real_if_close(result).astype(float, casting="same_kind")
    if (ndim, array.size) == (0, 1) and array.ndim < 3:
        return array.flat[0]
    if array.ndim != ndim:
        raise ValueError
    return array[()]


def _parts(result):
    return result if isinstance(result, tuple) else (result,)


# Cases


class Draw:
    """The random parts of one case. Early cases are small, and all have few digits to read."""

    def __init__(self, index):
        self.index, self.rng = index, np.random.default_rng(index)
        #: The size of this case's `numbers`.
        self.scale = 10.0 if index > 15 and index % 4 == 0 else 1.0

    def count(self, least, most):
        return int(self.rng.integers(least, min(least + 1 + self.index // 4, most) + 1))

    def numbers(self, *shape):
        return (self.scale * self.rng.normal(0.5, 2, shape)).round(1) + 0

    def between(self, low, high, *shape):
        """Draw positive numbers, evenly on a logarithmic scale, with two significant digits."""
        drawn = np.exp(self.rng.uniform(np.log(low), np.log(high), shape))
        drawn = np.reshape([float(f"{each:.2g}") for each in drawn.flat], shape)
        return drawn if shape else float(drawn)

    def weights(self, *shape):
        """Draw weights of both signs, whose sum is about 1."""
        return self.rng.normal(1 / shape[-1], 0.5, shape).round(2) + 0

    def labels(self, count, classes):
        """Draw `count` labels in any order, among which each of the `classes` occurs."""
        return self.rng.permutation([*classes, *self.rng.choice(classes, count - len(classes))])

    def gram(self, n, singular=True):
        """Draw the Gram matrix of n points of unequal lengths. It may be singular, if allowed."""
        points = self.numbers(n, self.count(2, n + 1))
        ridge = not singular or not points.any(axis=1).all()
        return (points @ points.T + ridge * self.scale**2 * np.eye(n)).round(2) + 0


def draws(count):
    return map(Draw, range(count))


def compare(answer, right, case, what="the result", count=100, tolerance=1e-5):
    """Assert that `answer` agrees with the function `right`, on arguments from ``case(draw)``.

    `what` names the result, or is a tuple that names each. A case is left out if it has no single
    right result, as at a tie: that is when a nudge of the input makes the result jump.
    """
    tried = 0
    for draw in draws(count):
        arguments = case(draw)
        wanted = _parts(right(*arguments))
        nudged = (_parts(right(*each)) for each in _nudged(arguments, draw.rng))
        if all(_near(*pair, tolerance) for n in nudged for pair in zip(n, wanted, strict=True)):
            tried += 1
            for each in zip(_parts(answer(*arguments)), wanted, _parts(what), strict=True):
                expect(*each, tolerance)
    if tried < count / 2:
        raise RuntimeError(f"The check of {answer.name} could use only {tried} of its cases.")
    return f"It gave the right result in {tried} varied cases."


def _nudged(arguments, rng):
    """Yield the arguments twice, nudged in opposite directions, so that a tie falls both ways."""
    noises = [1e-9 * rng.normal(size=np.shape(each)) for each in arguments]
    for sign in 1, -1:
        yield [
            each * (1 + sign * noise) if np.asarray(each).dtype.kind == "f" else each
            for each, noise in zip(arguments, noises, strict=True)
        ]


def _near(got, wanted, tolerance, floor=1e-9):
    allowed = tolerance * np.abs(wanted).max(initial=0) + floor
    return np.shape(got) == np.shape(wanted) and (np.abs(got - wanted) <= allowed).all()


def expect(got, wanted, what, tolerance=1e-5, floor=1e-9):
    """Assert that `got` is `wanted`, to within `tolerance` of its largest entry, plus `floor`."""
    got, wanted = np.asarray(got, float), np.asarray(wanted, float)
    if not _near(got, wanted, tolerance, floor):
        dust = max(1e-7 * np.abs(wanted).max(initial=0), floor)
        raise AssertionError(_difference(_without(dust, got), _without(dust, wanted), what))


def oracle(answer, adapter, **options):
    """Assert that the oracle finds no fault in `answer` on its hard cases, such as ties."""
    # Points, prototypes and features: few enough for an answer that is written in loops.
    shapes = [(1, 2, 1), (2, 2, 2), (2, 3, 1), (3, 3, 2), (4, 2, 3), (6, 5, 4), (17, 9, 6)]
    report = conformance.check(cases=120, shapes=shapes, **{adapter: answer}, **options)
    for failure in report.failures:
        # The oracle's own report is for those who call it, and advises options of that call.
        pairs = zip(_parts(answer(*failure.inputs.values())), failure.expected, strict=False)
        rows = []
        for got, wanted in pairs:
            dust = 1e-13 * np.abs(np.append(got, wanted)).max()
            rows += _rows(_without(dust, got), _without(dust, wanted))
        kind = f" ({failure.kind})" if failure.kind else ""
        sentence = f"Ordinary cases pass, but the oracle found a hard one that fails{kind}."
        raise AssertionError("\n".join([sentence, *rows]))
    return f"It also passed {report[adapter].passed} of the oracle's hard ones."


# Numbers as a student reads them


def _difference(got, wanted, what):
    """Say in a sentence where two results differ most, and show both."""
    if got.shape != wanted.shape:
        sentence = f"The shape of {what} should be {wanted.shape}, not {got.shape}."
    else:
        index = np.unravel_index(np.abs(got - wanted).argmax(), got.shape)
        place = f"Entry {list(map(int, index))} of {what}" if index else what
        place = "The" + place[3:] if place.startswith("the ") else place
        sentence = f"{place} should be {shown(wanted[index])}, not {shown(got[index])}."
    return "\n".join([sentence, *_rows(got, wanted) * (wanted.ndim > 0)])


def _rows(got, wanted):
    digits = 6 if shown(got) != shown(wanted) else 16
    return [_row("yours", got, digits), _row("right", wanted, digits)]


def _without(dust, array):
    """Set to 0 the entries below `dust`, which are only rounding."""
    return np.where(np.abs(array) < dust, 0, array)


def _row(name, value, digits=6):
    start = f"  {name} = "
    return start + shown(value, digits).replace("\n", "\n" + " " * len(start))


def shown(value, digits=6):
    """Write a number, an array, a kernel or a fitted model in plain numbers."""
    if isinstance(value, kernels.Kernel):
        settings = (f"{name}={shown(each, digits)}" for name, each in vars(value).items())
        return f"{type(value).__name__}({', '.join(settings)})"
    if hasattr(value, "prototypes_"):
        names = [name for name in ("prototypes_", "bandwidth_") if hasattr(value, name)]
        rows = [_row(name, getattr(value, name), digits) for name in names]
        return "\n".join([f"a fitted {type(value).__name__}, with", *rows])

    def number(x):
        if x and not 1e-9 < abs(x) < 1e12:
            return f"{x:.{digits}g}"
        return np.format_float_positional(x + 0, digits, fractional=False, trim="-")

    formats = {"float_kind": number, "int_kind": str, "bool": str}
    return np.array2string(np.asarray(value), 88, separator=", ", formatter=formats, threshold=200)


def _form(value):
    """Describe a result that has the wrong form."""
    if isinstance(value, np.ndarray) and value.ndim:
        return f"an array of the shape {value.shape}"
    if isinstance(value, tuple | list):
        inside = ", ".join([*map(_form, value[:4]), *["..."] * (len(value) > 4)])
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    if isinstance(value, float | np.number | np.bool_ | np.ndarray):
        return shown(value)
    return reprlib.repr(value)
