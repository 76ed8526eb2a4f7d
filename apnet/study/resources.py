"""How much memory a point takes, and so how many frames move together."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray

from apnet.algebra.layout import LANES
from apnet.arrays import Ints
from apnet.backhaul.fusion.routed import Routed
from apnet.draws import Frames
from apnet.errors import InputError
from apnet.point import Point
from apnet.settings.model import ModelSettings
from apnet.transport.base import Transport

MAX_APS = 10_000
MAX_DROPS = 10**7
_PROCESS_BYTES = 200e6  # Python, NumPy and Numba
_BATCH_BYTES = 1e9
# Symbols that an AP works on between two rounds: enough to dwarf the cost of calling the kernels.
_SYMBOLS_IN_BATCH = 40_000
_MOST_FRAMES = 4096


def check_request(settings: ModelSettings) -> None:
    """Refuse what is too large before anything is built for it."""
    if settings.aps > MAX_APS:
        raise InputError(f"{settings.aps:,} APs are more than the limit of {MAX_APS:,}.")
    if settings.drops > MAX_DROPS:
        raise InputError(f"{settings.drops:,} drops are more than the limit of {MAX_DROPS:,}.")
    _check_memory(LANES * 32 * settings.aps * settings.users)  # Rank 0 scores every pair.


def check_size(point: Point, transport: Transport) -> None:
    """This host's share of the smallest batch must fit, in every copy of the network."""
    world = point.world
    point.setup.receiver.check_size(world.users, world.antennas if world.correlated else 1)
    share = _copies(point, transport) * transport.local / transport.size
    _check_memory(LANES * bytes_per_frame(point) * share + transport.local * _PROCESS_BYTES)


def _copies(point: Point, transport: Transport) -> int:
    return -(-transport.size // point.world.aps)


def _check_memory(needed: float) -> None:
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # A container may be allowed less.
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    if needed > memory:
        raise InputError(
            f"This needs about {needed / 1e9:,.1f} GB of memory, and there is {memory / 1e9:.1f} "
            "GB. Use fewer APs, users, antennas, symbols or ranks a host, or --clusters."
        )


def bytes_per_frame(point: Point) -> int:
    """An upper estimate, over all APs."""
    world, network = point.world, point.setup.networks[0]
    gaussian = 8 * world.antennas * (world.antennas + 2)
    ratios = 8 * max(3, len(world.constellation) - 1)
    links = len(network.links) / world.aps
    symbol = 2 * gaussian + ratios * (3 + 2 * links + network.lag * links)
    user = 100 + 64 * world.antennas + 3 * gaussian * world.correlated
    tracked = _users_tracked(point) * (world.symbols * symbol + 6 * gaussian)
    return int(world.aps * (tracked + world.users * user))


def _users_tracked(point: Point) -> int:
    world, fusion = point.world, point.setup.fusion
    if not isinstance(fusion, Routed) or not fusion.clusters:
        return world.users
    middle = int(point.setup.networks[0].centres[0])
    gain = world.deal(Frames.first_of(np.zeros(1, np.int64)), [middle])().observations[middle].gain
    heard = int((gain >= 10 ** (fusion.min_snr_db / 10)).sum())
    return min(world.users, 2 * heard + 1)


def batch_size(point: Point, transport: Transport) -> int:
    frames = _SYMBOLS_IN_BATCH / (_users_tracked(point) * point.world.symbols)
    if type(point.setup.fusion) is Routed:  # It makes many small messages.
        frames *= 4
    # Where a point may stop early, it must do so after the same frames on any number of ranks.
    if point.settings["min_errors"] is None:
        share = point.world.drop_lengths.sum() / _copies(point, transport)
        frames *= 4 if transport.crowded else 1
        # The first batch also pays for new memory, so a short run does better with smaller ones.
        frames = min(frames, math.sqrt(frames * share / 8), share + LANES / 2)
    frames = min(frames, _MOST_FRAMES, _BATCH_BYTES / bytes_per_frame(point))
    return max(1, round(frames / LANES)) * LANES


def batches(done: NDArray[np.int32], lengths: Ints, size: int) -> Iterator[Frames]:
    """The frames still to do, drop by drop, given how many each drop has had, and has in all."""
    ends = np.cumsum(lengths - done, dtype=np.int64)
    for first in range(0, ends[-1], size):
        places = np.arange(first, min(first + size, ends[-1]))
        drop = np.searchsorted(ends, places, side="right")
        yield Frames(drop, lengths[drop] - (ends[drop] - places))
