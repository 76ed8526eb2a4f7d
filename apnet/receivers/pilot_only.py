"""The baseline, which learns nothing about the channels from the data."""

from dataclasses import dataclass

from apnet.algebra.categorical import ratios_of_natural
from apnet.algebra.gaussian import Moments
from apnet.algebra.symbols import natural_evidence
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import dot, inverse, load, outer, real_part, split
from apnet.lanes.layout import HermitianLanes, RealLanes, VectorLanes
from apnet.plugins.footprint import Dimensions, Footprint
from apnet.plugins.requests import Estimate, LaneEvidence, Steps
from apnet.receivers.common.compiled import CompiledReceiver
from apnet.receivers.common.interference import pack_data
from apnet.receivers.common.pilot_message import estimate_from_pilots


@dataclass
class PilotOnly(CompiledReceiver):
    """MMSE channels from the pilots, by (98) to (101), then local MMSE detection and fusion."""

    iterations: int | None  # None under a rule that needs only one

    takes_clusters = fixed_evidence = True

    def memory_footprint(self, size: Dimensions) -> Footprint:
        samples = 2 * size.vector * max(size.pilots, size.symbols)
        return Footprint(
            size.lanes * size.hermitian * size.users, size.lanes * (size.pilot_stage + samples)
        )

    def run(self, observation: Observation) -> Steps:
        slots = observation.y_data.shape[2]
        channel = estimate_from_pilots(observation)
        evidence = natural_evidence((*channel.mean.shape, slots), observation.constellation)
        _detect(*pack_data(observation), channel, evidence)
        if (wanted := observation.preferred_form) is Form.TABLE:
            evidence = ratios_of_natural(evidence, observation.constellation)
        for _ in range(self.iterations or 1):
            belief = yield LaneEvidence(evidence, wanted)
            yield Estimate(channel.mean, belief)


@kernel
def _detect(y: VectorLanes, noise: HermitianLanes, channel: Moments, evidence: RealLanes) -> None:
    """Each symbol's (η, λ), with the other users and every channel's error as Gaussian noise."""
    blocks, users, slots, reals = evidence.shape
    for b in range(blocks):
        for k in range(users):
            others = noise[b] + channel.cov[b, k]
            for j in range(users):
                if j != k:
                    others += channel.cov[b, j] + outer(channel.mean[b, j])
            h = load(channel.mean[b, k])
            combiner = inverse(others) @ h
            for t in range(slots):
                evidence[b, k, t, 0], evidence[b, k, t, 1] = split(dot(combiner, y[b, t]))
                if reals > 2:
                    evidence[b, k, t, 2] = real_part(dot(combiner, h))
