"""No fusion: each AP keeps its evidence to itself."""

from dataclasses import dataclass

from apnet.core.network import Network
from apnet.lanes.layout import RealLanes
from apnet.plugins.fusion import Fusion
from apnet.plugins.port import Rounds


@dataclass
class Alone(Fusion):
    uses_links = uses_codec = False
    linear = sums_at_once = in_lanes = True

    def fuse(self, own: RealLanes, ap: int, network: Network) -> Rounds[RealLanes]:
        yield from ()
        return own
