"""Totals that add up over batches: all that is measured of a point."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Frames and drops are pooled into this many groups, each in turn. The groups are independent, so
# their variance gives intervals, and they are the same in every point, so differences are paired.
GROUPS = 1024
# The edges of the histogram of each user's NMSE in each frame. The outer bins hold all beyond.
NMSE_EDGES_DB = np.arange(-120, 40.1, 0.25)
# A frame has diverged if its error is so many times its channels' power. Mistaking one user for
# another, or turning a channel round, makes it at most 4 times.
DIVERGED = 10
LINK_FIGURES = ("messages", "bits", "lost_messages", "lost_bits", "setup_bits")


@dataclass(frozen=True)
class Tally:
    """Sums by "<axis>.<name>". A name is missing where the truth or the estimate is.

    The axes: `frame` and `drop` (groups of them), `iteration`, `ap`, `user`, `link` (directed,
    in the order of `Network.links`), `bin` (of `NMSE_EDGES_DB`) and `all`.
    """

    done: NDArray[np.int32]  # how many frames of each drop, from its first
    sums: dict[str, NDArray[Any]] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def frames(self) -> int:
        return int(self.total("frames") or 0)

    def total(self, name: str) -> float | None:
        """The sum over all groups of frames, or None if it was not measured."""
        groups = self.sums.get("frame." + name)
        return None if groups is None else float(groups.sum())
