"""The backhaul graph as every AP knows it: who is linked to whom, and the shortest routes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Network:
    """The backhaul graph. Failures may cut it into parts; a dead AP is a part of its own.

    >>> hops = np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0]], np.int16)
    >>> chain = Network(((1,), (0, 2), (1,)), hops, live=np.ones(3, bool))
    >>> chain.diameter, chain.parents, chain.children(1)
    (2, [1, -1, 1], [0, 2])
    """

    neighbours: tuple[tuple[int, ...], ...]  # of each AP, ascending
    hops: NDArray[np.int16]  # (L, L), -1 between parts
    live: Bools  # (L,)
    lag: int = 0  # the longest delay of a link, in rounds
    reliable: bool = True  # whether every message arrives, in the round that it is sent
    static: bool = True  # whether it stays as it is, with no failure in mid-run

    def __post_init__(self) -> None:
        # All APs of a process share it, users' own rules among them.
        self.hops.flags.writeable = self.live.flags.writeable = False

    def __len__(self) -> int:
        return len(self.neighbours)

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """Every directed link, by source and then by target."""
        return [(ap, other) for ap, others in enumerate(self.neighbours) for other in others]

    @cached_property
    def centres(self) -> Ints:
        """For each AP, the one in its part that is nearest to all; the lowest of equals."""
        ranked = np.argsort(self.hops.max(1), kind="stable")
        return np.asarray(ranked[(self.hops[:, ranked] >= 0).argmax(1)])

    @cached_property
    def radius(self) -> int:
        return int(self.hops[np.arange(len(self)), self.centres].max())

    @cached_property
    def diameter(self) -> int:
        return int(self.hops.max())

    @cached_property
    def has_cycle(self) -> bool:
        return len(self.links) // 2 > len(self) - len(np.unique(self.centres))

    def part(self, ap: int) -> Ints:
        """The APs that `ap` can reach, itself among them."""
        return np.flatnonzero(self.hops[ap] >= 0)

    def next_hops(self, ap: int, roots: Ints) -> Ints:
        """The lowest neighbour on a shortest path to each root; -1 at the root itself."""
        steps = np.full(roots.shape, -1)
        for neighbour in reversed(self.neighbours[ap]):
            steps[self.hops[neighbour, roots] < self.hops[ap, roots]] = neighbour
        return steps

    @cached_property
    def parents(self) -> list[int]:
        """The spanning tree: each AP's next hop toward its centre."""
        return [int(self.next_hops(ap, self.centres[[ap]])[0]) for ap in range(len(self))]

    def children(self, ap: int) -> list[int]:
        return [other for other in self.neighbours[ap] if self.parents[other] == ap]

    def depth(self, ap: int) -> int:
        return int(self.hops[ap, self.centres[ap]])
