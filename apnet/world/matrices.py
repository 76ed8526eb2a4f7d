"""Matrix arithmetic in plain loops, whose rounding, unlike BLAS's, is the same in any batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.lanes.compiler import kernel

Matrices = NDArray[Any]  # real or complex

# Added to a modelled correlation's diagonal, so that rounding cannot make it indefinite.
LOADING = 1e-10


@kernel
def add_product(out: Matrices, left: Matrices, right: Matrices) -> None:
    """out += left @ right, for shapes (A, F, M, T), (A, F, M, K) and (F, K, T)."""
    for a in range(out.shape[0]):
        for f in range(out.shape[1]):
            for m in range(out.shape[2]):
                for k in range(left.shape[3]):
                    weight = left[a, f, m, k]
                    for t in range(out.shape[3]):
                        out[a, f, m, t] += weight * right[f, k, t]


def cholesky(matrices: Matrices) -> Matrices:
    """Upper triangles U with UᴴU = each matrix; one that is not positive definite ends in NaN."""
    roots = matrices.copy()
    _factorise(roots.reshape(-1, *roots.shape[-2:]))
    return roots


@kernel
def _factorise(stack: Matrices) -> None:
    for n in range(len(stack)):
        for i in range(stack.shape[1]):
            row = stack[n, i, i:]
            for j in range(i):
                above, weight = stack[n, j, i:], np.conj(stack[n, j, i])
                for k in range(len(row)):
                    row[k] -= weight * above[k]
                stack[n, i, j] = 0
            scale = 1 / np.sqrt(row[0].real)
            for k in range(len(row)):
                row[k] *= scale
