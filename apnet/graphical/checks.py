"""Checks of what callers pass to the library."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from apnet.core.arrays import Floats
from apnet.errors import InputError

# Sums of log-potentials of up to this size cannot overflow.
_LARGEST = 1e100


def require_number(name: str, value: Any, fits: Callable[[float], bool], wanted: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not fits(float(value)):
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


def numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    """A copy of `values`, as floats or complex numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length. Give a regular array.") from None
    if array.dtype.kind not in "iufc":
        raise InputError(f"{name} must be an array of numbers, not of {array.dtype.name}.")
    return array.astype(complex if array.dtype.kind == "c" else float)


def logs(name: str, values: ArrayLike) -> Floats:
    """Log-potentials. The most negative floats, a common stand-in for -inf, become -inf."""
    array = numbers(name, values)
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex, but log-potentials are real. Take the real part.")
    if not (array <= _LARGEST).all():
        place = np.argwhere(~(array <= _LARGEST))[0].tolist()
        value = array[tuple(place)]
        raise InputError(
            f"{name} holds {'NaN' if np.isnan(value) else value} at {place}. Log-potentials must"
            f" be numbers up to {_LARGEST}, or -inf for a forbidden state."
        )
    array[array < -_LARGEST] = -np.inf
    return array


def batch_shape(shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The one batch, () or (B,), of named arrays, each of which has it or is shared by all."""
    batches = {shape: name for name, shape in shapes.items() if shape}
    if len(batches) > 1 or (0,) in batches:
        sizes = " and ".join(f"{name} has {shape[0]} problems" for shape, name in batches.items())
        raise InputError(f"{sizes}. Give every batched array the same number, at least 1.")
    return next(iter(batches), ())
