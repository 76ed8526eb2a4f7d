"""The terms in which a receiver says how much memory it takes."""

from dataclasses import dataclass
from typing import NamedTuple

from apnet.algebra import layout
from apnet.constellation import Constellation

REAL, COMPLEX = 8, 16  # bytes


class Footprint(NamedTuple):
    """One AP's memory for a batch, without its observation, its evidence and its last estimate."""

    held: float  # bytes between rounds, which the APs of a process hold all at once
    scratch: float = 0  # further bytes for a moment, at one AP at a time
    summed: float = 0  # the numbers in its largest exact sum


@dataclass(frozen=True)
class Dimensions:
    """Of one AP's batch. The properties that give bytes are for one frame."""

    frames: int
    antennas: int
    users: float  # that an AP tracks, on average
    pilots: int
    symbols: int
    correlated: bool
    constellation: Constellation

    @property
    def lanes(self) -> int:
        """The frames for which an array of lanes has room."""
        return layout.LANES * layout.blocks(self.frames)

    @property
    def span(self) -> int:
        """How many of a user's antennas must be estimated jointly."""
        return self.antennas if self.correlated else 1

    @property
    def sent(self) -> float:
        """The data symbols of a frame."""
        return self.users * self.symbols

    @property
    def ratios(self) -> int:
        """The reals in a belief about one symbol."""
        return len(self.constellation) - 1

    @property
    def naturals(self) -> int:
        """The reals in natural evidence on one symbol."""
        return 2 if self.constellation.constant_modulus else 3

    @property
    def vector(self) -> int:
        return COMPLEX * self.antennas

    @property
    def hermitian(self) -> int:
        return REAL * self.antennas**2

    @property
    def gaussian(self) -> int:
        return self.vector + self.hermitian

    @property
    def correlation(self) -> float:
        return self.correlated * self.users * COMPLEX * self.antennas**2

    @property
    def observation(self) -> float:
        samples = self.vector * (self.pilots + self.symbols)
        return samples + 2 * REAL * self.users + self.correlation

    @property
    def pilot_stage(self) -> float:
        """`Pilots`, and the three Gaussians of `start_channels`."""
        return self.users * (REAL + self.hermitian + 4 * self.gaussian)
