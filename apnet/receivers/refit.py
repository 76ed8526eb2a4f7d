"""The joint MMSE estimate of one AP's channels, with soft symbols as further pilots."""

import numpy as np

from apnet.algebra.symbols import Symbols
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import conj, load, maximum, power
from apnet.lanes.layout import Lanes
from apnet.receivers.linear import solve_linear

_LOADING = 1e-12  # gives a singular correlation a Cholesky factor


class Refitter:
    """It writes each channel as a factor of its prior times a white vector, and solves for those.

    Uncorrelated antennas share one system of K unknowns; correlated ones make one of K M.
    """

    def __init__(self, observation: Observation, y: Lanes) -> None:
        self.y = y
        self.frames, self.antennas, _ = observation.y_data.shape
        self.pilots = layout.pack(observation.pilots, layout.COMPLEX)
        self.y_pilot = layout.pack(observation.y_pilot.swapaxes(1, 2), y.dtype)
        self.certain = layout.pack(np.ones(observation.y_pilot.shape[::2]))  # the pilots' weights
        self.factor = np.sqrt(observation.gain)[..., None, None]  # (F, K, 1, 1) or (F, K, M, M)
        if observation.correlation is not None:
            loaded = observation.correlation + _LOADING * np.eye(self.antennas)
            self.factor = self.factor * np.linalg.cholesky(loaded)

    def fit(self, symbols: Symbols, channel: Lanes) -> tuple[Lanes, Lanes]:
        """The new channels (B, K), and the sum (B,) of their errors' covariances."""
        gram = layout.zeros((*channel.shape, channel.shape[1]), layout.COMPLEX)
        match, weight = layout.zeros(channel.shape, channel.dtype), layout.empty(self.y.shape)
        _weigh_slots(symbols, channel, self.antennas, weight)
        _correlate(self.pilots, self.y_pilot, self.certain, gram, match)
        _correlate(symbols.mean, self.y, weight, gram, match)

        frames, users, rank, _ = self.factor.shape
        columns = self.factor.swapaxes(1, 2).reshape(frames, rank, users * rank)
        system = layout.unpack(gram, frames).repeat(rank, 1).repeat(rank, 2)
        system = layout.pack(system * (columns.conj().mT @ columns), layout.COMPLEX)
        sides = layout.unpack(match, frames).reshape(frames, users, rank, -1)
        white = (self.factor.conj().mT @ sides).reshape(frames, users * rank, -1)
        white = layout.pack(white, layout.COMPLEX)
        root = layout.unpack(solve_linear(system, white), frames)

        mean = self.factor @ layout.unpack(white, frames).reshape(sides.shape)
        by_user = root.reshape(frames, -1, users, rank).swapaxes(1, 2)
        scatter = (by_user @ self.factor.conj().mT).reshape(frames, -1, rank)
        error = scatter.conj().mT @ scatter
        if rank < self.antennas:
            error = error * np.eye(self.antennas)
        return (
            layout.pack(mean.reshape(frames, users, -1), channel.dtype),
            layout.pack(error, layout.hermitian(self.antennas)),
        )


@kernel
def _weigh_slots(symbols: Symbols, channel: Lanes, antennas: int, weight: Lanes) -> None:
    """One over a slot's noise per antenna, of which the symbols' uncertainty is a part."""
    for b, t in np.ndindex(weight.shape):
        doubt = load(0.0)
        for k in range(channel.shape[1]):
            variance = maximum(symbols.power[b, k, t] - power(symbols.mean[b, k, t]), 0)
            doubt += variance * power(channel[b, k])
        weight[b, t] = 1 / (1 + doubt * (1 / antennas))


@kernel
def _correlate(sent: Lanes, y: Lanes, weight: Lanes, gram: Lanes, match: Lanes) -> None:
    """Add some slots' part to the lower triangle of X* Xᵀ, and to X* Yᵀ."""
    blocks, users, slots = sent.shape
    for b in range(blocks):
        for k in range(users):
            for t in range(slots):
                weighted = conj(sent[b, k, t]) * weight[b, t]
                match[b, k] = match[b, k] + y[b, t] * weighted
                for j in range(k + 1):
                    gram[b, k, j] = gram[b, k, j] + weighted * sent[b, j, t]
