"""Iterative channel estimation and detection (He et al., arXiv 2111.14022), and its reference."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from apnet.algebra.symbols import Symbols, symbol_moments
from apnet.constellation import Constellation
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.requests import Estimate, LaneEvidence, Steps
from apnet.receivers.common.compiled import CompiledReceiver
from apnet.receivers.common.detector import Detector, with_errors
from apnet.receivers.common.interference import hear_data
from apnet.receivers.common.pilot_message import despread_pilots, estimate_from_pilots
from apnet.receivers.refit import Refitter


@dataclass
class Icd(CompiledReceiver):
    iterations: int
    damping: float
    refit_every: int

    def memory_footprint(self, size: Dimensions) -> Footprint:
        refitter = size.pilots * (COMPLEX * size.users + size.vector + REAL)
        held = _detection_bytes(size) + size.hermitian * size.users + refitter
        scratch = size.pilot_stage + size.pilots * (COMPLEX * size.users + size.vector)
        if self.iterations > self.refit_every:  # The Gram matrix, and four of the joint system.
            joint = COMPLEX * size.users**2 * (1 + 4 * size.span**2)
            scratch = max(scratch, joint, _detection_bytes(size))
        return Footprint(size.lanes * held + size.frames * size.correlation, size.lanes * scratch)

    def run(self, observation: Observation) -> Steps:
        y, noise = hear_data(observation)
        channel, errors = estimate_from_pilots(
            despread_pilots(observation), observation.y_data.shape[1]
        )
        detector = Detector(y, channel, with_errors(noise, errors))
        refitter = Refitter(observation, y)
        for left in range(self.iterations, 0, -self.refit_every):
            iterations = min(left, self.refit_every)
            symbols = yield from _detect(
                detector, observation.constellation, iterations, self.damping
            )
            if left > self.refit_every:
                channel, error = refitter.fit(symbols, detector.channel)
                detector = Detector(y, channel, with_errors(noise, error[:, None]))


@dataclass
class KnownChannel(CompiledReceiver):
    """A reference for error rates, though no true bound: EP is approximate."""

    iterations: int
    damping: float

    needs_truth = "channel"

    def memory_footprint(self, size: Dimensions) -> Footprint:
        return Footprint(size.lanes * _detection_bytes(size))

    def run(self, observation: Observation) -> Steps:
        known = observation.true_channel
        assert known is not None
        y, noise = hear_data(observation)
        detector = Detector(y, layout.pack(known.swapaxes(1, 2), y.dtype), noise)
        yield from _detect(detector, observation.constellation, self.iterations, self.damping)


def _detection_bytes(size: Dimensions) -> float:
    """For a frame: the samples, and for each symbol two messages, its moments and its naturals."""
    return size.vector * size.symbols + size.sent * (3 * (COMPLEX + REAL) + REAL * size.naturals)


def _detect(
    detector: Detector, constellation: Constellation, iterations: int, damping: float
) -> Generator[LaneEvidence | Estimate, Any, Symbols]:
    for _ in range(iterations):
        belief = yield LaneEvidence(detector.weigh(constellation), Form.NATURAL)
        symbols = symbol_moments(belief, constellation)
        detector.learn(symbols, damping)
        yield Estimate(detector.channel, belief)
    return symbols
