"""One end of a link, as a codec sees it."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

import numpy as np

from apnet.constellation import Constellation
from apnet.core.arrays import Bools, Floats, Ints
from apnet.core.packet import Packet
from apnet.lanes.layout import LANES, RealLanes, blocks

NARROW_RANGE = 1e29  # Values up to this size may be held in single precision.


class Role(Enum):
    """What one end of a link sends."""

    PEER = auto()  # all that it knows but the other end's message, as the other end does
    CHILD = auto()  # the sum over its subtree; it receives the network's total
    PARENT = auto()  # the network's total; it receives the sum over the child's subtree


@dataclass(frozen=True, eq=False)
class MessageLayout:
    """Which frame each of a link's records belongs to (see `lanes/records.py`)."""

    frame: Ints  # (rows * 8,), -1 in spare lanes
    frames: int

    @property
    def rows(self) -> int:
        return len(self.frame) // LANES

    @cached_property
    def per_frame(self) -> int | Ints:
        """The records in each frame's message; one number if all have as many."""
        counts = self.sum_by_frame(np.ones(len(self.frame)))
        return int(counts[0]) if counts.min() == counts.max() else counts

    def sum_by_frame(self, amounts: Ints | Bools | Floats) -> Ints:
        return np.bincount(self.frame + 1, amounts, self.frames + 1)[1:].astype(np.int64)

    def in_frames(self, chosen: Bools) -> Bools:
        """Which records belong to the `chosen` frames."""
        return np.append(chosen, False)[self.frame]


@lru_cache(maxsize=8)
def full_layout(frames: int, users: int) -> MessageLayout:
    """Every user of every frame, as they lie in an AP's evidence."""
    frame = np.arange(blocks(frames) * LANES).reshape(-1, 1, LANES).repeat(users, axis=1)
    return MessageLayout(np.where(frame < frames, frame, -1).ravel(), frames)


def partial_layout(frame: Ints, frames: int) -> MessageLayout:
    """Records of the given frames, side by side."""
    return MessageLayout(np.append(frame, np.full(-len(frame) % LANES, -1)), frames)


@dataclass(frozen=True)
class LinkEnd:
    """What both ends know of the messages on one link."""

    layout: MessageLayout
    role: Role
    constellation: Constellation
    reliable: bool  # whether every message arrives


class LinkEncoder:
    """Encodes what one end sends, and decodes what it receives."""

    def __init__(self, end: LinkEnd, received: RealLanes) -> None:
        self.end = end
        self.received = received  # (rows, T, reals): the last that arrived of each record

    def send(self, values: RealLanes) -> Packet | None:
        raise NotImplementedError

    def receive(self, packet: Packet) -> None:
        raise NotImplementedError
