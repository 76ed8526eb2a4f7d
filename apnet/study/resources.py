"""How many frames move together, and whether they fit into the host's memory."""

import math
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.core.arrays import Ints
from apnet.core.host import usable_memory
from apnet.engine.placement import count_copies
from apnet.errors import InputError
from apnet.lanes.layout import LANES
from apnet.plugins.footprint import COMPLEX, REAL
from apnet.settings.model import ModelSettings
from apnet.study.peak import dimensions, host_bytes, users_tracked
from apnet.study.point import Point
from apnet.transport.base import Transport

MAX_APS = 10_000
MAX_DROPS = 10**7
_BATCH_BYTES = 1.2e9  # A batch grows until one process would take this much.
_SHARE_OF_MEMORY = 2 / 3  # It leaves room for the estimate's error.
# Symbols that an AP works on between two rounds: enough to dwarf the cost of calling the kernels.
_SYMBOLS_IN_BATCH = 40_000
_MOST_FRAMES = 4096
_SMALLER = "Use fewer APs, users, antennas, pilots, symbols or ranks a host, or --clusters."


def check_request(settings: ModelSettings) -> None:
    """Refuse what is too large before anything is built for it."""
    if settings.aps > MAX_APS:
        raise InputError(f"{settings.aps:,} APs are more than the limit of {MAX_APS:,}.")
    if settings.drops > MAX_DROPS:
        raise InputError(f"{settings.drops:,} drops are more than the limit of {MAX_DROPS:,}.")
    frames = min(LANES, settings.drops * settings.frames)
    pairs = frames * settings.aps * settings.users
    # For each AP, user and frame, the coordinator needs at least a report and its stacked copy.
    _check_memory(pairs * REAL * (1 + settings.antennas + 4), "more than", _SMALLER)


def check_size(point: Point, transport: Transport) -> None:
    """Refuse a point that would not fit into this host's memory."""
    world = point.world
    point.setup.receiver.traits.check_dimensions(dimensions(world, LANES))
    if point.setup.fusion.cls.takes_clusters:  # Its estimate draws a frame, to grow the trees.
        sent = max(COMPLEX * world.pilots, (2 * REAL + COMPLEX) * world.symbols)
        _check_memory(world.users * (REAL * world.aps + sent), "more than", _SMALLER)
    _check_memory(host_bytes(point, transport, LANES), "about", _SMALLER)
    advice = "Leave out min_errors, whose batches cannot shrink to suit the host."
    _check_memory(peak_bytes(point, transport), "about", advice)


def _check_memory(needed: float, roughly: str, advice: str) -> None:
    if needed > (memory := usable_memory()):
        raise InputError(
            f"This needs {roughly} {needed / 1e9:,.1f} GB of memory, and there is "
            f"{memory / 1e9:.1f} GB. {advice}"
        )


def peak_bytes(point: Point, transport: Transport) -> float:
    """The estimated peak of all ranks on this host, as the point will be batched."""
    return host_bytes(point, transport, batch_size(point, transport))


def batch_size(point: Point, transport: Transport) -> int:
    frames = _SYMBOLS_IN_BATCH / (users_tracked(point, point.world.drops) * point.world.symbols)
    frames *= point.setup.fusion.cls.batch_factor
    limits = [(Transport(), _BATCH_BYTES)]
    # Where a point may stop early, it must do so after the same frames on any ranks and host.
    if point.settings["min_errors"] is None:
        share = point.world.drop_lengths.sum() / count_copies(point.world.aps, transport.size)
        frames *= 4 if transport.crowded else 1
        # The first batch also pays for new memory, so a short run does better with smaller ones.
        frames = min(frames, math.sqrt(frames * share / 8), share + LANES / 2)
        limits.append((transport, _SHARE_OF_MEMORY * usable_memory()))

    def too_large(size: int) -> bool:
        return any(host_bytes(point, ranks, size) > limit for ranks, limit in limits)

    size = max(1, round(min(frames, _MOST_FRAMES) / LANES)) * LANES
    if too_large(size):
        size = max(1, bisect_right(range(LANES, size, LANES), False, key=too_large)) * LANES
    return size


def batches(done: NDArray[np.int32], lengths: Ints, size: int) -> Iterator[Frames]:
    """The frames still to do, drop by drop, given how many each drop has had, and has in all."""
    ends = np.cumsum(lengths - done, dtype=np.int64)
    for first in range(0, ends[-1], size):
        places = np.arange(first, min(first + size, ends[-1]))
        drop = np.searchsorted(ends, places, side="right")
        yield Frames(drop, lengths[drop] - (ends[drop] - places))
