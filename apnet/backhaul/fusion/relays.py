"""Which neighbour's message an AP passes on to which other, so that short cycles carry no echo.

AP l relays from j to n only if j and n are not linked, and l is j's first choice among the APs
that are linked to both. Every AP still receives of every other along a shortest path: the one that
takes the first choice at each step. Around a cycle of five or more links, echoes remain.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from apnet.core.arrays import Bools, Floats, Ints
from apnet.core.network import Network

_HOPS_TO_GAUGE_GROWTH = 16


class Relays(NamedTuple):
    """Of a whole network. Directed links are numbered as in `Network.links`."""

    tables: list[Bools]  # for each AP: (to, from), over its neighbours
    first_link: Ints  # (L + 1,): of those that leave each AP
    targets: Ints  # of each link
    inward: Ints  # What comes in over each of these links ...
    outward: Ints  # ... goes on over each of these.

    def pass_on(self, amounts: Floats) -> Floats:
        """For each link, the sum of the `amounts` on the links that it relays."""
        return np.bincount(self.outward, amounts[self.inward], len(amounts)).astype(float)

    def growth(self) -> float:
        """The factor by which the copies of a message multiply with each hop; 0 if they die out."""
        if self._dies_out():
            return 0.0
        copies, totals = np.ones(len(self.targets)), []
        for _ in range(2 * _HOPS_TO_GAUGE_GROWTH):
            copies = self.pass_on(copies)
            totals.append(copies.sum())
        ratio = totals[-1] / totals[_HOPS_TO_GAUGE_GROWTH - 1]
        return float(ratio ** (1 / _HOPS_TO_GAUGE_GROWTH))

    def _dies_out(self) -> bool:
        """However many hops that takes: the links that still carry a copy get fewer, or never."""
        busy = np.ones(len(self.targets))
        while (still := np.sign(self.pass_on(busy))).sum() < busy.sum():
            busy = still
        return not busy.any()


@lru_cache(maxsize=4)
def relays_of(network: Network) -> Relays:
    sources, targets = np.array(network.links, np.int64).reshape(-1, 2).T
    reverse = np.lexsort((sources, targets))
    first_link = np.searchsorted(sources, np.arange(len(network) + 1))
    tables = [_table(network, ap) for ap in range(len(network))]
    pairs = [np.argwhere(table) + first for table, first in zip(tables, first_link, strict=False)]
    outward, back = np.concatenate(pairs).T
    return Relays(tables, first_link, targets, reverse[back], outward)


@lru_cache(maxsize=4)
def counts_each_ap_once(network: Network) -> bool:
    """Whether no AP receives of another twice, as on a tree, a grid or a complete graph."""
    if not network.has_cycle:
        return True
    relays, counts = relays_of(network), np.zeros(len(network.links))
    # Every AP receives of every other, so any count beyond the number of such pairs is an echo.
    pairs = np.count_nonzero(network.hops > 0)
    while counts.sum() <= pairs:
        counts, before = 1 + relays.pass_on(counts), counts
        if np.array_equal(counts, before):
            return True
    return False


def _table(network: Network, ap: int) -> Bools:
    neighbours = np.array(network.neighbours[ap], np.int64)
    table = np.asarray(network.hops[neighbours[:, None], neighbours] == 2)
    for column in np.flatnonzero(table.any(0)):
        source = int(neighbours[column])
        # The nearest in number comes first. On a grid that is along the row and then along the
        # column, which leaves just one path between any two APs.
        choices = sorted(network.neighbours[source], key=lambda other: abs(other - source))
        preferred = np.array(choices[: choices.index(ap)], np.int64)
        table[:, column] &= (network.hops[neighbours[:, None], preferred] != 1).all(1)
    return table
