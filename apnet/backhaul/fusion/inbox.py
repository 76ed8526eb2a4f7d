"""Sums of an AP's own evidence and its neighbours' messages, read where they arrived."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Bools, Floats, Ints
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import anywhere, load, maximum
from apnet.lanes.layout import RealLanes
from apnet.lanes.streaming import flat
from apnet.plugins.link import NARROW_RANGE

# A weight is a number, or a row of (B,) lanes if it differs between frames.
Weights = NDArray[Any]


# Up to this many messages go to the kernels as a tuple, for whose length they unroll their loops.
FEW = 6


class Inbox:
    def __init__(self, received: Sequence[RealLanes]) -> None:
        """Each is (rows, T, reals)."""
        self.count, self.dtype = len(received), received[0].dtype
        self.messages: Any = tuple(received) if self.count <= FEW else np.stack(received)

    def total(self, own: RealLanes, scale: Weights) -> RealLanes:
        """(112), times a scale."""
        belief = layout.empty(own.shape)
        _total(own, self.messages, scale, belief)
        return belief

    def extrinsic(self, own: RealLanes) -> RealLanes:
        """(111): for each neighbour, all that we know but for its own message."""
        return self._messages(_extrinsic, own)

    def relayed(self, own: RealLanes, relays: tuple[Floats, Ints], gains: Weights) -> RealLanes:
        """For neighbour n, `gains[n]` times our evidence and the messages relayed to it."""
        return self._messages(_relayed, own, *relays, gains)

    def _messages(self, fill: Callable[..., bool], own: RealLanes, *arguments: Any) -> RealLanes:
        """As narrow as those received, unless too large: then the codec saturates doubles."""
        for dtype in (self.dtype, layout.REAL):
            messages = layout.empty((self.count, *own.shape), dtype)
            if not fill(own, self.messages, *arguments, messages) or dtype is layout.REAL:
                break
        return messages


def list_relays(table: Bools) -> tuple[Floats, Ints]:
    """A (to, from) table as weights, for a few neighbours, and as lists that end with -1."""
    order = np.argsort(~table, axis=1, kind="stable")
    return table.astype(float), np.where(np.take_along_axis(table, order, 1), order, -1)


@step
def _known(mine: RealLanes, received: RealLanes, i: Any) -> Any:
    known = load(mine[i])
    for n in range(len(received)):
        known += flat(received[n])[i]
    return known


@kernel
def _total(own: RealLanes, received: RealLanes, scale: Weights, belief: RealLanes) -> None:
    mine, sums, size = flat(own), flat(belief), own.size // len(scale)
    for b in range(len(scale)):
        factor = load(scale[b])
        for i in range(b * size, (b + 1) * size):
            sums[np.uint64(i)] = _known(mine, received, np.uint64(i)) * factor


@kernel
def _extrinsic(own: RealLanes, received: RealLanes, messages: RealLanes) -> bool:
    mine, largest = flat(own), load(0.0)
    for i in range(own.size):
        known = _known(mine, received, i)
        for n in range(len(received)):
            flat(messages[n])[i] = value = known - flat(received[n])[i]
            largest = maximum(abs(value), largest)
    return anywhere(largest > NARROW_RANGE)


@kernel
def _relayed(
    own: RealLanes,
    received: RealLanes,
    weights: Floats,
    lists: Ints,
    gains: Weights,
    messages: RealLanes,
) -> bool:
    mine, largest, size = flat(own), load(0.0), own.size // gains.shape[1]
    for b in range(gains.shape[1]):
        for place in range(b * size, (b + 1) * size):
            i = np.uint64(place)
            for n in range(len(received)):
                known = load(mine[i])
                for j in range(len(received)):
                    if len(received) > FEW:
                        if lists[n, j] < 0:
                            break
                        known += flat(received[lists[n, j]])[i]
                    elif j != n:
                        known += flat(received[j])[i] * weights[n, j]
                flat(messages[n])[i] = value = known * gains[n, b]
                largest = maximum(abs(value), largest)
    return anywhere(largest > NARROW_RANGE)
