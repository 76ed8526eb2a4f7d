"""What a world hands to the emulation, whether it is simulated or read from a capture."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.constellation import Constellation
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.core.observation import Observation


@dataclass(frozen=True)
class Signals:
    """A batch of frames at some of the APs. Only `observations` ever reaches a receiver."""

    observations: dict[int, Observation]  # by AP
    channels: dict[int, Complexes] | None  # by AP, (F, M, K), in the observations' units
    symbols: Ints | None  # (F, K, T): indices into the constellation
    gain: Floats  # (F, L, K): mean SNR per antenna at every AP; may be a broadcast view
    scale: Floats  # (F, K): a channel in the observations' units over the same before any power


class World(Hashable, Protocol):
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
    knows_channels: bool
    knows_symbols: bool
    notes: Sequence[str]  # what was read from users' files, a line each

    def user_positions(self, drop: int) -> Floats | None:
        """(K, 2) in metres, if known."""

    def scatter(self, frames: Frames, aps: Sequence[int]) -> Callable[[], Signals]:
        """A small picklable recipe for the signals of `aps`, to be called on the rank that
        hosts them: a simulation draws them there, and a capture's slices travel inside it.
        """


@dataclass(frozen=True)
class Stack:
    """A batch at A of the APs, as whole arrays. The priors are given for D drops, not F frames."""

    aps: Sequence[int]
    y_pilot: Complexes  # (A, F, M, P)
    y_data: Complexes  # (A, F, M, T)
    channels: Complexes | None  # (A, F, M, K)
    symbols: Ints | None  # (F, K, T)
    sequences: Complexes  # (G, P)
    pilot_index: Ints  # (F, K)
    scale: Floats  # (F, K)
    constellation: Constellation
    gain: Floats  # (D, L, K)
    correlation: Complexes | None  # (A, D, K, M, M)
    drop: Ints  # (F,): each frame's place among the D

    def only(self, aps: Sequence[int]) -> Stack:
        """A copy for some of the APs, out of a stack that holds them all."""
        names = ("y_pilot", "y_data", "channels", "correlation")
        parts = {name: getattr(self, name) for name in names}
        chosen = {name: part[list(aps)] for name, part in parts.items() if part is not None}
        return replace(self, aps=aps, **chosen)

    def signals(self) -> Signals:
        gain = self._by_frame(self.gain)
        observations = {
            ap: Observation(
                self.y_pilot[i],
                self.y_data[i],
                self.sequences,
                self.pilot_index,
                gain[:, ap].copy(),
                None if self.correlation is None else self._by_frame(self.correlation[i]),
                self.constellation,
            )
            for i, ap in enumerate(self.aps)
        }
        channels = (
            None if self.channels is None else dict(zip(self.aps, self.channels, strict=True))
        )
        return Signals(observations, channels, self.symbols, gain, self.scale)

    def _by_frame(self, by_drop: NDArray[Any]) -> NDArray[Any]:
        """Read-only, since it may be a view of what later batches use again."""
        rows = by_drop if len(by_drop) == 1 else by_drop[self.drop]
        return np.broadcast_to(rows, (len(self.drop), *by_drop.shape[1:]))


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
