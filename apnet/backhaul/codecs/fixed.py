"""Codecs whose messages are complete and of a fixed size, so that a lost one harms no other."""

from dataclasses import dataclass

import numpy as np

from apnet.core.arrays import Bytes
from apnet.core.packet import Packet
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import load, maximum
from apnet.lanes.layout import RealLanes
from apnet.lanes.records import move, take
from apnet.plugins.codec import Codec
from apnet.plugins.link import LinkEncoder, LinkEnd

# Where links lose messages, the last before a silence may be among them: so it is repeated.
_REFRESH_EVERY = 4


@dataclass(frozen=True)
class FixedCodec(Codec):
    tolerance: float

    in_lanes = True

    def write(self, values: RealLanes) -> tuple[Bytes, int]:
        """The payload for (rows, T, reals) values, and the bits of each record in it."""
        raise NotImplementedError

    def read(self, payload: Bytes, values: RealLanes) -> RealLanes:
        """Fill in `values` and return them, or return the payload itself if it is like them."""
        raise NotImplementedError

    def sends_totals(self, reliable: bool) -> bool:
        return reliable

    def keeps_last_sent(self) -> bool:
        return bool(self.tolerance)

    def open_link(self, end: LinkEnd, received: RealLanes) -> LinkEncoder:
        return (_SettlingEncoder if self.tolerance else _FixedEncoder)(self, end, received)


class _FixedEncoder(LinkEncoder):
    def __init__(self, codec: FixedCodec, end: LinkEnd, received: RealLanes) -> None:
        super().__init__(end, received)
        self.codec = codec

    def send(self, values: RealLanes) -> Packet | None:
        payload, bits = self.codec.write(values)
        return Packet(payload, bits * self.end.layout.per_frame)

    def receive(self, packet: Packet) -> None:
        message_layout = self.end.layout
        if packet.sent is None and packet.lost is None:
            self.received = self.codec.read(packet.payload, self.received)
            return
        sent = np.arange(len(message_layout.frame))
        if packet.sent is not None:
            sent = np.flatnonzero(message_layout.in_frames(packet.sent))
        values = layout.empty(
            (layout.blocks(len(sent)), *self.received.shape[1:]), self.received.dtype
        )
        values = self.codec.read(packet.payload, values)
        arrived = np.arange(len(sent))
        if packet.lost is not None:
            arrived = arrived[~packet.lost[message_layout.frame[sent]]]
        move(values, arrived, self.received, sent[arrived])


class _SettlingEncoder(_FixedEncoder):
    """Silent about a frame while no value has moved by more than the tolerance."""

    def __init__(self, codec: FixedCodec, end: LinkEnd, received: RealLanes) -> None:
        super().__init__(codec, end, received)
        self.last_sent = layout.zeros(received.shape)
        self.silences = np.zeros(end.layout.frames, np.int64)

    def send(self, values: RealLanes) -> Packet | None:
        message_layout = self.end.layout
        change = layout.empty((message_layout.rows,))
        _relative_change(values, self.last_sent, change)
        moved = message_layout.frame[layout.parts(change).ravel() > self.codec.tolerance]
        sent = np.bincount(moved + 1, minlength=message_layout.frames + 1)[1:] > 0
        if not self.end.reliable:
            sent |= self.silences >= _REFRESH_EVERY - 1
        self.silences = np.where(sent, 0, self.silences + 1)
        records = np.flatnonzero(message_layout.in_frames(sent))
        if not len(records):
            return None
        move(values, records, self.last_sent, records)
        payload, bits = self.codec.write(take(values, records))
        return Packet(payload, sent * bits * message_layout.per_frame, sent)


@kernel
def _relative_change(values: RealLanes, last_sent: RealLanes, change: RealLanes) -> None:
    """Of each record: the largest over its symbols, against one more than a symbol's size."""
    for row in range(len(values)):
        largest = load(0.0)
        for t in range(values.shape[1]):
            moved, size = load(0.0), load(0.0)
            for i in range(values.shape[2]):
                moved = maximum(abs(values[row, t, i] - last_sent[row, t, i]), moved)
                size = maximum(abs(last_sent[row, t, i]), size)
            largest = maximum(moved / (1 + size), largest)
        change[row] = largest
