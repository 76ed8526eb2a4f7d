"""A matrix product in plain loops, whose rounding, unlike BLAS's, is the same in any batch."""

from typing import Any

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
