"""Distributed EP detection with the channel held fixed (He et al.), with a variance per user."""

from typing import NamedTuple

import numpy as np

from apnet.algebra.symbols import Symbols, natural_evidence
from apnet.constellation import Constellation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import (
    dot,
    inverse,
    load,
    maximum,
    minimum,
    outer,
    power,
    real_part,
    split,
    trace,
    where,
)
from apnet.lanes.layout import ComplexLanes, HermitianLanes, RealLanes, VectorLanes
from apnet.receivers.common.interference import ROUNDING, cancel_others

# A message's variance stays in this range. A certain one could never be damped away again.
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-6, 1e6


class _Messages(NamedTuple):
    """The Gaussian messages between this AP and each symbol, as (B, K, T) arrays."""

    mean: ComplexLanes  # from the symbol to this AP
    variance: RealLanes
    eta: ComplexLanes  # from this AP to the symbol
    lam: RealLanes


class Detector:
    """One AP's messages about the symbols, and the two halves of an iteration."""

    def __init__(self, y: VectorLanes, channel: VectorLanes, noise: HermitianLanes) -> None:
        """`y` (B, T), `channel` (B, K), and the covariance (B,) of noise and channel errors."""
        self.y, self.channel, self.noise = y, channel, noise
        shape = (*channel.shape, y.shape[1])
        kinds = (layout.COMPLEX, layout.REAL) * 2
        self.messages = _Messages(*(layout.zeros(shape, kind) for kind in kinds))
        layout.parts(self.messages.variance).fill(1)

    def symbol_evidence(self, constellation: Constellation) -> RealLanes:
        """The natural parameters of this AP's evidence."""
        evidence = natural_evidence(self.messages.mean.shape, constellation)
        _symbol_evidence(self.y, self.channel, self.noise, self.messages, evidence)
        return evidence

    def update(self, symbols: Symbols, damping: float) -> None:
        """Update the messages from the symbols, given their fused beliefs' moments."""
        _update_messages(symbols, damping, self.messages)


def with_errors(noise: HermitianLanes, errors: HermitianLanes) -> HermitianLanes:
    """The noise's covariance (B,), when the channels' errors (B, K) count as noise too."""
    total = layout.empty(noise.shape, noise.dtype)
    layout.parts(total)[...] = layout.parts(noise) + layout.parts(errors).sum(1)
    return total


@kernel
def _symbol_evidence(
    y: VectorLanes,
    channel: VectorLanes,
    noise: HermitianLanes,
    messages: _Messages,
    evidence: RealLanes,
) -> None:
    """Divide each symbol's marginal in a slot's joint MMSE posterior by its incoming message."""
    mean, variance, eta, lam = messages
    blocks, users, slots, reals = evidence.shape
    for b, t in np.ndindex(blocks, slots):
        residual, total_cov = load(y[b, t]), load(noise[b])
        for k in range(users):
            residual -= channel[b, k] * mean[b, k, t]
            total_cov += outer(channel[b, k]) * variance[b, k, t]
        total_cov += ROUNDING * trace(total_cov)
        for k in range(users):
            h = load(channel[b, k])
            rest, others = cancel_others(
                residual, total_cov, h * mean[b, k, t], outer(h) * variance[b, k, t]
            )
            combiner = inverse(others) @ h
            eta[b, k, t], lam[b, k, t] = dot(combiner, rest), real_part(dot(combiner, h))
            evidence[b, k, t, 0], evidence[b, k, t, 1] = split(eta[b, k, t])
            if reals > 2:
                evidence[b, k, t, 2] = load(lam[b, k, t])


@kernel
def _update_messages(symbols: Symbols, damping: float, messages: _Messages) -> None:
    """Move toward the belief divided by this AP's evidence. An improper quotient is flat."""
    mean, variance, eta, lam = messages
    for b, k, t in np.ndindex(mean.shape):
        uncertainty = maximum(symbols.power[b, k, t] - power(symbols.mean[b, k, t]), 0)
        share = 1 - uncertainty * lam[b, k, t]  # of the belief's precision, which other APs supply
        # The new message's precision is share * weight.
        weight = where(share > 0, damping / maximum(uncertainty, share * _LEAST_VARIANCE), 0)
        kept = (1 - damping) / variance[b, k, t]
        blend = minimum(1 / (kept + share * weight), _MOST_VARIANCE)
        pull = (symbols.mean[b, k, t] - eta[b, k, t] * uncertainty) * weight
        mean[b, k, t], variance[b, k, t] = (mean[b, k, t] * kept + pull) * blend, blend
