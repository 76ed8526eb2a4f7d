"""The joint MMSE estimate of all of an AP's channels, given what was sent in all N = P + T slots.

Each channel is written as h = R w, where R Rᴴ is its prior Ξ and w is white, so a singular prior
needs no inverse. With G = E[X* Xᵀ], the posterior of w has

    precision A = I + Rᴴ (G ⊗ I) R,    mean A⁻¹ Rᴴ vec(X* Yᵀ).

Uncorrelated antennas are M right-hand sides of one K x K system, and correlated ones are one side
of a KM x KM system. So each user has a *span* of 1 or M unknowns, and there are M / span sides.
"""

from typing import NamedTuple

import numpy as np

from apnet.algebra.cholesky import cholesky, factorise, inner, solve, solve_lower
from apnet.core.arrays import Complexes, Floats
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import conj, load
from apnet.lanes.layout import COMPLEX, ComplexLanes, RealLanes, VectorLanes

_LEAST_GAIN = 1e-60  # gives a prior of zero a Cholesky factor


class ChannelFit(NamedTuple):
    """The data of a batch's fit, its result, and work space for one block."""

    y: ComplexLanes  # (B, M, N)
    x: ComplexLanes  # (B, K, N): the pilots, then the symbols' means
    root: ComplexLanes  # (B, K, span, span): R, in the lower triangle
    channel: ComplexLanes  # (B, K, M): the posterior mean of h
    variance: RealLanes  # (K,): the sum of the variances of a user's symbols; zero unless set
    factor: ComplexLanes  # (K span, K span): Cholesky's factor of A
    white: ComplexLanes  # (sides, K span): the posterior mean of w

    @classmethod
    def of(
        cls, observation: Observation, symbols: ComplexLanes, floor: Floats | float = 0
    ) -> ChannelFit:
        """Set up a fit to symbols (B, K, T). `floor` (F, K, 1, 1) adds to the priors' diagonals."""
        correlated = observation.correlation is not None
        prior = observation.covariance if correlated else observation.gain[..., None, None]
        root = cholesky(np.asarray(prior + floor * np.eye(prior.shape[2]), complex), _LEAST_GAIN)
        y = layout.pack(np.concatenate([observation.y_pilot, observation.y_data], axis=2), COMPLEX)
        (blocks, users, span, _), (_, antennas, slots) = root.shape, y.shape
        x, pilots = layout.empty((blocks, users, slots), COMPLEX), observation.y_pilot.shape[2]
        layout.parts(x)[:, :, :pilots] = layout.parts(layout.pack(observation.pilots, COMPLEX))
        layout.parts(x)[:, :, pilots:] = layout.parts(symbols)
        channel, size = layout.empty((blocks, users, antennas), COMPLEX), users * span
        work = (layout.empty((rows, size), COMPLEX) for rows in (size, antennas // span))
        return cls(y, x, root, channel, layout.zeros((users,)), *work)

    def vectors(self) -> VectorLanes:
        """A view of `channel` as (B, K) vectors."""
        return np.ndarray(self.channel.shape[:2], layout.vector(self.y.shape[1]), self.channel)


@step
def fit_block(fit: ChannelFit, b: int) -> None:
    """Find one block's `channel`, and leave its `factor` and `white` in the work space."""
    y, x, root, channel = fit.y[b], fit.x[b], fit.root[b], fit.channel[b]
    (users, slots), span = x.shape, root.shape[1]
    for k in range(users):
        for j in range(k + 1):
            gram = inner(x[k], x[j], 0, slots) + (load(fit.variance[k]) if j == k else load(0.0))
            for m, n in np.ndindex(span, span):
                overlap = inner(root[k, :, m], root[j, :, n], max(m, n), span)
                fit.factor[k * span + m, j * span + n] = gram * overlap
        for m in range(len(y)):  # For now, `channel` holds X* Yᵀ.
            channel[k, m] = inner(x[k], y[m], 0, slots)
    factorise(fit.factor, 1.0)
    for side in range(len(fit.white)):
        w = fit.white[side]
        for k, m in np.ndindex(users, span):
            w[k * span + m] = inner(root[k, :, m], channel[k, side:], m, span)
        solve(fit.factor, w)
        for k, m in np.ndindex(users, span):
            h = load(0j)
            for n in range(m + 1):
                h += root[k, m, n] * w[k * span + n]
            channel[k, side + m] = h


@step
def add_error_covariance(fit: ChannelFit, b: int, work: ComplexLanes, total: ComplexLanes) -> None:
    """After `fit_block`, add each user's posterior covariance R (A⁻¹)_kk Rᴴ to `total`.

    `total` is (span, span), and `work` is (span, K span).
    """
    span, size = work.shape
    for k in range(size // span):
        first = k * span
        for m in range(span):
            for i in range(first, size):
                work[m, i] = conj(fit.root[b, k, m, i - first]) if i <= first + m else load(0j)
            solve_lower(fit.factor, work[m], first)
        for m, n in np.ndindex(span, span):
            total[m, n] += inner(work[m], work[n], first, size)


def fit_known_symbols(observation: Observation, symbols: Complexes) -> VectorLanes:
    """The posterior mean (B, K) of the channels, given the data symbols (F, K, T)."""
    _, users, slots = symbols.shape
    if users > observation.y_pilot.shape[2] + slots:
        channel = _dual_form(observation, symbols)
        return layout.pack(channel, layout.vector(channel.shape[2]))
    fit = ChannelFit.of(observation, layout.pack(symbols, COMPLEX))
    _fit_all(fit)
    return fit.vectors()


@kernel
def _fit_all(fit: ChannelFit) -> None:
    for b in range(len(fit.y)):
        fit_block(fit, b)


def _dual_form(observation: Observation, symbols: Complexes) -> Complexes:
    """The same mean (F, K, M) as Ξ X* (I + Xᵀ Ξ X*)⁻¹ Yᵀ, whose system does not grow with K."""
    x = np.concatenate([observation.pilots, symbols], axis=2)
    y = np.concatenate([observation.y_pilot, observation.y_data], axis=2)
    correlated = observation.correlation is not None
    prior = observation.covariance if correlated else observation.gain[..., None, None]
    (frames, users, slots), span = x.shape, prior.shape[2]
    size = slots * span
    weighted = prior[:, :, :, None] * x.conj()[:, :, None, :, None]
    system = (x.mT @ weighted.reshape(frames, users, -1)).reshape(frames, size, size)
    whitened = np.linalg.solve(np.eye(size) + system, y.mT.reshape(frames, size, -1))
    return np.asarray(weighted.reshape(frames, -1, size) @ whitened).reshape(frames, users, -1)
