"""Pilot assignment and power control."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apnet.algebra.draws import Frames, Purpose, shared
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.lanes.compiler import kernel


@dataclass(frozen=True)
class Pilots:
    """Rows of the DFT matrix, and the rule that hands them out."""

    length: int
    users: int
    assignment: str

    @cached_property
    def sequences(self) -> Complexes:
        """(G, P): those that may be in use."""
        count = self.length if self.assignment == "random" else min(self.length, self.users)
        return np.fft.fft(np.eye(count, self.length))

    def assign(self, snr: Floats, seed: int, drops: Ints) -> Ints:
        """(D, K), given each link's mean SNR as (D, L, K)."""
        count = len(self.sequences)
        if self.assignment == "random":
            draws = shared(seed, Purpose.PILOTS, Frames.first_of(drops), self.users)
            return (count * draws).astype(np.int64)
        index = np.tile(np.arange(self.users) % count, (len(drops), 1))
        if self.assignment == "greedy":
            rows, strongest = np.arange(len(drops)), snr.argmax(axis=1)
            for k in range(count, self.users):
                # Each pilot's power at this user's strongest AP, from the users before it.
                bins = index[:, :k] + count * rows[:, None]
                pilot_power = np.bincount(bins.ravel(), snr[rows, strongest[:, k], :k].ravel())
                index[:, k] = pilot_power.reshape(-1, count).argmin(axis=1)
        return index


@dataclass(frozen=True)
class Power:
    """Fractional power control: p_k = p (min_j Σ_l gain_lj / Σ_l gain_lk) ** control."""

    level: float  # p over the noise power or, if `is_target`, the mean SNR that p must give
    is_target: bool
    control: float

    def over_noise(self, gains: Floats) -> Floats:
        """(D, K): each user's power over the noise power, given gains as (D, L, K)."""
        powers = np.ones((len(gains), gains.shape[2]))
        if self.control:
            _even_out(powers, gains, self.control)
        if self.is_target:
            _normalise(powers, gains.max(axis=1))
        return self.level * powers


@kernel
def _even_out(powers: Floats, gains: Floats, control: float) -> None:
    for d in range(len(gains)):
        weakest = math.inf
        for k in range(gains.shape[2]):
            total = 0.0
            for ap in range(gains.shape[1]):
                total += gains[d, ap, k]
            powers[d, k] = total
            if total > 0:  # A user with no gain at all must not turn the others off.
                weakest = min(weakest, total)
        for k in range(gains.shape[2]):
            powers[d, k] = (weakest / powers[d, k]) ** control if powers[d, k] > 0 else 1.0


@kernel
def _normalise(powers: Floats, strongest: Floats) -> None:
    """Scale each drop so that the users with any gain average 0 dB at their strongest AP."""
    for d in range(len(powers)):
        total, in_range = 0.0, 0
        for k in range(powers.shape[1]):
            if strongest[d, k] > 0:
                total, in_range = total + math.log(powers[d, k] * strongest[d, k]), in_range + 1
        for k in range(powers.shape[1]):
            powers[d, k] *= math.exp(-total / max(in_range, 1))
