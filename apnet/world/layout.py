"""Where the APs and the users stand."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from apnet.algebra.draws import Frames, Purpose, shared, uniform
from apnet.core.arrays import Floats, Ints
from apnet.errors import InputError

if TYPE_CHECKING:  # Workers import this module, and do without the settings' libraries.
    from apnet.settings.model import ModelSettings

SPACING_M = 400 / 3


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


def build_site(s: ModelSettings, aps: Floats | None, users: Floats | None) -> Site:
    """`aps` and `users` are positions from files, (N, 2) or (N, 3)."""
    if aps is None:
        aps, corner, extent = _lay_out(s)
        if users is not None and s.gains is None and s.channels is None:
            _refuse_far_away(users[:, :2], corner, extent)
    else:
        corner, extent = _area_around(aps[:, :2], s)
    period = float(extent[0]) if s.wrap_around else 0.0
    if users is None:
        users = np.tile(corner, (s.users, 1))
    else:
        extent = np.zeros(2)
    return Site(
        _raised(aps, s.ap_height_m), _raised(users, s.user_height_m), np.append(extent, 0), period
    )


def default_layout(aps: int) -> Floats:
    """(L, 2) in metres: a grid, numbered row by row."""
    row, column = np.divmod(np.arange(aps), _columns(aps))
    return np.asarray(np.column_stack([column, row]) * SPACING_M)


def _columns(aps: int) -> int:
    """Of the grid nearest to a square; its last row may be short."""
    return math.isqrt(aps - 1) + 1


def _lay_out(s: ModelSettings) -> tuple[Floats, Floats, Floats]:
    """The APs of a built-in layout, and the corner and extent of their area."""
    number, columns = np.arange(s.aps), _columns(s.aps)
    if s.layout == "random":
        once = Frames.first_of(np.zeros(1, np.int64))
        in_unit_square = uniform(s.seed, Purpose.AP_POSITIONS, number, once, 2)[:, 0]
    elif s.layout == "stripe":  # evenly spaced around the edge, anticlockwise from the origin
        if s.wrap_around:
            raise InputError(
                "A stripe runs around the area's edge, which wrap_around removes. "
                "Choose another layout, or leave wrap_around off."
            )
        way, corners = 4 * number / s.aps, [(0, 1, 1, 0, 0), (0, 0, 1, 1, 0)]
        in_unit_square = np.column_stack([np.interp(way, range(5), axis) for axis in corners])
    elif s.area_m or s.wrap_around:
        row, column = np.divmod(number, columns)
        in_unit_square = np.column_stack([_spaced(i, s.wrap_around) for i in (column, row)])
    else:
        aps = default_layout(s.aps)
        return aps, *_area_around(aps, s)
    # By default, the square holds a grid at the usual spacing.
    side = float(s.area_m or SPACING_M * (columns if s.wrap_around else max(columns - 1, 1)))
    return side * in_unit_square, np.zeros(2), np.full(2, side)


def _spaced(index: Ints, wrap_around: bool) -> Floats:
    """Grid lines from 0 to 1; under wrap-around, as far apart across the seam as elsewhere."""
    count = index.max() + 1
    return (index + 0.5) / count if wrap_around or count == 1 else np.linspace(0, 1, count)[index]


def _area_around(aps: Floats, s: ModelSettings) -> tuple[Floats, Floats]:
    """The corner and extent of a rectangle centred on the APs."""
    span = np.ptp(aps, axis=0)
    if s.wrap_around and (s.area_m is None or s.area_m < span.max()):
        raise InputError(
            f"wrap_around needs the side of a square that holds the APs of {s.ap_positions}. "
            f"Set area_m to more than {span.max():.0f}."
        )
    # A single AP, or a line of them, spans no area.
    extent = np.where(span < 1, SPACING_M, span) if s.area_m is None else np.full(2, s.area_m)
    return aps.min(axis=0) - (extent - span) / 2, extent


def _refuse_far_away(users: Floats, corner: Floats, extent: Floats) -> None:
    """Users in some other frame of reference would give a run at no signal at all."""
    centre = users.mean(axis=0)
    if (abs(centre - corner - extent / 2) > extent).any():
        raise InputError(
            f"The users are around ({centre[0]:.0f}, {centre[1]:.0f}) m, far from the built-in "
            f"layout, which reaches from (0, 0) to about ({extent[0]:.0f}, {extent[1]:.0f}). "
            "Give ap_positions too, or set area_m."
        )


def _raised(positions: Floats, height: float) -> Floats:
    """(N, 3), at `height` unless they have their own."""
    heights = np.full((len(positions), 3 - positions.shape[1]), height)
    return np.ascontiguousarray(np.hstack([positions, heights]), float)
