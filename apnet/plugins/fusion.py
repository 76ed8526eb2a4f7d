"""The base class of every fusion rule."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from apnet.core.arrays import Floats, Ints
from apnet.core.network import Network
from apnet.core.observation import Observation
from apnet.plugins.codec import BitWidths
from apnet.plugins.footprint import Footprint, MessageSizes, Trees

if TYPE_CHECKING:
    from apnet.plugins.port import Port, Rounds


class Fusion:
    """How one AP learns the network's total evidence. Annotated attributes are its settings.

    Each AP gets a new instance for each batch, which may keep messages between iterations.

    >>> import apnet
    >>> class OneHop(Fusion):
    ...     linear = True
    ...     def fuse(self, own, ap, network):
    ...         received = yield dict.fromkeys(network.neighbours[ap], own)
    ...         return own + sum(received.values())
    >>> results = apnet.simulate(receiver="vbep", fusion=OneHop, frames=1, quiet=True)
    >>> int(results.summary.messages_per_frame[0])  # 48 directed links, 20 iterations
    960
    """

    linear: ClassVar[bool] = False  # whether it only adds and scales, and so suits any codec
    uses_links: ClassVar[bool] = True  # if not, no topology applies to it
    uses_codec: ClassVar[bool] = True
    sums_at_once: ClassVar[bool] = False  # whether fusing the same evidence again adds nothing
    takes_clusters: ClassVar[bool] = False  # whether `connect` says which users to track
    forwards_samples: ClassVar[bool] = False  # whether `collect` takes the place of `fuse`
    takes_bits: ClassVar[BitWidths] = ()  # those of the setting `bits` that it takes, if not all
    batch_factor: ClassVar[int] = 1  # A rule of many small messages does better on larger batches.
    in_lanes: ClassVar[bool] = False  # whether it is compiled, and encodes its own packets

    def fuse(self, own: Any, ap: int, network: Network) -> Generator[Any, Any, Any]:
        """Return the total that goes with this AP's (F, K, T, S) evidence.

        Each yield is a round. It sends a table to any of the neighbours, through the codec, and is
        answered with the last one that arrived from each. A `Send` may be yielded too. In lanes,
        `own` is (rows, T, reals) records, and each yield is a `Round`.
        """
        raise NotImplementedError

    # Only a rule in lanes is asked to connect or collect.

    def connect(self, port: Port) -> Rounds[Ints | None]:
        """Get ready for the port's network, at the start and again after a failure.

        Returns the users that the AP is to track, (F, n), or None for all.
        """
        self.port = port
        yield from ()
        return None

    def collect(self, port: Port, own: Observation) -> Rounds[dict[int, Observation]]:
        """At a centre, the observations of all APs in its part, as decoded; elsewhere, none."""
        raise NotImplementedError

    # What the planner asks of a rule.

    @classmethod
    def counts_once_on(cls, network: Network) -> bool:
        """Whether no evidence is counted twice on this graph. Only a default rule is asked."""
        return False

    @classmethod
    def hops_to_cross(cls, network: Network) -> int:
        """The longest way that evidence must go, which sets the default of `rounds`."""
        return network.diameter

    def reduces_to(self, network: Network) -> str | None:
        """The name of a simpler rule that it equals on this graph, and that runs in its place."""
        return None

    def deciding_aps(self, network: Network, gain: Floats) -> Ints:
        """(D, K): where each user's symbols are scored. `gain` is (D, L, K), -1 at dead APs."""
        return np.asarray(gain.argmax(1))

    def trees_per_ap(self, network: Network, gain: Floats) -> Trees | None:
        """For gains (L, K) of one drop. None unless each user has a tree of its own."""
        return None

    def messages_held(self, network: Network, sizes: MessageSizes) -> Footprint:
        """The average AP's memory, counted in messages. By default, some for each neighbour."""
        degrees = np.array([len(others) for others in network.neighbours])
        held = degrees.mean() * (sizes.received + sizes.kept + sizes.under_way)
        return Footprint(held, 2 + degrees.max() * (sizes.received + sizes.payload))

    def table_bytes(self, network: Network) -> float:
        """The memory of what it works out once for the whole network."""
        return 0
