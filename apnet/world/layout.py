"""Where the APs and the users stand."""

import math
from dataclasses import dataclass

import numpy as np

from apnet.algebra.draws import Frames, Purpose, shared, uniform
from apnet.core.arrays import Floats, Ints

SPACING_M = 400 / 3


def grid_shape(aps: int) -> tuple[int, int]:
    """Columns and rows of the rectangle nearest to a square; its last row may be short."""
    columns = math.isqrt(aps - 1) + 1
    return columns, -(-aps // columns)


def default_layout(aps: int) -> Floats:
    """(L, 2) in metres: a grid, numbered row by row."""
    row, column = np.divmod(np.arange(aps), grid_shape(aps)[0])
    return np.asarray(np.column_stack([column, row]) * SPACING_M)


def default_side(aps: int, wrap_around: bool) -> float:
    """The side of the square that holds a grid at the default spacing."""
    columns = grid_shape(aps)[0]
    return SPACING_M * (columns if wrap_around else max(columns - 1, 1))


def grid_layout(aps: int, side: float, wrap_around: bool) -> Floats:
    """From edge to edge of the square; under wrap-around, as far from the seam as each other."""
    ticks = [
        (np.arange(count) + 0.5) / count if wrap_around or count == 1 else np.linspace(0, 1, count)
        for count in grid_shape(aps)
    ]
    row, column = np.divmod(np.arange(aps), len(ticks[0]))
    return side * np.column_stack([ticks[0][column], ticks[1][row]])


def stripe_layout(aps: int, side: float) -> Floats:
    """Evenly spaced around the square's edge, anticlockwise from the origin."""
    way = 4 * np.arange(aps) / aps
    corners = np.array([(0, 1, 1, 0, 0), (0, 0, 1, 1, 0)])
    return side * np.column_stack([np.interp(way, range(5), axis) for axis in corners])


def random_layout(aps: int, side: float, seed: int) -> Floats:
    once = Frames.first_of(np.zeros(1, np.int64))
    return side * uniform(seed, Purpose.AP_POSITIONS, np.arange(aps), once, 2)[:, 0]


@dataclass(frozen=True, eq=False)
class Site:
    """The APs, and where users may stand. Positions are (x, y, height) in metres."""

    aps: Floats  # (L, 3)
    corner: Floats  # (K, 3): each user is uniform in a box that starts here
    extent: Floats  # (3,): the box's size; zero for users who stay put
    period: float  # the side at which the area wraps around, or 0

    def users(self, seed: int, drops: Ints) -> Floats:
        """(D, K, 3)"""
        spots = shared(seed, Purpose.USER_POSITIONS, Frames.first_of(drops), self.corner.size)
        return self.corner + self.extent * spots.reshape(-1, *self.corner.shape)
