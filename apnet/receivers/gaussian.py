"""`vbep` for symbols that are taken to be Gaussian."""

from apnet.algebra.categorical import ratios_of_natural
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import join, maximum, power
from apnet.lanes.streaming import flat
from apnet.plugins.requests import Estimate, LaneEvidence, Steps
from apnet.receivers.common.message_passing import advance, no_belief
from apnet.receivers.vbep import State, Vbep, after_fusion, before_fusion, start


class Gaussian(Vbep):
    """The paper's Algorithm 1 with the prior CN(0, 1) on each symbol, in place of the alphabet.

    Only step 4 differs. The constellation serves only for the decisions.
    """

    evidence_form = Form.GAUSSIAN

    def run(self, observation: Observation) -> Steps:
        state, constellation = start(observation, Form.GAUSSIAN), observation.constellation
        evidence = advance(_iterate, state, no_belief(constellation, Form.GAUSSIAN), self.damping)
        for _ in range(self.iterations):
            total = yield LaneEvidence(evidence, Form.GAUSSIAN)
            evidence = advance(_iterate, state, total, self.damping)
            yield Estimate(state.channel.mean, ratios_of_natural(total, constellation))


@kernel
def _iterate(state: State, damping: float) -> None:
    for b in range(len(state.evidence)):
        if len(state.belief):
            _gaussian_moments(state, b)
            after_fusion(state, damping, b)
        before_fusion(state, b)


@step
def _gaussian_moments(state: State, b: int) -> None:
    """The moments of the total evidence (η, λ) times the prior: CN(η / (1 + λ), 1 / (1 + λ))."""
    belief, (m, rho) = flat(state.belief[b]), state.symbols
    for i in range(len(belief)):
        total = belief[i].row
        variance = 1 / (1 + maximum(total[2], 0))
        m[i] = mean = join(total[0], total[1]) * variance
        rho[i] = variance + power(mean)
