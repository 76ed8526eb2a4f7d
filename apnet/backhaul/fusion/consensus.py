"""Consensus propagation (Moallemi and Van Roy): flooding, attenuated so that cycles stay tame.

A message holds the AP's own evidence and the messages that it relays (see `relays.py`). Beside it
goes a count of the APs that it stands for. Message and count shrink by g = 1 / (1 + n / β), where
n is one more than the counts relayed, and a belief that would stand for more APs than there are
is scaled back.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from apnet.backhaul.fusion.flood import Flood
from apnet.backhaul.fusion.inbox import Weights, list_relays
from apnet.backhaul.fusion.relays import counts_each_ap_once, relays_of
from apnet.core.arrays import Bools, Floats, Ints
from apnet.core.network import Network
from apnet.core.packet import Packets
from apnet.lanes import layout
from apnet.lanes.layout import RealLanes
from apnet.plugins.footprint import REAL
from apnet.plugins.port import Port, Round, Rounds

_COUNT_BITS = 16
_LARGEST_BETA = 1000


@dataclass
class Consensus(Flood):
    beta: float | None

    def connect(self, port: Port) -> Rounds[None]:
        """A lost neighbour's last message stays in the belief, but is relayed no more."""
        is_first, ap, network = not self.neighbours, port.ap, port.network
        yield from super().connect(port)
        if is_first:
            kind = _KnownCounts if network.reliable and network.static else _TravellingCounts
            self.counts: _KnownCounts = kind(port, self.neighbours)
        self.counts.beta = self.beta or default_beta(network)
        places = np.searchsorted(self.neighbours, network.neighbours[ap])
        self.relayed = np.zeros((len(self.neighbours),) * 2, bool)
        self.relayed[places[:, None], places] = relays_of(network).tables[ap]
        self.relays = list_relays(self.relayed)

    def messages(self, own: RealLanes) -> RealLanes:
        return self.inbox.relayed(own, self.relays, self.counts.next_gains(self.relayed))

    def belief(self, own: RealLanes) -> RealLanes:
        return self.inbox.total(own, self.counts.scale())

    def send(self, own: RealLanes) -> Round:
        return Round(self.counts.attach(super().send(own).packets))

    def receive(self, arrived: Packets) -> None:
        super().receive(arrived)
        self.counts.receive(arrived)

    @classmethod
    def counts_once_on(cls, network: Network) -> bool:
        return counts_each_ap_once(network)

    def reduces_to(self, network: Network) -> str | None:
        return None if network.has_cycle else "flood"

    def table_bytes(self, network: Network) -> float:
        return (2 + 2 * REAL) * sum(len(others) ** 2 for others in network.neighbours)


@lru_cache(maxsize=4)
def default_beta(network: Network) -> float:
    """The faster echoes multiply, the more they must fade; a count then settles near 4."""
    growth = relays_of(network).growth()
    return 4 / max(growth - 1, 4 / _LARGEST_BETA) if growth else np.inf


def _attenuate(count: Floats, beta: float) -> tuple[Floats, Floats]:
    """The gain of a message that stands for `count` APs, and the count that goes with it."""
    gain = 1 / (1 + count / beta)
    return gain, gain * count


def _belief_scale(counts_received: Floats, aps: int | Ints) -> Floats:
    return np.minimum(1, aps / (1 + counts_received))


class _Schedule:
    """Each link's gain and each AP's belief scale, by round, as far as they are needed."""

    def __init__(self, network: Network, beta: float) -> None:
        self.relays, self.beta = relays_of(network), beta
        self.counts, self.settled = np.zeros(len(network.links)), False
        self.reachable = np.bincount(network.centres)[network.centres]  # APs, from each
        self.rounds: list[tuple[Floats, Floats]] = []

    def at(self, round_: int, ap: int) -> tuple[Floats, Floats]:
        while round_ >= len(self.rounds) and not self.settled:
            self._extend()
        gains, scales = self.rounds[min(round_, len(self.rounds) - 1)]
        first_link = self.relays.first_link
        return gains[first_link[ap] : first_link[ap + 1], None], scales[ap : ap + 1]

    def _extend(self) -> None:
        aps, before = len(self.relays.tables), self.counts
        gains, self.counts = _attenuate(1 + self.relays.pass_on(before), self.beta)
        received = np.bincount(self.relays.targets, self.counts, aps).astype(float)
        self.rounds.append((gains, _belief_scale(received, self.reachable)))
        self.settled = np.allclose(self.counts, before, rtol=1e-9, atol=0)


_schedule = lru_cache(maxsize=4)(_Schedule)


class _KnownCounts:
    """On reliable links that never fail, the counts follow from the graph, and cost no bits."""

    beta: float

    def __init__(self, port: Port, neighbours: tuple[int, ...]) -> None:
        self.port, self.neighbours, self.round = port, neighbours, -1

    def next_gains(self, relayed: Bools) -> Weights:
        self.round += 1
        gains, self._scale = _schedule(self.port.network, self.beta).at(self.round, self.port.ap)
        return gains

    def scale(self) -> Weights:
        return self._scale

    def attach(self, packets: Packets) -> Packets:
        return packets

    def receive(self, arrived: Packets) -> None:
        pass


class _TravellingCounts(_KnownCounts):
    """Otherwise a count travels with its message, and is as stale as that is."""

    def __init__(self, port: Port, neighbours: tuple[int, ...]) -> None:
        super().__init__(port, neighbours)
        self.aps = len(port.network.part(port.ap))
        self.received = np.zeros((len(neighbours), layout.blocks(port.frames) * layout.LANES))

    def next_gains(self, relayed: Bools) -> Weights:
        # Sums of half-precision counts are exact, so their order changes no digit.
        gains, self.counts = _attenuate(1 + relayed @ self.received, self.beta)
        return gains.view(layout.REAL)

    def scale(self) -> Weights:
        return _belief_scale(self.received.sum(0), self.aps).view(layout.REAL)

    def attach(self, packets: Packets) -> Packets:
        for neighbour, packet in packets.items():
            counts = self.counts[self.neighbours.index(neighbour), : self.port.frames]
            counts = np.minimum(counts, np.finfo(np.float16).max)
            bits = packet.bits + _COUNT_BITS * (packet.bits > 0)
            packets[neighbour] = packet._replace(bits=bits, weights=counts.astype(np.float16))
        return packets

    def receive(self, arrived: Packets) -> None:
        for neighbour, packet in arrived.items():
            assert packet.weights is not None
            fresh = np.ones(self.port.frames, bool) if packet.sent is None else packet.sent
            if packet.lost is not None:
                fresh = fresh & ~packet.lost
            received = self.received[self.neighbours.index(neighbour), : self.port.frames]
            np.copyto(received, packet.weights, where=fresh)
