"""The posterior of n unknowns of prior CN(0, I), seen through a matrix A in white noise."""

from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import conj, join, load, maximum, split, sqrt
from apnet.lanes.layout import Lanes

# The Gram matrix is definite only up to its rounding, which at a high SNR outweighs the prior.
_ROUNDING = 1e-13


def solve_linear(gram: Lanes, match: Lanes) -> Lanes:
    """Turn `match` = Aᴴy (B, n, sides) into the mean, and return Q, where the covariance is QᴴQ.

    Only the lower triangle of `gram` = AᴴA (B, n, n) is read, and it is overwritten.
    """
    root = layout.zeros(gram.shape, layout.COMPLEX)
    _solve(gram, match, root)
    return root


@kernel
def _solve(gram: Lanes, match: Lanes, root: Lanes) -> None:
    blocks, size, sides = match.shape
    for b in range(blocks):
        _factorise(gram[b], root[b])
        for side in range(sides):
            for i in range(size - 1, -1, -1):
                total = load(0j)
                for j in range(i + 1):
                    total += root[b, i, j] * match[b, j, side]
                match[b, i, side] = total
            for j in range(size):
                total = load(0j)
                for i in range(j, size):
                    total += conj(root[b, i, j]) * match[b, i, side]
                match[b, j, side] = total


@step
def _factorise(factor: Lanes, root: Lanes) -> None:
    """Cholesky's factor of I + AᴴA, row by row, and its inverse."""
    for i in range(len(factor)):
        for j in range(i + 1):
            rest = load(factor[i, j])
            for k in range(j):
                rest -= factor[i, k] * conj(factor[j, k])
            if j < i:
                factor[i, j] = rest * split(root[j, j])[0]
            else:
                pivot = 1 + maximum(split(rest)[0], 0) + _ROUNDING * split(factor[i, i])[0]
                root[i, i] = join(1 / sqrt(pivot), load(0.0))
        for k in range(i):
            weight = factor[i, k] * split(root[i, i])[0]
            for j in range(k + 1):
                root[i, j] = root[i, j] - weight * root[k, j]
