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
    split,
    trace,
    where,
)
from apnet.lanes.layout import Lanes
from apnet.receivers.common.interference import ROUNDING, cancel_others

# A message's variance stays in this range. A certain one could never be damped away again.
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-6, 1e6


class _Messages(NamedTuple):
    """(B, K, T) arrays."""

    mean: Lanes  # from the symbol to this AP
    variance: Lanes
    eta: Lanes  # from this AP to the symbol
    lam: Lanes


class Detector:
    """One AP's messages about the symbols, and the two halves of an iteration."""

    def __init__(self, y: Lanes, channel: Lanes, noise: Lanes) -> None:
        """`y` (B, T), `channel` (B, K), and the covariance (B,) of noise and channel errors."""
        self.y, self.channel, self.noise = y, channel, noise
        shape = (*channel.shape, y.shape[1])
        kinds = (layout.COMPLEX, layout.REAL) * 2
        self.messages = _Messages(*(layout.zeros(shape, kind) for kind in kinds))
        layout.parts(self.messages.variance).fill(1)

    def weigh(self, constellation: Constellation) -> Lanes:
        """The natural parameters of this AP's evidence."""
        evidence = natural_evidence(self.messages.mean.shape, constellation)
        _weigh(self.y, self.channel, self.noise, self.messages, evidence)
        return evidence

    def learn(self, symbols: Symbols, damping: float) -> None:
        _learn(symbols, damping, self.messages)


def with_errors(noise: Lanes, errors: Lanes) -> Lanes:
    """The noise's covariance (B,), when the channels' errors (B, K) count as noise too."""
    total = layout.empty(noise.shape, noise.dtype)
    layout.parts(total)[...] = layout.parts(noise) + layout.parts(errors).sum(1)
    return total


@kernel
def _weigh(y: Lanes, channel: Lanes, noise: Lanes, messages: _Messages, evidence: Lanes) -> None:
    """The joint MMSE posterior of a slot's symbols, over each one's own incoming message."""
    mean, variance, eta, lam = messages
    blocks, users, slots, reals = evidence.shape
    for b, t in np.ndindex(blocks, slots):
        residual, spread = load(y[b, t]), load(noise[b])
        for k in range(users):
            residual -= channel[b, k] * mean[b, k, t]
            spread += outer(channel[b, k]) * variance[b, k, t]
        spread += ROUNDING * trace(spread)
        for k in range(users):
            h = load(channel[b, k])
            rest, others = cancel_others(
                residual, spread, h * mean[b, k, t], outer(h) * variance[b, k, t]
            )
            combiner = inverse(others) @ h
            eta[b, k, t], lam[b, k, t] = dot(combiner, rest), split(dot(combiner, h))[0]
            evidence[b, k, t, 0], evidence[b, k, t, 1] = split(eta[b, k, t])
            if reals > 2:
                evidence[b, k, t, 2] = load(lam[b, k, t])


@kernel
def _learn(symbols: Symbols, damping: float, messages: _Messages) -> None:
    """Move toward the belief over this AP's own word, which says nothing where it is improper."""
    mean, variance, eta, lam = messages
    for b, k, t in np.ndindex(mean.shape):
        doubt = maximum(symbols.power[b, k, t] - power(symbols.mean[b, k, t]), 0)
        share = 1 - doubt * lam[b, k, t]  # of the belief's precision, which other APs supply
        # The new message's precision is share * weight.
        weight = where(share > 0, damping / maximum(doubt, share * _LEAST_VARIANCE), 0)
        kept = (1 - damping) / variance[b, k, t]
        blend = minimum(1 / (kept + share * weight), _MOST_VARIANCE)
        pull = (symbols.mean[b, k, t] - eta[b, k, t] * doubt) * weight
        mean[b, k, t], variance[b, k, t] = (mean[b, k, t] * kept + pull) * blend, blend
