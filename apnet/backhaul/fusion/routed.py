"""Each user's evidence goes up its own tree and back down, in every iteration."""

from dataclasses import dataclass

from apnet.backhaul.fusion.trees import Branch, TreeSum
from apnet.backhaul.fusion.user_trees import OnUserTrees
from apnet.core.arrays import Ints
from apnet.core.network import Network
from apnet.plugins.footprint import Footprint, MessageSizes
from apnet.plugins.port import Port, Rounds


@dataclass
class Routed(OnUserTrees, TreeSum):
    batch_factor = 4

    def connect(self, port: Port) -> Rounds[Ints | None]:
        trees = yield from self.grow_trees(port)
        branches = [
            Branch(n, role, level, *trees.select(users)) for n, role, level, users in trees.links
        ]
        self.use_trees(port, branches, trees.levels)
        return trees.tracked

    def messages_held(self, network: Network, sizes: MessageSizes) -> Footprint:
        each_end = 1 + sizes.kept + sizes.indices + sizes.under_way / 2
        return Footprint(sizes.last_total + sizes.tree_ends * each_end, 2)
