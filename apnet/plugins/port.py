"""An AP's side of the backhaul. Protocols are generators that yield one `Round` at a time."""

from collections.abc import Generator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from numpy.typing import NDArray

from apnet.constellation import Constellation
from apnet.core.arrays import Bools, Floats, Ints
from apnet.core.network import Network
from apnet.core.packet import Packet, Packets, bits_each, pack_array, unpack_array
from apnet.lanes.layout import RealLanes
from apnet.plugins.codec import Codec
from apnet.plugins.link import LinkEncoder, LinkEnd, MessageLayout, Role
from apnet.plugins.part import Part
from apnet.plugins.plain.codec import BatchEncoder, FrameEncoder
from apnet.plugins.requests import Send


class Service(Enum):
    BEST_EFFORT = auto()  # Links may lose or delay the messages.
    RELIABLE = auto()  # Each message is repeated until it arrives, within the round.
    SET_UP = auto()  # Reliable, and sent once a drop.
    DIRECT = auto()  # Reliable, and of arrays that a part sends itself.


class Round(NamedTuple):
    """One exchange, in which every AP takes part. It is answered with the packets that arrive."""

    packets: Packets
    service: Service = Service.BEST_EFFORT

    @classmethod
    def of(cls, packets: Mapping[int, Packet | None]) -> Round:
        """Of encoders' packets, where None is silence."""
        return cls({n: packet for n, packet in packets.items() if packet is not None})


type Rounds[T] = Generator[Round, Packets, T]


class Port(NamedTuple):
    """Where an AP stands in the network, and how its batch is made up."""

    ap: int
    network: Network
    codec: Part[Codec]
    constellation: Constellation
    gain: Floats  # (F, K): each user's mean SNR per antenna at this AP
    drop_of: Ints  # (F,): the place of each frame's drop among those of the batch
    first_frames: Ints  # the batch's first frame of each of those drops
    opens_drop: Bools  # (F,): the frames that pay for their drop's set-up
    fusions_left: int  # that the receiver will ask for on this network

    @property
    def frames(self) -> int:
        return len(self.drop_of)

    def open_link(self, layout: MessageLayout, role: Role, received: RealLanes) -> LinkEncoder:
        end = LinkEnd(layout, role, self.constellation, self.network.reliable)
        codec = self.codec.traits
        if codec.in_lanes:
            return codec.open_link(end, received)
        return (BatchEncoder if codec.batched else FrameEncoder)(self.codec, end, received)

    def send(self, request: Send) -> Rounds[dict[int, NDArray[Any]]]:
        """Swap arrays with the neighbours. None goes over a link that has failed."""
        packets = {
            neighbour: Packet(pack_array(array), array[0].size * bits_each(array))
            for neighbour, array in request.arrays.items()
            if neighbour in self.network.neighbours[self.ap]
        }
        arrived = yield Round(packets, Service.DIRECT)
        return {
            neighbour: unpack_array(arrived[neighbour].payload) for neighbour in sorted(arrived)
        }
