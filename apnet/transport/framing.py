"""A round's packets from one rank to another, as strings of bytes.

The first string starts with the stage of the batch and the number of packets. Each packet then
has its two APs and the lengths of its four parts. Small parts follow, each padded to eight bytes;
a large one is a string of its own, which saves copying it.
"""

from typing import Any

import numpy as np

from apnet.core.arrays import Bytes
from apnet.core.packet import Packet
from apnet.lanes import layout
from apnet.transport.base import LinkPacket

_PADDING = np.zeros(8, np.uint8)
_ABSENT = -1
_LARGE = 1 << 16


def frame(packets: list[LinkPacket], stage: int) -> list[Bytes]:
    header, small, large = [stage, len(packets)], [], []
    for source, target, packet in packets:
        header += [source, target]
        for part in (packet.payload, packet.sent, packet.lost, packet.weights):
            header.append(_ABSENT if part is None else part.nbytes)
            if part is not None and part.nbytes >= _LARGE:
                large.append(part.view(np.uint8))
            elif part is not None:
                small += [part.view(np.uint8), _PADDING[: -part.nbytes % 8]]
    return [np.concatenate([np.array(header, np.int64).view(np.uint8), *small]), *large]


def unframe(data: Bytes) -> tuple[list[LinkPacket], int, list[Bytes]]:
    """From the first string: the packets, their stage, and buffers for the rest."""
    stage, count = data[:16].view(np.int64).tolist()
    start, packets = 16 + 48 * count, []
    large: list[Bytes] = []
    for source, target, *sizes in data[16:start].view(np.int64).reshape(count, 6).tolist():
        parts: list[Any] = []
        for size, dtype in zip(sizes, (np.uint8, bool, bool, np.float16), strict=True):
            if size >= _LARGE:
                large.append(layout.empty((size,), np.dtype(np.uint8)))
                parts.append(large[-1].view(dtype))
            else:
                parts.append(None if size == _ABSENT else data[start : start + size].view(dtype))
                start += (size + 7) // 8 * 8
        packets.append((source, target, Packet(parts[0], 0, *parts[1:])))
    return packets, stage, large
