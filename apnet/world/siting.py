"""From settings and position files to a site."""

import numpy as np

from apnet.core.arrays import Floats
from apnet.errors import InputError
from apnet.settings.model import ModelSettings
from apnet.world import layout
from apnet.world.layout import Site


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


def _lay_out(s: ModelSettings) -> tuple[Floats, Floats, Floats]:
    """The APs, and the corner and extent of their area."""
    side = float(s.area_m or layout.default_side(s.aps, s.wrap_around))
    if s.layout == "random":
        aps = layout.random_layout(s.aps, side, s.seed)
    elif s.layout == "stripe":
        if s.wrap_around:
            raise InputError(
                "A stripe runs around the area's edge, which wrap_around removes. "
                "Choose another layout, or leave wrap_around off."
            )
        aps = layout.stripe_layout(s.aps, side)
    elif s.area_m or s.wrap_around:
        aps = layout.grid_layout(s.aps, side, s.wrap_around)
    else:
        aps = layout.default_layout(s.aps)
        return aps, *_area_around(aps, s)
    return aps, np.zeros(2), np.full(2, side)


def _area_around(aps: Floats, s: ModelSettings) -> tuple[Floats, Floats]:
    """The corner and extent of a rectangle centred on the APs."""
    span = np.ptp(aps, axis=0)
    if s.wrap_around and (s.area_m is None or s.area_m < span.max()):
        raise InputError(
            f"wrap_around needs the side of a square that holds the APs of {s.ap_positions}. "
            f"Set area_m to more than {span.max():.0f}."
        )
    # A single AP, or a line of them, spans no area.
    extent = (
        np.where(span < 1, layout.SPACING_M, span) if s.area_m is None else np.full(2, s.area_m)
    )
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
