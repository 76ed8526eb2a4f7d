"""Exact sums over some of a batch's frames."""

from collections.abc import Generator
from typing import Any

import numpy as np

from apnet.algebra.categorical import ratios_of_natural
from apnet.constellation import Constellation
from apnet.core.arrays import Bools, Floats
from apnet.core.form import Form
from apnet.lanes import layout
from apnet.lanes.layout import RealLanes
from apnet.plugins.requests import LaneEvidence, Numbers

type Sums[T] = Generator[Numbers, Any, T]


def sum_frames(rows: Floats, chosen: Bools) -> Sums[Floats]:
    """The network's total of `rows`, of which each chosen frame has equally many."""
    values = np.zeros((len(chosen), rows.size // np.count_nonzero(chosen)))
    values[chosen] = rows.reshape(-1, values.shape[1])
    total: Floats = yield Numbers(values, chosen)
    return total[chosen].reshape(rows.shape)


def skip_sums(requests: int, frames: int) -> Sums[None]:
    """Keep to the schedule with nothing to sum. No message is sent."""
    for _ in range(requests):
        yield Numbers(np.zeros((frames, 0)), np.zeros(frames, bool))


def fuse_exactly(
    evidence: LaneEvidence, constellation: Constellation, chosen: Bools, copies: int = 1
) -> Sums[RealLanes]:
    """The belief that all APs then share, on so many copies of each chosen frame."""
    rows = layout.unpack(evidence.values, copies * int(chosen.sum()))
    total = layout.pack((yield from sum_frames(rows, chosen)))
    return ratios_of_natural(total, constellation) if evidence.form is Form.NATURAL else total
