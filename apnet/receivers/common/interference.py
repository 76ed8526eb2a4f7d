"""Soft interference cancellation: the messages about each user's part of the received signal."""

from typing import NamedTuple

import numpy as np

from apnet.algebra.gaussian import Moments
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.formula import formula
from apnet.lanes.functions import inverse_if_definite, load, outer, trace, where, zero_like
from apnet.lanes.layout import Lanes
from apnet.lanes.matrices import Hermitian, Vector
from apnet.lanes.scalars import Real

# One user's covariance is later taken back out of the sum. This margin, of the size of the sum's
# rounding, keeps what remains positive definite at any SNR.
ROUNDING = 2e-15


class Mixture(NamedTuple):
    """The received data, and what is believed of their parts."""

    y: Lanes  # (B, T)
    noise: Lanes  # (B,): the covariance of all that is not tracked
    z: Lanes  # (B, K, T): the mean of the message about a user's signal
    z_cov: Lanes  # (B, K, T)
    residual: Lanes  # (B, T): y less every z
    spread: Lanes  # (B, T): the noise plus every z_cov


def hear_data(observation: Observation) -> tuple[Lanes, Lanes]:
    """The data slots (B, T), and the covariance (B,) of their noise."""
    frames, antennas, _ = observation.y_data.shape
    noise = layout.zeros((layout.blocks(frames),), layout.hermitian(antennas))
    if observation.interference is not None:
        noise = layout.pack(observation.interference.cumsum(1)[:, -1], noise.dtype)
    layout.parts(noise)[:, :: antennas + 1] += 1
    return layout.pack(observation.y_data.swapaxes(1, 2), layout.vector(antennas)), noise


def start_mixture(observation: Observation, channel: Moments) -> Mixture:
    """The messages that a channel belief implies while nothing is known of the symbols."""
    y, noise = hear_data(observation)
    antennas, slots = observation.y_data.shape[1:]
    signals = Moments.empty((*channel.mean.shape, slots), antennas)
    mixture = Mixture(y, noise, *signals, *Moments.empty(y.shape, antennas))
    _start(channel, mixture)
    return mixture


@kernel
def _start(channel: Moments, mixture: Mixture) -> None:
    for b, k in np.ndindex(channel.mean.shape):
        second_moment = channel.cov[b, k] + outer(channel.mean[b, k])
        for t in range(mixture.y.shape[1]):
            mixture.z[b, k, t] = zero_like(mixture.y[b, t])
            mixture.z_cov[b, k, t] = second_moment


@step
def add_up(mixture: Mixture, b: int) -> None:
    """Bring one block's `residual` and `spread` up to date."""
    for t in range(mixture.y.shape[1]):
        residual, spread = load(mixture.y[b, t]), load(mixture.noise[b])
        for k in range(mixture.z.shape[1]):
            residual -= mixture.z[b, k, t]
            spread += mixture.z_cov[b, k, t]
        mixture.residual[b, t] = residual
        mixture.spread[b, t] = spread + ROUNDING * trace(spread)


@formula
def cancel_others(
    residual: Vector, spread: Hermitian, z: Vector, z_cov: Hermitian
) -> tuple[Vector, Hermitian]:
    """Section 5.1: what is left of y for one user, and the covariance of the noise in it."""
    return residual + z, spread - z_cov


@formula
def update_signal(
    z: Vector,
    z_cov: Hermitian,
    mean: Vector,
    cov: Hermitian,
    rest: Vector,
    noise: Hermitian,
    damping: Real,
) -> tuple[Vector, Hermitian]:
    """(110): move toward the belief CN(mean, cov) over CN(rest, noise), where that is proper."""
    gap, proper = inverse_if_definite(noise - cov)
    new_z = mean + cov @ (gap @ (mean - rest))
    new_cov = cov + cov.around(gap)
    return (
        where(proper, z + (new_z - z) * damping, z),
        where(proper, z_cov + (new_cov - z_cov) * damping, z_cov),
    )
