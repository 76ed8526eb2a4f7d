"""What crosses one directed link in one round: a message for each frame of the batch."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Bools, Bytes, Ints

_WORD = 8  # bytes


class Packet(NamedTuple):
    payload: Bytes
    # The size of each frame's message, 0 if it has none. Only the traffic meter reads it.
    bits: int | Ints = 0
    sent: Bools | None = None  # (F,): the frames that have a message, unless both ends know
    lost: Bools | None = None  # (F,): the messages that the link lost, which must not be used
    weights: NDArray[np.float16] | None = None  # (F,): a number that goes with each message


type Packets = dict[int, Packet]  # by the AP at the other end


def bits_each(array: NDArray[Any]) -> int:
    """The bits that one entry takes on a link: 1 for a boolean, else those of its type."""
    return 1 if array.dtype == bool else 8 * array.itemsize


def pack_array(array: NDArray[Any]) -> Bytes:
    """Its bytes, after its type and shape. Those two are part of the protocol, and no traffic."""
    kind = np.frombuffer(array.dtype.str.encode().ljust(_WORD), np.uint8)
    shape = np.array([array.ndim, *array.shape], np.int64).view(np.uint8)
    body = np.packbits(array) if array.dtype == bool else array.ravel().view(np.uint8)
    return np.concatenate([kind, shape, body])


def unpack_array(payload: Bytes) -> NDArray[Any]:
    """The inverse of `pack_array`, as an array of the caller's own."""
    start = _WORD * (2 + int(payload[_WORD]))
    kind, shape = (
        payload[:_WORD].tobytes().decode().strip(),
        payload[2 * _WORD : start].view(np.int64),
    )
    if np.dtype(kind) == np.bool_:
        return np.unpackbits(payload[start:], count=math.prod(shape)).view(bool).reshape(shape)
    return payload[start:].copy().view(kind).reshape(shape)
