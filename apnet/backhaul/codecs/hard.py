"""Decisions only."""

from dataclasses import dataclass

import numpy as np

from apnet.algebra.categorical import decide
from apnet.backhaul.bitstream import bits_for, pack_levels, unpack_levels
from apnet.backhaul.codecs.fixed import FixedCodec
from apnet.core.arrays import Bytes
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import where
from apnet.lanes.layout import RealLanes


@dataclass(frozen=True)
class Hard(FixedCodec):
    """A symbol is the index of its most likely point, received as a lead of `vote` nats."""

    vote: float

    def sends_totals(self, reliable: bool) -> bool:
        return False

    def write(self, values: RealLanes) -> tuple[Bytes, int]:
        width = bits_for(values.shape[2] + 1)
        return pack_levels(decide(values), width), values.shape[1] * width

    def read(self, payload: Bytes, values: RealLanes) -> RealLanes:
        best = unpack_levels(payload, values.shape[:2], bits_for(values.shape[2] + 1))
        _cast_votes(best, self.vote, values)
        return values


@kernel
def _cast_votes(best: RealLanes, vote: float, values: RealLanes) -> None:
    for row, t in np.ndindex(best.shape):
        others = where(best[row, t] == 0, -vote, 0.0)
        for s in range(values.shape[2]):
            values[row, t, s] = where(best[row, t] == s + 1, vote, others)
