"""Records, the unit that codecs work on: the evidence on one user's T symbols in one frame.

They lie in lanes arrays of shape (rows, T, reals), record i in lane i % 8 of row i // 8. A
node's (B, K, T, reals) evidence is such an array as it stands; links that carry only some of
its records have them moved together.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Floats, Ints
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.layout import LANES, RealLanes


def record_of(frame: Ints, user: Ints, users: int) -> Ints:
    """Where a frame's user lies in a node's evidence."""
    return (frame // LANES * users + user) * LANES + frame % LANES


def take(values: RealLanes, records: Ints) -> RealLanes:
    """The given records of `values`, side by side."""
    taken = layout.empty((layout.blocks(len(records)), *values.shape[1:]), values.dtype)
    plain = _plain(taken)
    plain[-1] = 0
    _move(_plain(values), records, plain, _first(len(records)), False)
    return taken


def put(taken: RealLanes, values: RealLanes, records: Ints, add: bool) -> None:
    """Copy, or add, the records of `taken` back to the given places in `values`."""
    _move(_plain(taken), _first(len(records)), _plain(values), records, add)


def move(source: RealLanes, origins: Ints, target: RealLanes, places: Ints) -> None:
    """Copy the records `origins` of `source` to the records `places` of `target`."""
    _move(_plain(source), origins, _plain(target), places, False)


@lru_cache(maxsize=1024)
def _first(count: int) -> Ints:
    return np.arange(count)


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    return np.ndarray(
        (len(values), values.size // len(values) * LANES), values.dtype[0].base, values
    )


@kernel
def _move(source: Floats, origins: Ints, target: Floats, places: Ints, add: bool) -> None:
    i, length = 0, source.shape[1]
    while i < len(origins):
        old, new = source[origins[i] // LANES], target[places[i] // LANES]
        if _fills_row(origins, i) and _fills_row(places, i):
            for j in range(length):
                new[j] = new[j] + old[j] if add else old[j]
            i += LANES
            continue
        # Unsigned, so that no index is tested for counting from the end.
        lane, to_lane = np.uint64(origins[i] % LANES), np.uint64(places[i] % LANES)
        for j in range(np.uint64(0), np.uint64(length), np.uint64(LANES)):
            new[j + to_lane] = new[j + to_lane] + old[j + lane] if add else old[j + lane]
        i += 1


@step
def _fills_row(records: Ints, start: int) -> bool:
    if records[start] % LANES or start + LANES > len(records):
        return False
    misplaced = 0
    for lane in range(LANES):
        misplaced += records[start + lane] != records[start] + lane
    return not misplaced
