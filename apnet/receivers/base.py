"""What a receiver is."""

from typing import Any, ClassVar, Literal, NamedTuple

from numpy.typing import NDArray

from apnet.constellation import Constellation
from apnet.observation import Observation
from apnet.receivers.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.terms import Form, Steps


class Schedule(NamedTuple):
    """How often a receiver's run yields an `Estimate`, and how often `Evidence`."""

    iterations: int
    fusions: int


class Receiver:
    """An algorithm. Subclasses are frozen dataclasses, whose fields are the settings they use."""

    sums_numbers: ClassVar[bool] = False  # whether it asks for exact sums
    takes_clusters: ClassVar[bool] = False  # whether it heeds `Observation.interference`
    fixed_evidence: ClassVar[bool] = False  # whether its iterations only fuse the same again

    def schedule(self) -> Schedule | None:
        """None if only running it can tell."""
        iterations = getattr(self, "iterations", None) or 1
        return Schedule(iterations, fusions=iterations)

    def form(self, constellation: Constellation) -> Form | None:
        """That of its evidence; None if it asks for no fusion."""
        return Form.NATURAL

    def check_size(self, users: int, correlated_antennas: int) -> None:
        """Raise an InputError if it cannot take so many. Uncorrelated antennas count as one."""

    def footprint(self, size: Dimensions) -> Footprint:
        """Its memory. This is a guess for NumPy code, which works on a copy of its observation.

        Such code holds a few tables (its evidence, the total, and steps between), and a covariance
        for each user. For a moment it needs more tables, and two Gram matrices.
        """
        table, slots = REAL * len(size.constellation) * size.sent, size.pilots + size.symbols
        held = size.observation + 4 * table + size.users * (size.gaussian + COMPLEX * slots)
        scratch = 3 * table + 2 * COMPLEX * size.users**2
        return Footprint(size.frames * held, size.frames * scratch)

    def run(self, observation: Observation) -> Steps:
        """One AP's work on a batch. Every AP must make the same requests in the same order."""
        raise NotImplementedError

    def run_for(self, observation: Observation, wanted: Form) -> Steps:
        """The same, for a receiver that can save the codec work by giving the `wanted` form."""
        return self.run(observation)


class Bound(Receiver):
    """A receiver that is told one part of the truth, and no other."""

    # Its AP's channel (F, M, K), or the symbols (F, K, T) as indices into the constellation.
    needs: ClassVar[Literal["channel", "symbols"]]

    def run_knowing(self, observation: Observation, known: NDArray[Any]) -> Steps:
        raise NotImplementedError
