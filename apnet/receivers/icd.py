"""Iterative channel estimation and detection (He et al., arXiv 2111.14022), and its reference."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from apnet.algebra import layout
from apnet.arrays import Complexes
from apnet.constellation import Constellation
from apnet.observation import Observation
from apnet.receivers.base import Bound, Receiver
from apnet.receivers.detector import Detector, with_errors
from apnet.receivers.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.receivers.interference import hear_data
from apnet.receivers.pilots import estimate_from_pilots, hear_pilots
from apnet.receivers.refit import Refitter
from apnet.receivers.symbols import Symbols, symbol_moments
from apnet.terms import Estimate, Evidence, Form, Steps


@dataclass(frozen=True)
class Icd(Receiver):
    iterations: int
    damping: float
    refit_every: int

    def footprint(self, size: Dimensions) -> Footprint:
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
            hear_pilots(observation), observation.y_data.shape[1]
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


@dataclass(frozen=True)
class KnownChannel(Bound):
    """A reference for error rates, though no true bound: EP is approximate."""

    iterations: int
    damping: float

    needs = "channel"

    def footprint(self, size: Dimensions) -> Footprint:
        return Footprint(size.lanes * _detection_bytes(size))

    def run_knowing(self, observation: Observation, known: Complexes) -> Steps:
        y, noise = hear_data(observation)
        detector = Detector(y, layout.pack(known.swapaxes(1, 2), y.dtype), noise)
        yield from _detect(detector, observation.constellation, self.iterations, self.damping)


def _detection_bytes(size: Dimensions) -> float:
    """For a frame: the samples, and for each symbol two messages, its moments and its naturals."""
    return size.vector * size.symbols + size.sent * (3 * (COMPLEX + REAL) + REAL * size.naturals)


def _detect(
    detector: Detector, constellation: Constellation, iterations: int, damping: float
) -> Generator[Evidence | Estimate, Any, Symbols]:
    for _ in range(iterations):
        belief = yield Evidence(detector.weigh(constellation), Form.NATURAL)
        symbols = symbol_moments(belief, constellation)
        detector.learn(symbols, damping)
        yield Estimate(detector.channel, belief)
    return symbols
