"""The textbook receiver: channels from the pilots, then MMSE detection over all APs' antennas.

The channels' errors are independent between APs. So the detector's Gram matrix and matched filter
are sums of one term from each AP, and only those terms cross the links.
"""

from dataclasses import dataclass

import numpy as np

from apnet.algebra.categorical import ratios_of_natural
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import dot, inverse, join, load, power, split
from apnet.lanes.layout import Lanes
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.requests import Estimate, Numbers, Steps
from apnet.receivers.common.compiled import CompiledReceiver
from apnet.receivers.common.detector import with_errors
from apnet.receivers.common.interference import hear_data
from apnet.receivers.common.pilot_message import despread_pilots, estimate_from_pilots
from apnet.receivers.linear import solve_linear

# In 32 bits, the rounding of a strong user's terms would bury a user 70 dB weaker.
_BITS = 64


@dataclass
class Mmse(CompiledReceiver):
    needs_links = True

    fuses_evidence = False

    def memory_footprint(self, size: Dimensions) -> Footprint:
        terms = size.users**2 + 2 * size.sent
        held = size.vector * size.symbols + size.hermitian * size.users + 2 * REAL * terms
        # The total, in lanes too; the Gram matrix and its root; the means and their naturals.
        solving = 2 * REAL * terms + 2 * COMPLEX * size.users**2 + (COMPLEX + 3 * REAL) * size.sent
        scratch = max(size.pilot_stage + 2 * size.vector * size.pilots, solving)
        return Footprint(size.lanes * held, size.lanes * scratch, size.frames * terms)

    def run(self, observation: Observation) -> Steps:
        frames, antennas, slots = observation.y_data.shape
        y, noise = hear_data(observation)
        channel, errors = estimate_from_pilots(despread_pilots(observation), antennas)
        blocks, users = channel.shape
        terms = layout.empty((blocks, users, users + 2 * slots))
        _project(y, channel, with_errors(noise, errors), terms)
        total = yield Numbers(layout.unpack(terms, frames).reshape(frames, -1), bits=_BITS)
        natural = _detect(layout.pack(total).reshape(terms.shape), slots)
        yield Estimate(channel, ratios_of_natural(natural, observation.constellation))


def _detect(terms: Lanes, slots: int) -> Lanes:
    """Each symbol's (η, λ): the unbiased estimate is η / λ, and its noise 1 / λ."""
    blocks, users, _ = terms.shape
    gram, mean = (layout.empty((blocks, users, n), layout.COMPLEX) for n in (users, slots))
    _arrange(terms, gram, mean)
    natural = layout.empty((*mean.shape, 3))
    _drop_prior(solve_linear(gram, mean), mean, natural)
    return natural


@kernel
def _project(y: Lanes, channel: Lanes, noise: Lanes, terms: Lanes) -> None:
    """Hᴴ N⁻¹ [H Y]. Of the Hermitian part, the imaginary numbers lie above the diagonal."""
    blocks, users = channel.shape
    for b in range(blocks):
        precision = inverse(noise[b])
        for k in range(users):
            combiner = precision @ channel[b, k]
            for j in range(k + 1):
                real, imag = split(dot(combiner, channel[b, j]))
                terms[b, j, k], terms[b, k, j] = imag, real
            for t in range(y.shape[1]):
                place = users + 2 * t
                terms[b, k, place], terms[b, k, place + 1] = split(dot(combiner, y[b, t]))


@kernel
def _arrange(terms: Lanes, gram: Lanes, match: Lanes) -> None:
    blocks, users, slots = match.shape
    for b, k in np.ndindex(blocks, users):
        for j in range(k + 1):
            gram[b, k, j] = join(terms[b, k, j], load(terms[b, j, k]) if j < k else load(0.0))
        for t in range(slots):
            match[b, k, t] = join(terms[b, k, users + 2 * t], terms[b, k, users + 2 * t + 1])


@kernel
def _drop_prior(root: Lanes, mean: Lanes, natural: Lanes) -> None:
    """Divide each symbol's posterior by its Gaussian prior."""
    blocks, users, slots = mean.shape
    for b, k in np.ndindex(blocks, users):
        variance = load(0.0)
        for i in range(k, users):
            variance += power(root[b, i, k])
        precision = 1 / variance
        for t in range(slots):
            natural[b, k, t, 0], natural[b, k, t, 1] = split(mean[b, k, t] * precision)
            natural[b, k, t, 2] = precision - 1
