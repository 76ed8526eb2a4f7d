"""Runs a codec in plain NumPy on one link, frame by frame or on a whole batch."""

from typing import Any

import numpy as np

from apnet.core.arrays import Bools, Bytes, Floats
from apnet.core.packet import Packet, bits_each, pack_array, unpack_array
from apnet.errors import InputError
from apnet.lanes.layout import LANES, RealLanes
from apnet.lanes.records import move
from apnet.plugins.codec import Codec
from apnet.plugins.link import LinkEncoder, LinkEnd
from apnet.plugins.part import Part
from apnet.plugins.plain.tables import check_numbers, to_lanes, to_table


class _PlainEncoder(LinkEncoder):
    def __init__(self, part: Part[Codec], end: LinkEnd, received: RealLanes) -> None:
        super().__init__(end, received)
        self.part, self.encoder, self.decoder = part, part.create(), part.create()
        self.what = f"{part} decoded a table"
        rows, slots, ratios = received.shape
        self.shape = (rows * LANES, slots, ratios + 1)

    def tables(self, values: RealLanes) -> Floats:
        return to_table(values, self.shape[0])


class FrameEncoder(_PlainEncoder):
    """A payload starts with each message's length and type, which only part the batch again."""

    def __init__(self, part: Part[Codec], end: LinkEnd, received: RealLanes) -> None:
        super().__init__(part, end, received)
        order = np.argsort(end.layout.frame, kind="stable")
        starts = np.searchsorted(end.layout.frame[order], np.arange(end.layout.frames))
        self.records = np.split(order, starts)[1:]  # of each frame; spare lanes sort first

    def send(self, values: RealLanes) -> Packet | None:
        tables = self.tables(values)
        messages = [self.encoder.encode(tables[own]) if len(own) else b"" for own in self.records]
        pieces, sizes, are_bits = zip(*map(self._as_bytes, messages), strict=True)
        if not any(sizes):
            return None
        header = np.array([sizes, are_bits], np.int64)
        payload = np.concatenate([header.ravel().view(np.uint8), *pieces])
        return Packet(payload, header[0], header[0] > 0)

    def receive(self, packet: Packet) -> None:
        cut = 16 * len(self.records)
        sizes, are_bits = np.frombuffer(packet.payload[:cut].tobytes(), np.int64).reshape(2, -1)
        pieces = np.split(packet.payload[cut:], np.cumsum(-(-sizes // 8))[:-1])
        arrived = np.flatnonzero(sizes if packet.lost is None else sizes * ~packet.lost)
        decoded = []
        for f in arrived:
            bits = np.unpackbits(pieces[f], count=sizes[f]).view(bool) if are_bits[f] else None
            shape = (len(self.records[f]), *self.shape[1:])
            table = self.decoder.decode(pieces[f].tobytes() if bits is None else bits, shape)
            check_numbers(table, "(users, T, S)", shape, float, self.what)
            decoded.append(np.array(table, float))
        if decoded:
            tables, places = (
                np.concatenate(decoded),
                np.concatenate([self.records[f] for f in arrived]),
            )
            lanes = to_lanes(tables, "", tables.shape, self.what)
            move(lanes, np.arange(len(places)), self.received, places)

    def _as_bytes(self, message: Any) -> tuple[Bytes, int, bool]:
        if isinstance(message, bytes | bytearray):
            return np.frombuffer(message, np.uint8), 8 * len(message), False
        if isinstance(message, np.ndarray) and message.dtype == bool and message.ndim == 1:
            return np.packbits(message), len(message), True
        raise InputError(
            f"{self.part} must encode to bytes or to a one-dimensional array of booleans. Use"
            " array.tobytes(), or bits.astype(bool).ravel(); or set `batched = True`."
        )


class BatchEncoder(_PlainEncoder):
    """A payload starts with which records it has. What was not sent, or was lost, reads as zero."""

    def send(self, values: RealLanes) -> Packet | None:
        layout, encoded = self.end.layout, self.encoder.encode(self.tables(values))
        data, lengths = encoded if isinstance(encoded, tuple) else (encoded, None)
        self._check(data, lengths)
        width, is_sent = data[0].size, layout.frame >= 0
        bits = layout.per_frame * width * bits_each(data)
        if lengths is not None:
            is_sent &= lengths > 0
            if (short := np.flatnonzero(is_sent & (lengths < width))).size:
                data = data.copy()
                data[short] *= np.arange(width) < lengths[short, None]
            # In a message, each record says whether it is there, and if so how long it is.
            sizes = is_sent * (
                lengths.astype(np.int64) * bits_each(data) + (width - 1).bit_length()
            )
            bits = layout.sum_by_frame(sizes)
            bits += (bits > 0) * layout.per_frame
        # It goes even with no bits, or a decoder's calls would depend on the batch's other frames.
        sent = None if lengths is None else bits > 0
        return Packet(np.concatenate([is_sent.view(np.uint8), pack_array(data)]), bits, sent)

    def receive(self, packet: Packet) -> None:
        arrived: Bools = packet.payload[: self.shape[0]].view(bool)
        if packet.lost is not None:
            arrived = arrived & ~self.end.layout.in_frames(packet.lost)
        data = unpack_array(packet.payload[self.shape[0] :])
        data[np.flatnonzero(~arrived)] = 0
        tables = self.decoder.decode(data, self.shape)
        to_lanes(tables, "(N, T, S)", self.shape, self.what, into=self.received, only=arrived)

    def _check(self, data: Any, lengths: Any) -> None:
        rows = self.shape[:1]
        is_array = isinstance(data, np.ndarray) and data.dtype.kind in "biufc"
        if not is_array or data.shape[:1] != rows:
            raise InputError(
                f"{self.part} is batched, so it must encode to an array of numbers or booleans"
                f" with a row for each of the {rows[0]} tables."
            )
        if lengths is None:
            return
        is_array = isinstance(lengths, np.ndarray) and lengths.dtype.kind in "iu"
        fits = is_array and lengths.shape == rows and data.ndim == 2
        if not fits or lengths.min() < 0 or lengths.max() > data.shape[1]:
            raise InputError(
                f"{self.part} gave lengths, so its data must be (N, n), and the lengths (N,) whole"
                " numbers from 0 to n."
            )
