"""What a world hands to the emulation, whether it is simulated or read from a capture."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.constellation import Constellation
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.core.observation import Observation


@dataclass(frozen=True)
class Signals:
    """A batch of F frames at A of the L APs. Only `observations` ever reaches a receiver.

    The priors have D rows: one for all frames, one for each, or those that `prior_row` picks.
    """

    aps: Sequence[int]
    y_pilot: Complexes  # (A, F, M, P)
    y_data: Complexes  # (A, F, M, T)
    h: Complexes | None  # (A, F, M, K): the true channels, in the observations' units
    symbols: Ints | None  # (F, K, T): indices into the constellation
    sequences: Complexes  # (G, P)
    pilot_index: Ints  # (F, K)
    scale: Floats  # (F, K): a channel in the observations' units over the same before any power
    constellation: Constellation
    snr: Floats  # (D, L, K): the mean per antenna, at every AP
    correlation: Complexes | None  # (A, D, K, M, M)
    priors_vary: bool  # whether they differ within any drop of the world, in this batch or not
    prior_row: Ints | None = None  # (F,)

    def __call__(self) -> Signals:
        """Signals that were read from a capture are their own recipe."""
        return self

    @cached_property
    def gain(self) -> Floats:
        """(F, L, K): `snr` for each frame."""
        return self._by_frame(self.snr)

    @cached_property
    def channels(self) -> dict[int, Complexes] | None:
        """`h` by AP."""
        return None if self.h is None else dict(zip(self.aps, self.h, strict=True))

    @cached_property
    def observations(self) -> dict[int, Observation]:
        return {
            ap: Observation(
                self.y_pilot[i],
                self.y_data[i],
                self.sequences,
                self.pilot_index,
                self.gain[:, ap].copy(),
                None if self.correlation is None else self._by_frame(self.correlation[i]),
                self.constellation,
            )
            for i, ap in enumerate(self.aps)
        }

    def _by_frame(self, prior: NDArray[Any]) -> NDArray[Any]:
        """Read-only, since it may be a view of what later batches use again."""
        rows = prior if self.prior_row is None or len(prior) == 1 else prior[self.prior_row]
        return np.broadcast_to(rows, (len(self.scale), *prior.shape[1:]))


class World(ABC):
    """The source of one point's frames. It lives on the coordinator."""

    aps: int
    antennas: int
    users: int
    pilots: int
    symbols: int
    drops: int
    frames: int  # of its longest drop
    drop_lengths: Ints  # (D,): the frames of each drop
    constellation: Constellation
    amplitude: float  # a symbol in the user's units over the same in the constellation's
    noise_power: float  # per antenna, in the user's units
    ap_positions: Floats  # (L, 2), metres
    ap_names: Sequence[str] | None  # from a file of positions
    period: float | None  # the side in metres at which the area wraps around, if it does
    correlated: bool  # whether observations carry a correlation
    priors_vary: bool  # whether priors differ between the frames of any drop
    knows_channels = True
    knows_symbols = True
    notes: Sequence[str]  # what was read from users' files, a line each

    def user_positions(self, drop: int) -> Floats | None:
        """(K, 2) in metres, if known."""
        return None

    @abstractmethod
    def scatter(self, frames: Frames, aps: Sequence[int]) -> Callable[[], Signals]:
        """A small picklable recipe for the signals of `aps`, to be called on the rank that
        hosts them: a simulation draws them there, and a capture's slices travel inside it.
        """


def snr_note(gain: Floats) -> str:
    """A notice that sums up the mean SNRs per antenna, (F, L, K)."""
    strongest = gain.max(axis=1)
    if not strongest.any():
        return "No AP receives any user: every gain is zero"
    levels = 10 * np.log10(strongest[strongest > 0])
    missing = "" if strongest.all() else "; some users have no gain at any AP"
    return (
        f"The users' SNR per antenna at their strongest AP is {levels.mean():.1f} dB on average, "
        f"from {levels.min():.1f} to {levels.max():.1f}{missing}"
    )
