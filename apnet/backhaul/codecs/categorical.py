"""The paper's messages: a distribution over the S points for each symbol."""

from dataclasses import dataclass

import numpy as np

from apnet.algebra.categorical import likeliest, peak
from apnet.backhaul.bitstream import bits_for, pack_levels, packed_size, unpack_levels
from apnet.backhaul.codecs.fixed import FixedCodec
from apnet.backhaul.codecs.floats import LARGEST, as_bytes, read_floats, storage, write_floats
from apnet.core.arrays import Bytes
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import load, maximum, minimum, rint, where
from apnet.lanes.layout import RealLanes


@dataclass(frozen=True)
class Categorical(FixedCodec):
    """At 32 or 64 bits, the S - 1 log-ratios against the first point.

    Ratios against a fixed point lose the decision once they clip. So with fewer bits a symbol is
    the index of its most likely point, and how far each other point falls short of that one.
    """

    bits: int
    clip: float

    takes_bits = (range(1, 9), 16, 32, 64)

    def received_dtype(self) -> np.dtype[np.void]:
        return storage(self.bits)

    def sends_totals(self, reliable: bool) -> bool:
        return reliable and self.bits > 8

    def write(self, values: RealLanes) -> tuple[Bytes, int]:
        if self.bits >= 32:
            return write_floats(values, self.bits, _saturate)
        rows, slots, ratios = values.shape
        best, index_bits = layout.empty((rows, slots)), bits_for(ratios + 1)
        gaps = layout.empty(values.shape, layout.HALF if self.bits == 16 else layout.REAL)
        scale = (LARGEST[16], 0.0) if self.bits == 16 else (self.clip, 1 / self._step)
        _gaps(layout.rows(values), *scale, best.reshape(-1), layout.rows(gaps))
        payload = as_bytes(gaps) if self.bits == 16 else pack_levels(gaps, self.bits)
        payload = np.concatenate([pack_levels(best, index_bits), payload])
        return payload, slots * (index_bits + ratios * self.bits)

    def read(self, payload: Bytes, values: RealLanes) -> RealLanes:
        if self.bits >= 32:
            return read_floats(payload, self.bits, values)
        rows, slots, ratios = values.shape
        index_bits = bits_for(ratios + 1)
        cut = packed_size(rows, slots, index_bits)
        best = unpack_levels(payload[:cut], (rows, slots), index_bits)
        if self.bits == 16:
            gaps, step = np.ndarray(values.shape, layout.HALF, payload[cut:]), 1.0
        else:
            gaps, step = unpack_levels(payload[cut:], values.shape, self.bits), self._step
        _ratios(best.reshape(-1), layout.rows(gaps), step, layout.rows(values))
        return values

    @property
    def _step(self) -> float:
        return self.clip / ((1 << self.bits) - 1)


@kernel
def _saturate(values: RealLanes, depth: float, saturated: RealLanes) -> None:
    """No point falls more than `depth` below the most likely one."""
    for i in range(len(values)):
        top = peak(values[i].row)
        # The excess comes off in two steps, as `top - depth` may round to `top`.
        excess, rest = where(top > depth, top, 0.0), where(top > depth, depth, 0.0)
        lowest = minimum(top, depth) - depth
        for s in range(len(values[i].row)):
            saturated[i].row[s] = maximum(values[i].row[s] - excess + rest, lowest)


@kernel
def _gaps(
    values: RealLanes, clip: float, levels_per_nat: float, best: RealLanes, gaps: RealLanes
) -> None:
    """The most likely point has no gap, so the first point's gap takes its place."""
    for i in range(len(values)):
        point, top = likeliest(values[i].row)
        best[i] = point
        for s in range(len(values[i].row)):
            gap = minimum(where(point == s + 1, top, top - values[i].row[s]), clip)
            gaps[i].row[s] = rint(gap * levels_per_nat) if levels_per_nat else gap


@kernel
def _ratios(best: RealLanes, gaps: RealLanes, step: float, values: RealLanes) -> None:
    for i in range(len(values)):
        point, own, top = load(best[i]), gaps[i].row, load(0.0)
        for s in range(len(own)):
            top = where(point == s + 1, own[s], top)
        for s in range(len(own)):
            values[i].row[s] = where(point == s + 1, top, top - own[s]) * step
