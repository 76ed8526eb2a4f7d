"""The updates of `vbep`, for symbols that are taken to be Gaussian: it ignores the alphabet."""

from apnet.algebra.categorical import ratios_of_natural
from apnet.algebra.symbols import Symbols
from apnet.core.arrays import Floats
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import join, maximum, power
from apnet.lanes.layout import Lanes
from apnet.lanes.streaming import flat
from apnet.plugins.requests import Estimate, Steps
from apnet.receivers.common.message_passing import Messages, Passing
from apnet.receivers.vbep import VbepState, learn, weigh


class _GaussianState(VbepState):
    def iterate(self, belief: Lanes, damping: float, evidence: Lanes) -> None:
        _iterate(self.messages, belief, damping, self.symbols, self.basis, evidence)

    def estimate(self, belief: Lanes) -> Estimate:
        return super().estimate(ratios_of_natural(belief, self.constellation))


class Gaussian(Passing):
    state = _GaussianState

    evidence_form = Form.GAUSSIAN

    def run(self, observation: Observation) -> Steps:
        yield from self.pass_messages(self.state(observation, Form.GAUSSIAN))


@kernel
def _iterate(
    messages: Messages,
    total: Lanes,
    damping: float,
    symbols: Symbols,
    basis: Floats,
    evidence: Lanes,
) -> None:
    """A symbol's belief is the total evidence times the prior CN(0, 1)."""
    means, seconds = flat(symbols.mean), flat(symbols.power)
    for b in range(len(messages.mixture.z)):
        if len(total):
            for i in range(len(means)):
                reals = total[b * len(means) + i].row
                variance = 1 / (1 + maximum(reals[2], 0))
                means[i] = mean = join(reals[0], reals[1]) * variance
                seconds[i] = variance + power(mean)
            learn(messages, symbols, damping, b, (total, evidence))
        weigh(messages, basis, evidence, b)
