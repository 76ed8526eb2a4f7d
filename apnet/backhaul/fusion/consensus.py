"""Consensus propagation (Moallemi and Van Roy): flooding, attenuated so that cycles stay tame.

A message holds the AP's own evidence and the words that it relays (see `relays.py`). Beside it
goes a count of the APs that it speaks for. Message and count shrink by g = 1 / (1 + n / β), where
n is one more than the counts relayed, and a belief that would speak for more APs than there are
is scaled back.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from apnet.algebra import layout
from apnet.algebra.layout import Lanes
from apnet.arrays import Floats, Ints
from apnet.backhaul.codecs.base import Codec
from apnet.backhaul.fusion.base import Fusion, Session
from apnet.backhaul.fusion.flood import Flooding
from apnet.backhaul.fusion.inbox import list_relays
from apnet.backhaul.fusion.relays import relays_of
from apnet.backhaul.port import Port, Rounds
from apnet.constellation import Constellation
from apnet.network import Network
from apnet.packet import Packets

_COUNT_BITS = 16
_LARGEST_BETA = 1000


@dataclass(frozen=True)
class Consensus(Fusion):
    rounds: int
    beta: float | None

    def open(self, port: Port, codec: Codec, constellation: Constellation) -> Session:
        session = _KnownCounts if port.network.sound and port.network.static else _TravellingCounts
        return session(port, codec, constellation, self)


@lru_cache(maxsize=4)
def default_beta(network: Network) -> float:
    """The faster echoes multiply, the more they must fade; a count then settles near 4."""
    growth = relays_of(network).growth()
    return 4 / max(growth - 1, 4 / _LARGEST_BETA) if growth else np.inf


def _attenuate(count: Floats, beta: float) -> tuple[Floats, Floats]:
    """The gain of a message that speaks for `count` APs, and the count that goes with it."""
    gain = 1 / (1 + count / beta)
    return gain, gain * count


def _scale(counts_heard: Floats, aps: int | Ints) -> Floats:
    return np.minimum(1, aps / (1 + counts_heard))


class _Relaying(Flooding):
    def __init__(self, port: Port, codec: Codec, constellation: Constellation, rule: Consensus):
        super().__init__(port, codec, constellation, rule.rounds)
        self.rule = rule

    def connect(self, gain: Floats) -> Rounds[None]:
        """A lost neighbour's last word stays in the belief, but is passed on no more."""
        ap, network = self.port.ap, self.port.network
        self.beta = self.rule.beta or default_beta(network)
        places = np.searchsorted(self.neighbours, network.neighbours[ap])
        self.relayed = np.zeros((len(self.neighbours),) * 2, bool)
        self.relayed[places[:, None], places] = relays_of(network).tables[ap]
        self.relays = list_relays(self.relayed)
        yield from ()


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
        heard = np.bincount(self.relays.targets, self.counts, aps).astype(float)
        self.rounds.append((gains, _scale(heard, self.reachable)))
        self.settled = np.allclose(self.counts, before, rtol=1e-9, atol=0)


_schedule = lru_cache(maxsize=4)(_Schedule)


class _KnownCounts(_Relaying):
    """On sound links that never fail, the counts follow from the graph, and cost no bits."""

    round = -1

    def messages(self, own: Lanes) -> Lanes:
        self.round += 1
        gains, self.scale = _schedule(self.port.network, self.beta).at(self.round, self.port.ap)
        return self.inbox.relayed(own, self.relays, gains)

    def belief(self, own: Lanes) -> Lanes:
        return self.inbox.total(own, self.scale)


class _TravellingCounts(_Relaying):
    """Otherwise a count travels with its message, and is as stale as that is."""

    def __init__(self, port: Port, codec: Codec, constellation: Constellation, rule: Consensus):
        super().__init__(port, codec, constellation, rule)
        self.aps = len(port.network.part(port.ap))
        self.heard = np.zeros((len(self.neighbours), layout.blocks(port.frames) * layout.LANES))

    def messages(self, own: Lanes) -> Lanes:
        # Sums of half-precision counts are exact, so their order changes no digit.
        gains, self.counts = _attenuate(1 + self.relayed @ self.heard, self.beta)
        return self.inbox.relayed(own, self.relays, gains.view(layout.REAL))

    def speak(self, own: Lanes) -> Packets:
        packets = super().speak(own)
        for neighbour, packet in packets.items():
            counts = self.counts[self.neighbours.index(neighbour), : self.port.frames]
            counts = np.minimum(counts, np.finfo(np.float16).max)
            bits = packet.bits + _COUNT_BITS * (packet.bits > 0)
            packets[neighbour] = packet._replace(bits=bits, counts=counts.astype(np.float16))
        return packets

    def listen(self, arrived: Packets) -> None:
        super().listen(arrived)
        for neighbour, packet in arrived.items():
            assert packet.counts is not None
            fresh = np.ones(self.port.frames, bool) if packet.spoken is None else packet.spoken
            if packet.lost is not None:
                fresh = fresh & ~packet.lost
            heard = self.heard[self.neighbours.index(neighbour), : self.port.frames]
            np.copyto(heard, packet.counts, where=fresh)

    def belief(self, own: Lanes) -> Lanes:
        return self.inbox.total(own, _scale(self.heard.sum(0), self.aps).view(layout.REAL))
