"""The paper's rule on each user's own tree: nothing is counted twice, in one round an iteration.

The trees are those of `routed`. A link carries only the users whose trees cross it, so with
clusters an AP's work and traffic do not grow with the network.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from apnet.backhaul.fusion.user_trees import OnUserTrees
from apnet.core.arrays import Bools, Ints
from apnet.core.network import Network
from apnet.core.packet import Packet
from apnet.lanes import layout
from apnet.lanes.layout import RealLanes
from apnet.lanes.records import put, take
from apnet.plugins.footprint import Footprint, MessageSizes
from apnet.plugins.link import LinkEncoder, Role
from apnet.plugins.port import Port, Round, Rounds


@dataclass
class Pipelined(OnUserTrees):
    rounds: int

    def __post_init__(self) -> None:
        self.has_sent = False

    def connect(self, port: Port) -> Rounds[Ints | None]:
        # Messages that are still under way are about the old trees, and would be misread.
        for _ in range(port.network.lag if self.has_sent else 0):
            yield Round({})
        trees = yield from self.grow_trees(port)
        carried: dict[int, Bools] = defaultdict(lambda: np.zeros(1, bool))
        for neighbour, _, _, users in trees.links:
            carried[neighbour] = carried[neighbour] | users
        self.port, self.levels, self.is_new = port, trees.levels, True
        self.selections = {n: trees.select(carried[n]) for n in sorted(carried)}
        self.links: dict[int, LinkEncoder] = {}
        return trees.tracked

    def fuse(self, own: RealLanes, ap: int, network: Network) -> Rounds[RealLanes]:
        rounds = self.rounds
        if self.is_new:
            if self.has_sent:  # New trees start empty, and evidence must still reach the roots.
                rounds += max(0, self.levels - rounds * self.port.fusions_left)
            self._open_links(own)
        for _ in range(rounds):
            total = self._total(own)
            arrived = yield Round.of({n: self._send(n, total) for n in self.links})
            self.received.view(float).fill(0)
            for neighbour, link in self.links.items():
                if neighbour in arrived:
                    link.receive(arrived[neighbour])
                put(link.received, self.received, self.selections[neighbour][1], add=True)
        return self._total(own)

    @classmethod
    def hops_to_cross(cls, network: Network) -> int:
        """Evidence goes by way of each user's root."""
        return min(2 * network.diameter, len(network) - 1)

    def messages_held(self, network: Network, sizes: MessageSizes) -> Footprint:
        each_end = 1 + sizes.kept + sizes.indices + sizes.under_way
        return Footprint(1 + sizes.last_total + sizes.tree_ends * each_end, 2)

    def _open_links(self, own: RealLanes) -> None:
        self.received = layout.zeros(own.shape)  # the sum over the links
        self.has_sent, self.is_new = True, False
        for neighbour, (records, _) in self.selections.items():
            received = layout.zeros((records.rows, *own.shape[1:]))
            self.links[neighbour] = self.port.open_link(records, Role.PEER, received)

    def _total(self, own: RealLanes) -> RealLanes:
        total = layout.empty(own.shape)
        np.add(own.view(float), self.received.view(float), out=total.view(float))
        return total

    def _send(self, neighbour: int, total: RealLanes) -> Packet | None:
        """(111): the total, less that neighbour's own message."""
        link, values = self.links[neighbour], take(total, self.selections[neighbour][1])
        values.view(float)[...] -= link.received.view(float)
        return link.send(values)
