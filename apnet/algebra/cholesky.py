"""Cholesky's factorisation and its triangular solves, for eight matrices at a time.

`Hermitian` fixes its size at compile time, which suits antennas. These matrices grow with the
users, so they are arrays of complex lanes.
"""

import numpy as np

from apnet.core.arrays import Bools, Complexes
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import conj, join, load, log, maximum, real_part, sqrt
from apnet.lanes.layout import ComplexLanes
from apnet.lanes.scalars import Complex, Real

# A Gram matrix is semidefinite only up to its rounding, which at a high SNR outweighs the ridge.
_ROUNDING = 1e-13


def cholesky(matrices: Complexes, ridge: float = 0.0) -> ComplexLanes:
    """The factors of plain (F, ..., n, n) matrices, in lanes. See `factorise`."""
    factors = layout.pack(matrices, layout.COMPLEX)
    _factorise_all(factors.reshape(-1, *factors.shape[-2:]), ridge)
    return factors


def is_definite(matrices: Complexes) -> Bools:
    """Which of some Hermitian (..., n, n) matrices are positive definite.

    >>> is_definite(np.array([[[2, 1j], [-1j, 2]], [[1, 2], [2, 1]]])).tolist()
    [True, False]
    """
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    last_roots = layout.unpack(cholesky(stack)[:, -1, -1].copy(), len(stack))
    return np.asarray(last_roots.real > 0).reshape(matrices.shape[:-2])


@kernel
def _factorise_all(matrices: ComplexLanes, ridge: float) -> None:
    for i in range(len(matrices)):
        factorise(matrices[i], ridge)


@step
def factorise(a: ComplexLanes, ridge: float) -> None:
    """Overwrite the lower triangle of A (n, n) with L, where L Lᴴ = A + ridge I.

    With a ridge, A need only be semidefinite up to rounding. With none, an indefinite A gives NaN.
    """
    for j in range(len(a)):
        pivot = real_part(a[j, j] - inner(a[j], a[j], 0, j))
        if ridge:
            pivot = ridge + maximum(pivot, 0) + _ROUNDING * real_part(a[j, j])
        root = sqrt(pivot)
        a[j, j], scale = join(root, load(0.0)), 1 / root
        for i in range(j + 1, len(a)):
            a[i, j] = (a[i, j] - inner(a[j], a[i], 0, j)) * scale


@step
def inner(u: ComplexLanes, v: ComplexLanes, start: int, stop: int) -> Complex:
    """The inner product uᴴ v, over a range of entries."""
    total = load(0j)
    for i in range(start, stop):
        total += conj(u[i]) * v[i]
    return total  # type: ignore[no-any-return]


@step
def log_det(factor: ComplexLanes) -> Real:
    """The logarithm of the determinant of L Lᴴ."""
    total = load(0.0)
    for i in range(len(factor)):
        total += 2 * log(real_part(factor[i, i]))
    return total  # type: ignore[no-any-return]


@step
def solve_lower(factor: ComplexLanes, x: ComplexLanes, start: int) -> None:
    """Overwrite x with L⁻¹ x. Its entries before `start` count as zero, and are not touched."""
    for i in range(start, len(x)):
        rest = load(x[i])
        for j in range(start, i):
            rest -= factor[i, j] * x[j]
        x[i] = rest / real_part(factor[i, i])


@step
def solve(factor: ComplexLanes, x: ComplexLanes) -> None:
    """Overwrite x with (L Lᴴ)⁻¹ x."""
    solve_lower(factor, x, 0)
    for i in range(len(x) - 1, -1, -1):
        x[i] = solved = x[i] / real_part(factor[i, i])
        for j in range(i):
            x[j] -= conj(factor[i, j]) * solved


@step
def inverse_column(factor: ComplexLanes, i: int, column: ComplexLanes) -> None:
    """Write column i of L⁻¹. Entry (i, j) of (L Lᴴ)⁻¹ is the inner product of two such columns."""
    for j in range(len(column)):
        column[j] = load(1 + 0j if i == j else 0j)
    solve_lower(factor, column, i)
