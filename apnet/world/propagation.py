"""Large-scale gains: path loss and shadowing."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames, Purpose, normal
from apnet.core.arrays import Floats, Ints
from apnet.lanes.compiler import kernel, step
from apnet.world.layout import Site

# Added to a modelled correlation's diagonal, so that rounding cannot make it indefinite.
LOADING = 1e-10


@dataclass(frozen=True)
class Propagation:
    """Gain in dB = -loss_db - 10 exponent log10(distance) + shadowing."""

    loss_db: float
    exponent: float
    shadowing_db: float
    shadowing_distance_m: float

    def gains(self, site: Site, users: Floats, seed: int, drops: Ints) -> Floats:
        """(D, L, K) power ratios, for `users` at (D, K, 3)."""
        gains = np.zeros((len(drops), len(site.aps), users.shape[1]))
        if self.shadowing_db:
            gains += self.shadowing_db * self._shadowing(site, users, seed, drops).swapaxes(0, 1)
        _attenuate(gains, site.aps, users, site.period, self.loss_db, self.exponent)
        return gains

    def _shadowing(self, site: Site, users: Floats, seed: int, drops: Ints) -> Floats:
        """(L, D, K) of unit variance: independent between APs, correlated between users."""
        aps, count = np.arange(len(site.aps)), users.shape[1]
        draws = normal(seed, Purpose.SHADOWING, aps, Frames.first_of(drops), count)
        white = math.sqrt(2) * draws.real
        if not self.shadowing_distance_m:
            return white
        correlation = np.empty((len(drops), count, count))
        _correlate(correlation, users, site.period, self.shadowing_distance_m)
        coloured = np.zeros_like(white)
        roots = np.linalg.cholesky(correlation, upper=True)
        add_product(coloured[:, :, np.newaxis], white[:, :, np.newaxis], roots)
        return coloured


@kernel
def add_product(out: NDArray[Any], left: NDArray[Any], right: NDArray[Any]) -> None:
    """out += left @ right, for shapes (A, F, M, T), (A, F, M, K) and (F, K, T).

    The rounding of plain loops, unlike BLAS's, is the same in any batch.
    """
    for a in range(out.shape[0]):
        for f in range(out.shape[1]):
            for m in range(out.shape[2]):
                for k in range(left.shape[3]):
                    weight = left[a, f, m, k]
                    for t in range(out.shape[3]):
                        out[a, f, m, t] += weight * right[f, k, t]


@step
def offset(ap: Floats, user: Floats, period: float) -> tuple[float, float, float]:
    """From an AP to a user, or to its nearest image under wrap-around."""
    x, y = user[0] - ap[0], user[1] - ap[1]
    if period:
        x, y = x - period * np.rint(x / period), y - period * np.rint(y / period)
    return x, y, user[2] - ap[2]


@kernel
def _attenuate(
    gains: Floats, aps: Floats, users: Floats, period: float, loss_db: float, exponent: float
) -> None:
    """`gains` comes in as shadowing in dB, and goes out as power ratios."""
    for d in range(len(users)):
        for ap in range(len(aps)):
            for k in range(users.shape[1]):
                x, y, z = offset(aps[ap], users[d, k], period)
                # The law holds from 1 m on; nearer, it would give infinite gains.
                spreading = exponent / 2 * math.log(max(x * x + y * y + z * z, 1.0))
                gains[d, ap, k] = math.exp(
                    math.log(10) / 10 * (gains[d, ap, k] - loss_db) - spreading
                )


@kernel
def _correlate(out: Floats, users: Floats, period: float, halving_m: float) -> None:
    for d in range(len(users)):
        for i in range(users.shape[1]):
            for j in range(i):
                x, y, z = offset(users[d, i], users[d, j], 0.0)
                if period:  # Chords: arcs around a torus would not give a valid correlation.
                    x = period / math.pi * math.sin(math.pi * x / period)
                    y = period / math.pi * math.sin(math.pi * y / period)
                out[d, i, j] = out[d, j, i] = 0.5 ** (math.sqrt(x * x + y * y + z * z) / halving_m)
            out[d, i, i] = 1 + LOADING
