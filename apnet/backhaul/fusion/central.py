"""The exact sum in each iteration: up the spanning tree to the graph's centre, and back down."""

from dataclasses import dataclass

from apnet.backhaul.fusion.trees import Branch, TreeSum
from apnet.core.network import Network
from apnet.plugins.footprint import Footprint, MessageSizes
from apnet.plugins.link import Role, full_layout
from apnet.plugins.port import Port, Rounds


@dataclass
class Central(TreeSum):
    def connect(self, port: Port) -> Rounds[None]:
        ap, network = port.ap, port.network
        depth, records = network.depth(ap), full_layout(*port.gain.shape)
        branches = [Branch(n, Role.PARENT, depth + 1, records, None) for n in network.children(ap)]
        if depth:
            branches.append(Branch(network.parents[ap], Role.CHILD, depth, records, None))
        self.use_trees(port, branches, network.radius)
        yield from ()

    def messages_held(self, network: Network, sizes: MessageSizes) -> Footprint:
        ends = 2 - 2 / len(network)
        return Footprint(sizes.last_total + ends * (1 + sizes.kept) + sizes.payload, 2)
