"""The terms in which a part says how much memory it takes."""

from dataclasses import dataclass
from typing import NamedTuple

from apnet.constellation import Constellation
from apnet.lanes import layout

REAL, COMPLEX = 8, 16  # bytes


class Footprint(NamedTuple):
    """One AP's memory for a batch, without its observation, its evidence and its last estimate."""

    held: float  # bytes between rounds, which the APs of a process hold all at once
    scratch: float = 0  # further bytes for a moment, at one AP at a time
    summed: float = 0  # the numbers in its largest exact sum


class Trees(NamedTuple):
    """In how many users' trees an AP is, on average."""

    users: float
    ends: float  # of those trees' links


class MessageSizes(NamedTuple):
    """What one link takes, as shares of an AP's evidence in doubles."""

    received: float  # the last message that arrived
    kept: float  # the encoder's copy of the last that it sent
    payload: float
    under_way: float  # the payloads in transit
    last_total: float  # A tree's new total lies beside the last one, if there was one.
    tree_ends: float  # the average user's tree's links at an AP
    indices: float  # that pick a link's records out of the evidence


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
        return self.constellation.natural_reals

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
