"""α belief propagation between the APs' copies of each symbol.

Each link is a factor that rewards agreement by `coupling` nats. The reward must be finite: a
hard equality is unchanged by the power α, and counts evidence again just as `flood` does.
"""

from dataclasses import dataclass

import numpy as np

from apnet.algebra.alpha import update
from apnet.backhaul.fusion.flood import Flood
from apnet.core.network import Network
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import load
from apnet.lanes.layout import RealLanes
from apnet.plugins.footprint import Footprint, MessageSizes


@dataclass
class Alpha(Flood):
    """An AP works out each link's message to the far end, and remembers it for the next round."""

    alpha: float
    coupling: float

    linear = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.last_sent: RealLanes | None = None

    def messages(self, own: RealLanes) -> RealLanes:
        shape = (self.inbox.count, *own.shape)
        old = layout.zeros(shape) if self.last_sent is None else self.last_sent
        self.last_sent, scratch = layout.empty(shape), layout.zeros((5, own.shape[-1] + 1))
        weights = float(self.alpha), float(self.coupling)
        _messages(self.belief(own), self.inbox.messages, old, *weights, self.last_sent, scratch)
        return self.last_sent

    def messages_held(self, network: Network, sizes: MessageSizes) -> Footprint:
        return super().messages_held(network, sizes._replace(kept=sizes.kept + 1))


@kernel
def _messages(
    beliefs: RealLanes,
    inbox: RealLanes,
    sent: RealLanes,
    alpha: float,
    coupling: float,
    messages: RealLanes,
    scratch: RealLanes,
) -> None:
    belief, back, old, new, work = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for row, t in np.ndindex(beliefs.shape[:2]):
        _unfold(beliefs[row, t], belief)
        for n in range(len(sent)):
            _unfold(inbox[n][row, t], back)
            _unfold(sent[n, row, t], old)
            update(belief, back, old, coupling, alpha, new, work)
            for s in range(1, len(new)):
                messages[n, row, t, s - 1] = new[s] - new[0]


@step
def _unfold(ratios: RealLanes, logs: RealLanes) -> None:
    """S - 1 log-ratios as S logs, of which the first stays zero."""
    for s in range(len(ratios)):
        logs[s + 1] = load(ratios[s])
