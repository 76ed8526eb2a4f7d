"""What users' own receivers, fusion rules and codecs are written against; see docs/extending.md.

Arrays are plain NumPy, with F frames, M antennas, K users, T data slots and S points. A *table*
is an array whose last axis holds the log-probabilities of the S points, up to a constant.
"""

from collections.abc import Generator
from typing import Any, ClassVar, NamedTuple

from apnet.arrays import Bools, Complexes, Floats
from apnet.errors import InputError
from apnet.network import Network
from apnet.observation import Observation
from apnet.settings.declare import setting
from apnet.terms import Numbers

__all__ = [
    "Codec",
    "Estimate",
    "Evidence",
    "Fusion",
    "InputError",
    "Network",
    "Numbers",
    "Observation",
    "Receiver",
    "setting",
]


class Evidence(NamedTuple):
    """This AP's word on every symbol. The answer is the network's total, a table of that shape."""

    table: Floats  # (F, K, T, S)


class Estimate(NamedTuple):
    """Ends an iteration, and is scored."""

    channel: Complexes  # (F, M, K), in the units of the observation
    belief: Floats | None = None  # an (F, K, T, S) table; its largest entries are the decisions


class Receiver:
    """Each AP gets a new instance for each batch of frames. Annotated attributes are settings."""

    fuses_evidence: ClassVar[bool] = True  # if not, no fusion rule or codec applies to it
    takes_clusters: ClassVar[bool] = False  # whether it heeds `Observation.interference`

    def run(self, observation: Observation) -> Generator[Evidence | Numbers | Estimate, Any]:
        """One AP's work on a batch. Every AP must yield the same kinds in the same order."""
        raise NotImplementedError


class Fusion:
    """Each AP gets a new instance for each batch, which may keep messages between iterations."""

    # Whether it only adds and scales, and so can fuse natural parameters in place of tables.
    linear: ClassVar[bool] = False

    def fuse(
        self, own: Floats, ap: int, network: Network
    ) -> Generator[dict[int, Floats], dict[int, Floats], Floats]:
        """Return the total that goes with this AP's (F, K, T, S) evidence.

        Each yield is a round: it sends a table to any of the neighbours, and is answered with
        the last one that arrived from each.
        """
        raise NotImplementedError


class Codec:
    """Writes and reads one frame's message on one link. It keeps nothing between calls."""

    def encode(self, table: Floats) -> bytes | Bools:
        """The bytes or bits of a (users, T, S) table. An empty message is not sent."""
        raise NotImplementedError

    def decode(self, data: Any, shape: tuple[int, int, int]) -> Floats:
        """The table of the given shape, from what `encode` returned."""
        raise NotImplementedError
