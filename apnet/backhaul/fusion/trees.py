"""Sums that go up trees and come back down, so that no evidence is counted twice."""

from collections import defaultdict
from dataclasses import dataclass

from apnet.core.arrays import Ints
from apnet.core.network import Network
from apnet.core.packet import Packet
from apnet.lanes import layout
from apnet.lanes.layout import RealLanes
from apnet.lanes.records import put, take
from apnet.plugins.fusion import Fusion
from apnet.plugins.link import LinkEncoder, MessageLayout, Role
from apnet.plugins.port import Port, Round, Rounds


@dataclass
class Branch:
    """The records that pass between this AP and a neighbour at one level of their trees."""

    neighbour: int
    role: Role
    level: int  # the child's hops from the root
    layout: MessageLayout
    records: Ints | None  # in this AP's evidence; None for all

    def pick(self, values: RealLanes) -> RealLanes:
        return values if self.records is None else take(values, self.records)

    def place(self, received: RealLanes, total: RealLanes, add: bool) -> None:
        if self.records is not None:
            put(received, total, self.records, add)
        elif add:
            total.view(float)[...] += received.view(float)
        else:
            total.view(float)[...] = received.view(float)


class TreeSum(Fusion):
    """Subclasses name their trees when they connect.

    A coarse or stale total would override a child's own better evidence. So the codec may have a
    parent leave the child's message out, as in (111); the child then adds its subtree's sum back.
    """

    linear = sums_at_once = in_lanes = True

    def use_trees(self, port: Port, branches: list[Branch], levels: int) -> None:
        self.port, self.branches, self.levels = port, branches, levels
        self.totals = port.codec.traits.sends_totals(port.network.reliable)
        self.ends: dict[tuple[Role, int], list[tuple[Branch, LinkEncoder]]] = defaultdict(list)

    def fuse(self, own: RealLanes, ap: int, network: Network) -> Rounds[RealLanes]:
        is_new = not self.ends
        for branch in self.branches if is_new else ():
            received = layout.zeros((branch.layout.rows, *own.shape[1:]))
            link = self.port.open_link(branch.layout, branch.role, received)
            self.ends[branch.role, branch.level].append((branch, link))
        total = layout.empty(own.shape)
        total.view(float)[...] = own.view(float)
        for level in range(self.levels, 0, -1):
            yield from self._step(total, level, Role.CHILD, Role.PARENT)
        if is_new and not network.reliable and self.totals:
            # Until a total has come through, an AP makes do with the sum over its subtree.
            for level in range(1, self.levels + 1):
                for branch, link in self.ends[Role.CHILD, level]:
                    link.received.view(float)[...] = branch.pick(total).view(float)
        for level in range(1, self.levels + 1):
            yield from self._step(total, level, Role.PARENT, Role.CHILD)
        return total

    @classmethod
    def counts_once_on(cls, network: Network) -> bool:
        return True

    def _step(self, total: RealLanes, level: int, senders: Role, receivers: Role) -> Rounds[None]:
        ends = self.ends[senders, level]
        arrived = yield Round.of({b.neighbour: self._send(b, link, total) for b, link in ends})
        for _ in range(self.port.network.lag):  # The schedule waits for the slowest link.
            arrived = arrived | (yield Round({}))
        for branch, link in self.ends[receivers, level]:
            if branch.neighbour in arrived:
                link.receive(arrived[branch.neighbour])
            branch.place(link.received, total, add=receivers is Role.PARENT or not self.totals)

    def _send(self, branch: Branch, link: LinkEncoder, total: RealLanes) -> Packet | None:
        values = branch.pick(total)
        if branch.role is Role.PARENT and not self.totals:
            values = (values.view(float) - link.received.view(float)).view(layout.REAL)
        return link.send(values)
