"""Soft interference cancellation (step 1), and the update of the messages that it uses (step 6).

A user's *signal* is its part h x of the received vector y, in one slot.
"""

from typing import NamedTuple

import numpy as np

from apnet.algebra.gaussian import Moments
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.formula import formula
from apnet.lanes.functions import (
    inverse_if_definite,
    load,
    outer,
    sandwich,
    trace,
    where,
    zero_like,
)
from apnet.lanes.layout import HermitianLanes, VectorLanes
from apnet.lanes.matrices import Hermitian, Vector
from apnet.lanes.scalars import Real

# One user's covariance is later taken back out of the sum. This margin, of the size of the sum's
# rounding, keeps what remains positive definite at any SNR.
ROUNDING = 2e-15


class Signals(NamedTuple):
    """The received data, and the message CN(z, Z) about each user's signal."""

    y: VectorLanes  # (B, T)
    noise: HermitianLanes  # (B,): the covariance of noise and of users that are not tracked
    z: VectorLanes  # (B, K, T)
    z_cov: HermitianLanes  # (B, K, T): Z
    residual: VectorLanes  # (B, T): y less every z
    total_cov: HermitianLanes  # (B, T): the noise plus every Z


def pack_data(observation: Observation) -> tuple[VectorLanes, HermitianLanes]:
    """The received data slots (B, T), and the covariance (B,) of their noise."""
    frames, antennas, _ = observation.y_data.shape
    noise = layout.zeros((layout.blocks(frames),), layout.hermitian(antennas))
    if observation.interference is not None:
        noise = layout.pack(observation.interference.cumsum(1)[:, -1], noise.dtype)
    layout.parts(noise)[:, :: antennas + 1] += 1
    return layout.pack(observation.y_data.swapaxes(1, 2), layout.vector(antennas)), noise


def start_signals(observation: Observation, channel: Moments) -> Signals:
    """The messages while nothing is known of the symbols: z = 0 and Z = C + h hᴴ."""
    y, noise = pack_data(observation)
    antennas, slots = observation.y_data.shape[1:]
    messages = Moments.empty((*channel.mean.shape, slots), antennas)
    signals = Signals(y, noise, *messages, *Moments.empty(y.shape, antennas))
    _start(channel, signals)
    return signals


@kernel
def _start(channel: Moments, signals: Signals) -> None:
    for b, k in np.ndindex(channel.mean.shape):
        second_moment = channel.cov[b, k] + outer(channel.mean[b, k])
        for t in range(signals.y.shape[1]):
            signals.z[b, k, t] = zero_like(signals.y[b, t])
            signals.z_cov[b, k, t] = second_moment


@step
def sum_signals(signals: Signals, b: int) -> None:
    """Step 1, section 5.1, first half: y - Σ z and I + Σ Z over all users, in block b."""
    for t in range(signals.y.shape[1]):
        residual, total_cov = load(signals.y[b, t]), load(signals.noise[b])
        for k in range(signals.z.shape[1]):
            residual -= signals.z[b, k, t]
            total_cov += signals.z_cov[b, k, t]
        signals.residual[b, t] = residual
        signals.total_cov[b, t] = total_cov + ROUNDING * trace(total_cov)


@formula
def cancel_others(
    residual: Vector, total_cov: Hermitian, z: Vector, z_cov: Hermitian
) -> tuple[Vector, Hermitian]:
    """Step 1, second half: r = y - Σ z and N = I + Σ Z over the other users.

    It takes one user's own message back out of the sums, which is cheaper than summing again.
    """
    return residual + z, total_cov - z_cov


@formula
def divide_belief(
    z: Vector,
    z_cov: Hermitian,
    mean: Vector,
    cov: Hermitian,
    r: Vector,
    noise: Hermitian,
    damping: Real,
) -> tuple[Vector, Hermitian]:
    """The new message (z, Z), from a signal's belief CN(b, B) over CN(r, N); equation (110).

        z' = b + B (N - B)⁻¹ (b - r),    Z' = B + B (N - B)⁻¹ B

    The message moves the fraction `damping` of the way there. Where N - B is not positive
    definite the quotient is improper, and the old message stays.
    """
    gap, proper = inverse_if_definite(noise - cov)
    new_z = mean + cov @ (gap @ (mean - r))
    new_cov = cov + sandwich(cov, gap)
    return (
        where(proper, z + (new_z - z) * damping, z),
        where(proper, z_cov + (new_cov - z_cov) * damping, z_cov),
    )
