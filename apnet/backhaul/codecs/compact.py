"""Send only what would change the belief at the far end, and send it coarsely.

This file decides what is worth sending and how finely; `updates.py` turns that into bits.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from apnet.algebra.categorical import ratios_of_natural
from apnet.backhaul.codecs.axes import axes_of
from apnet.backhaul.codecs.updates import (
    EVIDENCE_GUESSES,
    TOTAL_GUESSES,
    Ladder,
    Outbox,
    read,
    write,
)
from apnet.constellation import Constellation
from apnet.core.arrays import Floats
from apnet.core.form import Form
from apnet.core.packet import Packet
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import anywhere, load, maximum, minimum, where
from apnet.lanes.layout import LANES, RealLanes
from apnet.lanes.scalars import Real
from apnet.plugins.codec import Codec
from apnet.plugins.link import LinkEncoder, LinkEnd, Role
from apnet.plugins.requests import LaneEvidence

# Gaps to the likeliest option, in nats.
_LARGEST_GAP = 1e12  # Evidence saturates here, as sums around a cycle must.
_RULED_OUT = 50.0  # Any uncertainty that is left would put a floor under the channel's error.
_MARGIN = 5.0  # Changes this far past a sure gap move no belief.


@dataclass(frozen=True)
class Compact(Codec):
    slack: float

    carries_tables = False
    in_lanes = True

    def sends_totals(self, reliable: bool) -> bool:
        return True

    def keeps_last_sent(self) -> bool:
        return True

    def summand_count(self, form: Form, constellation: Constellation) -> int:
        axes = axes_of(constellation)
        return len(axes.cross if form is Form.NATURAL and axes else constellation) - 1

    def to_summands(self, evidence: LaneEvidence, constellation: Constellation) -> RealLanes:
        if evidence.form is Form.NATURAL and (axes := axes_of(constellation)):
            return ratios_of_natural(evidence.values, axes.cross)
        return super().to_summands(evidence, constellation)

    def from_summands(
        self, total: RealLanes, form: Form, constellation: Constellation
    ) -> RealLanes:
        axes = axes_of(constellation)
        return axes.join(total) if form is Form.NATURAL and axes else total

    def open_link(self, end: LinkEnd, received: RealLanes) -> LinkEncoder:
        return _CompactEncoder(end, received, float(self.slack))


def _sure(slack: float) -> float:
    """The gap from which a total rules an option out."""
    return 1.2 + 3 * max(0, -math.log(slack))


@lru_cache(maxsize=4)
def _evidence_ladder(slack: float) -> Ladder:
    """Evidence may yet be outweighed, so its size matters: even steps at first, then geometric."""
    growth = 0.7 * min(slack, 1.5)
    rungs = np.arange(math.log(_LARGEST_GAP) / growth)
    gaps = 1.7 * slack * np.sinh(growth * rungs) / growth
    edges = (gaps[1:] + gaps[:-1]) / 2
    gaps[0] = slack / 4
    return Ladder(gaps, edges, 1, EVIDENCE_GUESSES)


@lru_cache(maxsize=4)
def _total_ladder(slack: float) -> Ladder:
    """A total is only acted on: a few levels of uncertainty, and past the last edge none."""
    levels = max(1, round(_sure(slack) / (1.5 * slack)))
    edges = np.linspace(0, _sure(slack), levels + 1)[1:]
    return Ladder(np.append(edges - edges[0] * 0.6, _RULED_OUT), edges, levels, TOTAL_GUESSES)


class _CompactEncoder(LinkEncoder):
    def __init__(self, end: LinkEnd, received: RealLanes, slack: float) -> None:
        super().__init__(end, received)
        rows, slots, reals = received.shape
        axes = 1 if reals == len(end.constellation) - 1 else 2
        self.shape = (rows, slots * axes, reals // axes, LANES)
        self.slack, self.horizon = slack, _sure(slack) + _MARGIN
        self.parent, self.child = end.role is Role.PARENT, end.role is Role.CHILD
        self.sends = (_total_ladder if self.parent else _evidence_ladder)(slack)
        self.receives = (_total_ladder if self.child else _evidence_ladder)(slack)
        frame = end.layout.frame
        self.records = np.argsort(frame, kind="stable")
        self.starts = np.searchsorted(frame[self.records], np.arange(end.layout.frames + 1))
        # The screen sees arrays as lanes, and the coder sees the same memory as plain numbers.
        self.last_sent = layout.zeros(self.shape[:3])
        self.urgent = layout.zeros((rows, slots * axes + 1), layout.BYTE)
        turns = np.zeros((0 if end.reliable else len(frame), slots * axes + 1), np.int32)
        self.outbox = Outbox(self._plain(self.last_sent), layout.parts(self.urgent)[:, :, 0], turns)
        self.entry = layout.rows(self.last_sent).dtype
        self.turn = 0

    def send(self, values: RealLanes) -> Packet | None:
        # The first total goes out whole: the child may be making do with a guess of its own.
        slack = -1.0 if self.parent and not self.turn else self.slack
        self.turn += 1
        new, last_sent, received = map(self._entries, (values, self.last_sent, self.received))
        found = _screen(
            new, last_sent, received, self.parent, self.child, slack, self.horizon, self.urgent
        )
        if self.end.reliable and not found:
            return None
        turn, ratios = 0 if self.end.reliable else self.turn, self._plain(values)
        payload, bits = write(ratios, turn, self.records, self.starts, self.outbox, self.sends)
        return Packet(payload, bits, bits > 0) if len(payload) else None

    def receive(self, packet: Packet) -> None:
        assert packet.sent is not None
        arrived = packet.sent if packet.lost is None else ~packet.lost
        received = self._plain(self.received)
        read(
            packet.payload, packet.sent, arrived, self.records, self.starts, received, self.receives
        )

    def _plain(self, values: RealLanes) -> Floats:
        return np.ndarray(self.shape, float, values)

    def _entries(self, values: RealLanes) -> RealLanes:
        return np.ndarray(self.shape[:2], self.entry, values)


@kernel
def _screen(
    values: RealLanes,
    last_sent: RealLanes,
    received: RealLanes,
    parent: bool,
    child: bool,
    slack: float,
    horizon: float,
    urgent: RealLanes,
) -> bool:
    """Flag the entries whose news would move a gap in the far end's belief by more than `slack`.

    That belief is what a parent sent, what a child received, or the sum of both between peers. A
    row's last flag is set if any of its others is.
    """
    # A child is not told by how much an option was ruled out, so it takes that to be narrowly.
    shares, trust, found = (1.0 - parent, 1.0 - child), horizon if child else np.inf, False
    for row in range(len(values)):
        flagged = load(0.0)
        for i in range(values.shape[1]):
            entry = values[row, i].row, last_sent[row, i].row, received[row, i].row
            flag = where(_shift(*entry, shares, trust, horizon) > slack, 1.0, 0.0)
            urgent[row, i], flagged = flag, maximum(flag, flagged)
        urgent[row, values.shape[1]] = flagged
        found |= anywhere(flagged > 0)
    return found


@step
def _shift(
    values: RealLanes,
    last_sent: RealLanes,
    received: RealLanes,
    shares: tuple[float, float],
    trust: float,
    horizon: float,
) -> Real:
    """The largest change of a gap, within the horizon, if `values` replaced `last_sent`."""

    def before(s: int) -> Real:
        return received[s] * shares[0] + last_sent[s] * shares[1]  # type: ignore[no-any-return]

    top = load(0.0)
    for s in range(len(values)):
        top = maximum(before(s), top)

    def after(s: int) -> Real:
        return values[s] - last_sent[s] - minimum(top - before(s), trust)  # type: ignore[no-any-return]

    first = new_top = -minimum(top, trust)
    for s in range(len(values)):
        new_top = maximum(after(s), new_top)
    shift = abs(minimum(new_top - first, horizon) - minimum(top, horizon))
    for s in range(len(values)):
        change = minimum(new_top - after(s), horizon) - minimum(top - before(s), horizon)
        shift = maximum(abs(change), shift)
    return shift
