"""The textbook receiver: channels from the pilots, then MMSE detection over all APs' antennas.

The channels' errors are independent between APs. So the detector's Gram matrix and matched filter
are sums of one term from each AP, and only those terms cross the links.
"""

from dataclasses import dataclass

from apnet.algebra.categorical import ratios_of_natural
from apnet.algebra.cholesky import factorise, inner, inverse_column, solve
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import dot, inverse, join, load, real_part, split
from apnet.lanes.layout import ComplexLanes, HermitianLanes, RealLanes, VectorLanes
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.requests import Estimate, Numbers, Steps
from apnet.receivers.common.compiled import CompiledReceiver
from apnet.receivers.common.detector import with_errors
from apnet.receivers.common.interference import pack_data
from apnet.receivers.common.pilot_message import estimate_from_pilots

# In 32 bits, the rounding of a strong user's terms would bury a user 70 dB weaker.
_BITS = 64


@dataclass
class Mmse(CompiledReceiver):
    """Centralised MMSE combining, as in chapter 5 of Demir, Björnson and Sanguinetti (2021)."""

    needs_links = True

    fuses_evidence = False

    def memory_footprint(self, size: Dimensions) -> Footprint:
        terms = size.users**2 + 2 * size.sent
        held = size.vector * size.symbols + size.hermitian * size.users + 2 * REAL * terms
        solving = REAL * (2 * terms + 3 * size.sent)  # The total, in lanes too, and the evidence.
        scratch = max(size.pilot_stage + 2 * size.vector * size.pilots, solving)
        factor = layout.LANES * COMPLEX * size.users**2
        return Footprint(size.lanes * held, size.lanes * scratch + factor, size.frames * terms)

    def run(self, observation: Observation) -> Steps:
        frames, _, slots = observation.y_data.shape
        y, noise = pack_data(observation)
        channel, errors = estimate_from_pilots(observation)
        blocks, users = channel.shape
        terms = layout.empty((blocks, users, users + 2 * slots))
        _project(y, channel, with_errors(noise, errors), terms)
        total = yield Numbers(layout.unpack(terms, frames).reshape(frames, -1), bits=_BITS)
        natural = layout.empty((blocks, users, slots, 3))
        work = layout.empty((users + 2, users), layout.COMPLEX)
        _detect(layout.pack(total).reshape(terms.shape), work, natural)
        yield Estimate(channel, ratios_of_natural(natural, observation.constellation))


@kernel
def _project(y: VectorLanes, channel: VectorLanes, noise: HermitianLanes, terms: RealLanes) -> None:
    """This AP's term Hᴴ N⁻¹ [H Y]. The Gram matrix has its imaginary parts above the diagonal."""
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
def _detect(terms: RealLanes, work: ComplexLanes, natural: RealLanes) -> None:
    """Each symbol's (η, λ): its posterior over its prior CN(0, 1).

    The posterior has covariance (I + Hᴴ N⁻¹ H)⁻¹, and its mean is that times Hᴴ N⁻¹ y.
    """
    blocks, users, slots, _ = natural.shape
    x, variance, factor = work[0], work[1], work[2:]
    for b in range(blocks):
        for k in range(users):
            for j in range(k + 1):
                factor[k, j] = join(terms[b, k, j], load(terms[b, j, k]) if j < k else load(0.0))
        factorise(factor, 1.0)
        for k in range(users):
            inverse_column(factor, k, x)
            variance[k] = inner(x, x, k, users)
        for t in range(slots):
            for k in range(users):
                x[k] = join(terms[b, k, users + 2 * t], terms[b, k, users + 2 * t + 1])
            solve(factor, x)
            for k in range(users):
                precision = 1 / real_part(variance[k])
                natural[b, k, t, 0], natural[b, k, t, 1] = split(x[k] * precision)
                natural[b, k, t, 2] = precision - 1
