"""Whole numbers of a few bits each, packed without gaps."""

import numpy as np

from apnet.core.arrays import Bytes, Ints
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import floor, load
from apnet.lanes.layout import RealLanes


def bits_for(choices: int) -> int:
    return (choices - 1).bit_length()


def packed_size(rows: int, count: int, width: int) -> int:
    """In bytes: each lane's string of `count` numbers ends on a whole byte."""
    return rows * -(-count * width // 8) * layout.LANES


def pack_levels(levels: RealLanes, width: int) -> Bytes:
    """Write each lane of each row of `levels`, which lie in [0, 2^width), as a string of bits."""
    levels = levels.reshape(len(levels), -1)
    payload = np.empty(packed_size(len(levels), levels.shape[1], width), np.uint8)
    _pack(levels, width, payload.view(layout.BYTE).reshape(len(levels), -1))
    return payload


def unpack_levels(payload: Bytes, shape: tuple[int, ...], width: int) -> RealLanes:
    levels = layout.empty(shape)
    _unpack(payload.view(layout.BYTE).reshape(shape[0], -1), width, levels.reshape(shape[0], -1))
    return levels


def pack_table(table: Ints, width: int) -> Bytes:
    """The same for a plain (strings, count) array."""
    return pack_levels(layout.pack(table), width)


def unpack_table(payload: Bytes, shape: tuple[int, ...], width: int) -> Ints:
    levels = unpack_levels(payload, (layout.blocks(shape[0]), shape[1]), width)
    return layout.unpack(levels, shape[0]).astype(np.int64)


# Doubles hold whole numbers exactly, so products with powers of two serve as shifts.


@kernel
def _pack(levels: RealLanes, width: int, packed: RealLanes) -> None:
    for row in range(len(levels)):
        pending, held, written = load(0.0), 0, 0
        for i in range(levels.shape[1]):
            pending += levels[row, i] * (1 << held)
            held += width
            while held >= 8:
                rest = floor(pending * (1 / 256))
                packed[row, written] = pending - rest * 256
                pending, held, written = rest, held - 8, written + 1
        if held:
            packed[row, written] = pending


@kernel
def _unpack(packed: RealLanes, width: int, levels: RealLanes) -> None:
    span = 1 << width
    for row in range(len(levels)):
        pending, held, read = load(0.0), 0, 0
        for i in range(levels.shape[1]):
            while held < width:
                pending += packed[row, read] * (1 << held)
                held, read = held + 8, read + 1
            rest = floor(pending * (1 / span))
            levels[row, i] = pending - rest * span
            pending, held = rest, held - width
