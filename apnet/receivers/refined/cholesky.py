"""Positive definite systems of any size, eight at a time, in arrays of complex lanes.

`Hermitian` fixes its size at compile time, which suits antennas. These grow with the users.
"""

from apnet.lanes.compiler import step
from apnet.lanes.functions import conj, join, load, log, split, sqrt
from apnet.lanes.layout import Lanes
from apnet.lanes.scalars import Complex, Real


@step
def inner(u: Lanes, v: Lanes, start: int, stop: int) -> Complex:
    """uᴴ v, over a range of entries."""
    total = load(0j)
    for i in range(start, stop):
        total += conj(u[i]) * v[i]
    return total  # type: ignore[no-any-return]


@step
def factorise(a: Lanes) -> Real:
    """Turn the lower triangle of A into L, where A = L Lᴴ. Returns log det A."""
    log_det = load(0.0)
    for j in range(len(a)):
        pivot = split(a[j, j] - inner(a[j], a[j], 0, j))[0]
        log_det += log(pivot)
        root = sqrt(pivot)
        a[j, j], scale = join(root, load(0.0)), 1 / root
        for i in range(j + 1, len(a)):
            a[i, j] = (a[i, j] - inner(a[j], a[i], 0, j)) * scale
    return log_det  # type: ignore[no-any-return]


@step
def solve_lower(factor: Lanes, x: Lanes, start: int) -> None:
    """x becomes L⁻¹ x. Its entries before `start` are zero."""
    for i in range(start, len(x)):
        rest = load(x[i])
        for j in range(start, i):
            rest -= factor[i, j] * x[j]
        x[i] = rest / split(factor[i, i])[0]


@step
def solve_upper(factor: Lanes, x: Lanes) -> None:
    """x becomes L⁻ᴴ x."""
    for i in range(len(x) - 1, -1, -1):
        x[i] = x[i] / split(factor[i, i])[0]
        for j in range(i):
            x[j] -= conj(factor[i, j]) * x[i]
