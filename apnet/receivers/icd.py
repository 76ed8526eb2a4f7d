"""Iterative channel estimation and detection, and its detector alone as a reference."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from apnet.algebra.channel_fit import ChannelFit, add_error_covariance, fit_block
from apnet.algebra.symbols import Symbols, symbol_moments
from apnet.constellation import Constellation
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import load, maximum, power, sqrt
from apnet.lanes.layout import ComplexLanes, HermitianLanes, VectorLanes
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.requests import Estimate, LaneEvidence, Steps
from apnet.receivers.common.compiled import CompiledReceiver, fit_bytes
from apnet.receivers.common.detector import Detector, with_errors
from apnet.receivers.common.interference import pack_data
from apnet.receivers.common.pilot_message import estimate_from_pilots


@dataclass
class Icd(CompiledReceiver):
    """EP detection in turn with a channel fit to soft symbols: He et al., arXiv 2111.14022."""

    iterations: int
    damping: float
    refit_every: int

    def memory_footprint(self, size: Dimensions) -> Footprint:
        held = _detection_bytes(size) + size.hermitian * size.users
        scratch = size.lanes * (size.pilot_stage + 2 * size.vector * size.pilots)
        if self.iterations > self.refit_every:
            scratch = max(scratch, fit_bytes(size), size.lanes * _detection_bytes(size))
        return Footprint(size.lanes * held, scratch)

    def run(self, observation: Observation) -> Steps:
        y, noise = pack_data(observation)
        channel, errors = estimate_from_pilots(observation)
        detector = Detector(y, channel, with_errors(noise, errors))
        for left in range(self.iterations, 0, -self.refit_every):
            iterations = min(left, self.refit_every)
            symbols = yield from _detect(
                detector, observation.constellation, iterations, self.damping
            )
            if left > self.refit_every:
                channel, error = _refit(observation, symbols, detector.channel)
                detector = Detector(y, channel, with_errors(noise, error[:, None]))


@dataclass
class KnownChannel(CompiledReceiver):
    """The detector of `icd`, given the true channels. EP is approximate, so it is no bound."""

    iterations: int
    damping: float

    needs_truth = "channel"

    def memory_footprint(self, size: Dimensions) -> Footprint:
        return Footprint(size.lanes * _detection_bytes(size))

    def run(self, observation: Observation) -> Steps:
        known = observation.true_channel
        assert known is not None
        y, noise = pack_data(observation)
        detector = Detector(y, layout.pack(known.swapaxes(1, 2), y.dtype), noise)
        yield from _detect(detector, observation.constellation, self.iterations, self.damping)


def _detection_bytes(size: Dimensions) -> float:
    """For a frame: the samples, and for each symbol two messages, its moments and its naturals."""
    return size.vector * size.symbols + size.sent * (3 * (COMPLEX + REAL) + REAL * size.naturals)


def _detect(
    detector: Detector, constellation: Constellation, iterations: int, damping: float
) -> Generator[LaneEvidence | Estimate, Any, Symbols]:
    """Run some iterations with the channels fixed, and return the last beliefs' moments."""
    for _ in range(iterations):
        belief = yield LaneEvidence(detector.symbol_evidence(constellation), Form.NATURAL)
        symbols = symbol_moments(belief, constellation)
        detector.update(symbols, damping)
        yield Estimate(detector.channel, belief)
    return symbols


def _refit(
    observation: Observation, symbols: Symbols, channel: VectorLanes
) -> tuple[VectorLanes, HermitianLanes]:
    """New channels (B, K), with soft symbols as pilots, and their error covariances' sum (B,)."""
    frames, antennas, _ = observation.y_data.shape
    fit = ChannelFit.of(observation, symbols.mean)
    blocks, users, span, _ = fit.root.shape
    errors = layout.zeros((blocks, span, span), layout.COMPLEX)
    _fit(fit, symbols, channel, layout.empty((span, users * span), layout.COMPLEX), errors)
    error = layout.unpack(errors, frames) * (np.eye(antennas) if span == 1 else 1)
    return fit.vectors(), layout.pack(error, layout.hermitian(antennas))


@kernel
def _fit(
    fit: ChannelFit, symbols: Symbols, old: VectorLanes, work: ComplexLanes, errors: ComplexLanes
) -> None:
    """The symbols' uncertainty adds to each slot's noise, so scale the slots to unit noise."""
    (blocks, users, slots), antennas = symbols.mean.shape, fit.y.shape[1]
    for b in range(blocks):
        y, x = fit.y[b, :, -slots:], fit.x[b, :, -slots:]
        for t in range(slots):
            excess = load(0.0)
            for k in range(users):
                variance = maximum(symbols.power[b, k, t] - power(symbols.mean[b, k, t]), 0)
                excess += variance * power(old[b, k])
            scale = 1 / sqrt(1 + excess * (1 / antennas))
            for m in range(antennas):
                y[m, t] *= scale
            for k in range(users):
                x[k, t] *= scale
        fit_block(fit, b)
        add_error_covariance(fit, b, work, errors[b])
