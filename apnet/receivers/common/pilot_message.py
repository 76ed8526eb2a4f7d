"""Step 2: the message about each channel from its prior and the pilots."""

from typing import NamedTuple

import numpy as np

from apnet.algebra.gaussian import Moments, Naturals, convert
from apnet.core.arrays import Complexes
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import anywhere, inverse, load, where, zero_like
from apnet.lanes.layout import HermitianLanes, RealLanes, VectorLanes

# Added to the prior's diagonal, in proportion to the gain and outright, so that a singular
# covariance and a gain of zero have an inverse.
_LOADING = 1e-12
_LEAST_GAIN = 1e-60


class Pilots(NamedTuple):
    """Each user's prior and despread pilot, as (B, K) arrays, and work space for one block."""

    sequence: RealLanes  # which pilot the user sends
    prior: HermitianLanes  # Ξ⁻¹
    despread: VectorLanes  # the sum of the channels that share the user's pilot, plus noise
    noise: HermitianLanes  # the covariance of that noise
    work: Moments  # (K,): each channel given its prior and the data alone


def despread_pilots(observation: Observation) -> Pilots:
    """Correlate the received pilots with each user's sequence, and invert the priors."""
    frames, antennas, _ = observation.y_pilot.shape
    vector, matrix = layout.vector(antennas), layout.hermitian(antennas)
    index = layout.pack(observation.pilot_index)
    prior, despread, noise = (layout.empty(index.shape, k) for k in (matrix, vector, matrix))
    pilots = Pilots(index, prior, despread, noise, Moments.empty(index.shape[1:], antennas))
    y = layout.pack(observation.y_pilot.swapaxes(1, 2), vector)
    _despread(y, np.ascontiguousarray(observation.sequences), pilots)
    if observation.interference is not None:
        contamination = observation.interference[
            np.arange(frames)[:, None], observation.pilot_index
        ]
        layout.parts(pilots.noise)[...] += layout.parts(layout.pack(contamination, matrix))
    correlated = observation.correlation is not None
    if observation.correlation is not None:
        pilots = pilots._replace(prior=layout.pack(observation.correlation, matrix))
    _invert_prior(layout.pack(observation.gain), correlated, pilots.prior)
    return pilots


def start_channels(observation: Observation) -> tuple[Pilots, Moments, Naturals, Naturals]:
    """Before any data: the pilots, the channels' belief, their message, and the data's of zero."""
    pilots, antennas = despread_pilots(observation), observation.y_pilot.shape[1]
    from_pilots, from_data = (Naturals.zeros(pilots.sequence.shape, antennas) for _ in range(2))
    belief = Moments.empty(pilots.sequence.shape, antennas)
    _update_channels(pilots, from_data, from_pilots, belief)
    return pilots, belief, from_pilots, from_data


def estimate_from_pilots(observation: Observation) -> Moments:
    """Each channel's MMSE estimate and its error covariance, as (B, K) arrays."""
    return start_channels(observation)[1]


@kernel
def _despread(y: VectorLanes, sequences: Complexes, pilots: Pilots) -> None:
    for b in range(len(y)):
        for g in range(len(sequences)):
            total, energy = zero_like(y[b, 0]), 0.0
            for p in range(y.shape[1]):
                total += y[b, p] * sequences[g, p].conjugate()
                energy += sequences[g, p].real ** 2 + sequences[g, p].imag ** 2
            noise = zero_like(pilots.noise[b, 0]) + 1 / energy
            for k in range(pilots.sequence.shape[1]):
                sends = pilots.sequence[b, k] == g
                if anywhere(sends):
                    pilots.despread[b, k] = where(
                        sends, total * (1 / energy), pilots.despread[b, k]
                    )
                    pilots.noise[b, k] = where(sends, noise, pilots.noise[b, k])


@kernel
def _invert_prior(gain: RealLanes, correlated: bool, prior: HermitianLanes) -> None:
    """Write Ξ⁻¹. On entry, `prior` holds the antennas' correlation, if they have one."""
    for b, k in np.ndindex(gain.shape):
        if correlated:
            prior[b, k] = inverse((prior[b, k] + _LOADING) * gain[b, k] + _LEAST_GAIN)
        else:
            prior[b, k] = zero_like(prior[b, k]) + 1 / (gain[b, k] + _LEAST_GAIN)


@step
def update_pilot_message(pilots: Pilots, data: Naturals, message: Naturals, b: int) -> None:
    """Step 2, equations (98) to (102): the `message` (ηp, Λp) about each channel, in block b.

    With (m_j, C_j) a channel's moments from its prior and the `data`, and j over the other users
    of k's pilot:

        N = noise + Σ C_j,    Λp = Ξ⁻¹ + N⁻¹,    ηp = N⁻¹ (despread pilot - Σ m_j)
    """
    users, work = pilots.sequence.shape[1], pilots.work
    for k in range(users):  # (102)
        precision = pilots.prior[b, k] + data.lam[b, k]
        work.mean[k], work.cov[k] = convert(data.eta[b, k], precision)
    for k in range(users):  # (100), (101)
        rest, noise = load(pilots.despread[b, k]), load(pilots.noise[b, k])
        for j in range(users):
            shared = pilots.sequence[b, j] == pilots.sequence[b, k]
            if j != k and anywhere(shared):
                weight = where(shared, 1.0, 0.0)
                rest -= work.mean[j] * weight
                noise += work.cov[j] * weight
        message.eta[b, k], precision = convert(rest, noise)  # (98), (99)
        message.lam[b, k] = pilots.prior[b, k] + precision


@step
def update_channel_belief(
    pilots: Pilots, data: Naturals, message: Naturals, belief: Moments, b: int
) -> None:
    """Step 2, and then (108): the channel's belief, as the product of the two messages."""
    update_pilot_message(pilots, data, message, b)
    for k in range(pilots.sequence.shape[1]):
        eta, lam = message.eta[b, k] + data.eta[b, k], message.lam[b, k] + data.lam[b, k]
        belief.mean[b, k], belief.cov[b, k] = convert(eta, lam)


@kernel
def _update_channels(pilots: Pilots, data: Naturals, message: Naturals, belief: Moments) -> None:
    for b in range(len(pilots.sequence)):
        update_channel_belief(pilots, data, message, belief, b)
