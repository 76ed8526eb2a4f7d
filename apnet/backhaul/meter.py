"""The one place where traffic is counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Floats, Ints


@dataclass
class Meter:
    """Totals over a batch. An amount is one number for all its frames, or a number for each."""

    frames: int
    # By directed link: messages, bits, messages lost, bits lost, bits of set-up.
    links: dict[tuple[int, int], list[int]] = field(default_factory=dict)
    bits_by_iteration: Counter[int] = field(default_factory=Counter)
    # By round: how long its slowest link took, in microseconds.
    durations: dict[int, float | Floats] = field(default_factory=dict)

    def count(
        self,
        link: tuple[int, int],
        iteration: int,
        size: int | Ints,
        sent: int | Ints,
        lost: int | Ints,
        set_up: bool,
    ) -> None:
        """`sent` messages of `size` bits, of which `lost` did not arrive."""
        totals = self.links.setdefault(link, [0] * 5)
        if isinstance(sent, int):
            messages, bits = sent * self.frames, sent * self.frames * int(size)
        else:
            messages, bits = int(sent.sum()), int((size * sent).sum())
        totals[0] += messages
        totals[1] += bits
        if type(lost) is not int:
            totals[2] += int(np.sum(lost))
            totals[3] += int(np.sum(size * lost))
        totals[4] += set_up * bits
        self.bits_by_iteration[iteration] += bits

    def wait(self, round_: int, microseconds: float | NDArray[Any]) -> None:
        longest = self.durations.get(round_, 0.0)
        if type(longest) is float and type(microseconds) is float:
            self.durations[round_] = max(longest, microseconds)
        else:
            self.durations[round_] = np.maximum(longest, microseconds)

    def time_frames(self) -> tuple[Ints, Floats]:
        """For each frame: the rounds in which a message of its was under way, and their time."""
        rounds, microseconds = np.zeros(self.frames, np.int64), np.zeros(self.frames)
        for _, duration in sorted(self.durations.items()):
            rounds += duration > 0
            microseconds += duration
        return rounds, microseconds

    @classmethod
    def merge(cls, meters: Sequence[Meter]) -> Meter:
        """Those of several ranks, for one batch."""
        merged = cls(meters[0].frames)
        for meter in meters:
            for link, totals in meter.links.items():
                before = merged.links.get(link, [0] * 5)
                merged.links[link] = [a + b for a, b in zip(before, totals, strict=True)]
            merged.bits_by_iteration.update(meter.bits_by_iteration)
            for round_, duration in meter.durations.items():
                merged.wait(round_, duration)
        return merged
