"""The paper's rule, (111) and (112): exact on a tree; around a cycle it counts evidence again."""

from dataclasses import dataclass

import numpy as np

from apnet.backhaul.fusion.inbox import FEW, Inbox
from apnet.core.network import Network
from apnet.core.packet import Packets
from apnet.lanes import layout
from apnet.lanes.layout import RealLanes
from apnet.plugins.footprint import Footprint, MessageSizes
from apnet.plugins.fusion import Fusion
from apnet.plugins.link import LinkEncoder, Role, full_layout
from apnet.plugins.port import Port, Round, Rounds


@dataclass
class Flood(Fusion):
    """Neighbours swap messages that persist across iterations. Other rules change the sums."""

    rounds: int

    linear = in_lanes = True

    def __post_init__(self) -> None:
        self.neighbours: tuple[int, ...] = ()
        self.links: dict[int, LinkEncoder] = {}

    def connect(self, port: Port) -> Rounds[None]:
        # A lost neighbour keeps its place, since its last message stays in the belief.
        self.port, self.neighbours = port, self.neighbours or port.network.neighbours[port.ap]
        yield from ()

    def fuse(self, own: RealLanes, ap: int, network: Network) -> Rounds[RealLanes]:
        if not self.neighbours:
            for _ in range(self.rounds):
                yield Round({})
            return own
        if not self.links:
            self._open_links(own)
        for _ in range(self.rounds):
            self.receive((yield self.send(own)))
        return self.belief(own)

    def messages(self, own: RealLanes) -> RealLanes:
        """(111): what to send to each neighbour, as (neighbours, rows, T, reals)."""
        return self.inbox.extrinsic(own)

    def belief(self, own: RealLanes) -> RealLanes:
        """(112): the own evidence plus every neighbour's message."""
        return self.inbox.total(own, np.ones(1))

    def send(self, own: RealLanes) -> Round:
        linked = self.port.network.neighbours[self.port.ap]
        messages = zip(self.links.items(), self.messages(own), strict=True)
        return Round.of({n: link.send(values) for (n, link), values in messages if n in linked})

    def receive(self, arrived: Packets) -> None:
        for neighbour, packet in arrived.items():
            self.links[neighbour].receive(packet)
        self.inbox = Inbox([link.received for link in self.links.values()])

    def messages_held(self, network: Network, sizes: MessageSizes) -> Footprint:
        """An inbox of many neighbours holds their messages a second time."""
        held, scratch, _ = super().messages_held(network, sizes)
        stacked = sum(len(others) for others in network.neighbours if len(others) > FEW)
        return Footprint(held + sizes.received * stacked / len(network), scratch)

    def _open_links(self, own: RealLanes) -> None:
        port = self.port
        records = full_layout(port.frames, len(own) // layout.blocks(port.frames))
        for neighbour in self.neighbours:
            received = layout.zeros(own.shape, port.codec.traits.received_dtype())
            self.links[neighbour] = port.open_link(records, Role.PEER, received)
        self.receive({})
