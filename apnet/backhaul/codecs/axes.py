"""A square constellation as two independent choices, one along each side.

Evidence of the form 2 Re(η s*) - λ|s|² is a sum of two terms, one for each. So the log-ratios of
the points in line with the first, 2 (√S - 1) of them, give those of all S - 1.
"""

from functools import lru_cache
from math import isqrt
from typing import NamedTuple

import numpy as np

from apnet.constellation import Constellation
from apnet.core.arrays import Ints
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import load
from apnet.lanes.layout import RealLanes


class Axes(NamedTuple):
    cross: Constellation  # the first point, those in its row, and those in its column
    terms: Ints  # (S - 1, 2): the log-ratios on the cross that add up to a point's; -1 for none

    def join(self, on_cross: RealLanes) -> RealLanes:
        """All S - 1 log-ratios."""
        ratios = layout.empty((*on_cross.shape[:-1], len(self.terms)))
        _join(on_cross, self.terms, ratios)
        return ratios


@lru_cache(maxsize=8)
def axes_of(constellation: Constellation) -> Axes | None:
    """None unless the points form a square grid, in any order and at any angle."""
    side, offsets = isqrt(len(constellation)), constellation.points - constellation.points[0]
    steps = np.round(offsets / offsets[1 + abs(offsets[1:]).argmin()], 2)
    row, column = np.flatnonzero(steps.imag == 0), np.flatnonzero(steps.real == 0)
    grid = (steps[row, None] + steps[column]).ravel()
    if len(row) != side or len(column) != side or set(grid) != set(steps):
        return None
    across = (steps.real[1:, None] == steps.real[row]).argmax(1)
    down = (steps.imag[1:, None] == steps.imag[column]).argmax(1)
    terms = np.stack([across - 1, np.where(down, down + side - 2, -1)], axis=1)
    return Axes(Constellation(constellation.points[np.append(row, column[1:])]), terms)


@kernel
def _join(on_cross: RealLanes, terms: Ints, ratios: RealLanes) -> None:
    for b, k, t in np.ndindex(ratios.shape[:3]):
        for s in range(len(terms)):
            total = load(0.0)
            for axis in range(2):
                if terms[s, axis] >= 0:
                    total += on_cross[b, k, t, terms[s, axis]]
            ratios[b, k, t, s] = total
