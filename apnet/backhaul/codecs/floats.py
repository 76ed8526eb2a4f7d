"""Reals on the wire as floats of 16, 32 or 64 bits."""

from collections.abc import Callable

import numpy as np

from apnet.core.arrays import Bytes
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import load
from apnet.lanes.layout import RealLanes

FLOATS = {16: layout.HALF, 32: layout.SINGLE, 64: layout.REAL}
# Sums around a cycle grow without bound, so they saturate: here, well inside each float's range.
LARGEST = {16: 6e4, 32: 1e30, 64: 1e30}


def storage(bits: int) -> np.dtype[np.void]:
    """Moving messages through memory takes longer than adding them, so singles stay singles."""
    return layout.SINGLE if bits == 32 else layout.REAL


def write_floats(
    values: RealLanes, bits: int, saturate: Callable[[RealLanes, float, RealLanes], None]
) -> tuple[Bytes, int]:
    """The payload, and the bits of each record. Singles are sent as they are, with no copy."""
    floats = values
    if values.dtype is not layout.SINGLE:
        floats = np.empty(values.shape, FLOATS[bits])
        saturate(layout.rows(values), LARGEST[bits], layout.rows(floats))
    payload = as_bytes(floats)
    return payload, len(payload) // len(values)  # A row's bytes are its eight records' bits.


def as_bytes(floats: RealLanes) -> Bytes:
    return np.ndarray(floats.nbytes, np.uint8, floats)


def read_floats(payload: Bytes, bits: int, values: RealLanes) -> RealLanes:
    floats = np.ndarray(values.shape, FLOATS[bits], payload)
    if values.dtype is layout.SINGLE:
        return floats
    _widen(floats.reshape(-1), values.reshape(-1))
    return values


@kernel
def _widen(floats: RealLanes, values: RealLanes) -> None:
    for i in range(len(values)):
        values[i] = load(floats[i])
