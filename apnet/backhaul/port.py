"""A node's side of the backhaul. Protocols are generators that yield one `Round` at a time."""

from collections.abc import Generator
from enum import Enum, auto
from typing import NamedTuple

from apnet.arrays import Bools, Ints
from apnet.network import Network
from apnet.packet import Packets


class Service(Enum):
    BEST_EFFORT = auto()  # Links may lose or delay the messages.
    RELIABLE = auto()  # Each message is repeated until it arrives, within the round.
    SET_UP = auto()  # Reliable, and sent once a drop.


class Round(NamedTuple):
    """One exchange, in which every AP takes part. It is answered with the packets that arrive."""

    packets: Packets
    service: Service = Service.BEST_EFFORT


type Rounds[T] = Generator[Round, Packets, T]


class Port(NamedTuple):
    """Where a node stands in the network, and how its batch is made up."""

    ap: int
    network: Network
    drop_of: Ints  # (F,): the place of each frame's drop among those of the batch
    samples: Ints  # a frame of each of those drops
    opens_drop: Bools  # (F,): the frames that pay for their drop's set-up
    fusions_left: int  # that the receiver will ask for on this network

    @property
    def frames(self) -> int:
        return len(self.drop_of)
