"""What links do to packets: lose them, hold them back and take time over them."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from apnet.algebra.draws import Frames, Purpose, uniform
from apnet.backhaul.meter import Meter
from apnet.core.arrays import Bools, Floats, Ints
from apnet.core.packet import Packet, Packets
from apnet.plugins.port import Round, Service

_ACKNOWLEDGEMENT_BITS = 1
_MOST_UNCOUNTED = 100
_INSTANT_US = 1e-300  # A round counts if it takes any time, and must do so with no latency too.


@dataclass(frozen=True)
class Link:
    loss: float  # the probability that a message is lost; below 1
    delay: int  # in rounds
    rate_mbps: float
    latency_us: float


@dataclass(frozen=True)
class LinkModel:
    links: Mapping[int, Mapping[int, Link]]  # by source, then target
    header_bits: int
    seed: int
    reliable: bool = False  # whether every message is repeated until it arrives


class OutgoingLinks:
    """The links that leave one AP, over one batch."""

    def __init__(self, ap: int, link_model: LinkModel, frames: Frames, meter: Meter) -> None:
        self.ap, self.link_model, self.frames, self.meter = ap, link_model, frames, meter
        self.links = link_model.links[ap]
        self.in_flight: dict[int, deque[Packet | None]] = {
            target: deque([None] * link.delay) for target, link in self.links.items() if link.delay
        }
        self.round = -1
        self.reliable = not any(link.loss or link.delay for link in self.links.values())
        self.uncounted: list[tuple[int, int | Ints, Service, int, int]] = []

    def carry(self, request: Round, iteration: int) -> Packets:
        """The packets that reach the neighbours in this round."""
        self.round += 1
        if self.link_model.reliable and request.service is Service.BEST_EFFORT:
            request = request._replace(service=Service.RELIABLE)
        if self.reliable:  # Counted later and together, while the code that counts is in the cache.
            when = request.service, iteration, self.round
            self.uncounted += [(target, p.bits, *when) for target, p in request.packets.items()]
            if len(self.uncounted) > _MOST_UNCOUNTED:
                self.flush()
            return request.packets
        packets = {}
        for target, packet in request.packets.items():
            lost = self._transmit(target, packet.bits, request.service, iteration, self.round)
            packets[target] = packet._replace(lost=lost)
        if request.service is Service.BEST_EFFORT:  # A reliable round has its delay built in.
            for target, queue in self.in_flight.items():
                for waiting in filter(None, queue):
                    latency = self.links[target].latency_us or _INSTANT_US
                    self.meter.wait(self.round, (waiting.bits > 0) * latency)
                queue.append(packets.pop(target, None))
                if (due := queue.popleft()) is not None:
                    packets[target] = due
        return packets

    def flush(self) -> None:
        """Bring the meter up to date."""
        for message in self.uncounted:
            self._transmit(*message)
        self.uncounted.clear()

    def _transmit(
        self, target: int, bits: int | Ints, service: Service, iteration: int, round_: int
    ) -> Bools | None:
        """Count a packet's messages, and say which of them are lost for good."""
        link, set_up, is_lost = self.links[target], service is Service.SET_UP, None
        # The meter tells one size for all frames by its type, and narrow integers would overflow.
        bits = np.asarray(bits, np.int64) if getattr(bits, "ndim", 0) else int(bits)
        size = bits + self.link_model.header_bits
        sent: int | Ints = (bits > 0) * 1
        lost: int | Ints = 0
        latency = link.latency_us * (1 if service is Service.BEST_EFFORT else 1 + link.delay)
        if link.loss and service is Service.BEST_EFFORT:
            is_lost = self._draw(target) < link.loss
            lost = sent * is_lost
        elif link.loss:
            answer = _ACKNOWLEDGEMENT_BITS + self.link_model.header_bits
            self.meter.count((target, self.ap), iteration, answer, sent, 0, set_up)
            lost = sent * (np.log1p(-self._draw(target)) / np.log(link.loss)).astype(np.int64)
            sent = sent + lost
        self.meter.count((self.ap, target), iteration, size, sent, lost, set_up)
        self.meter.wait(round_, sent * (latency + size / link.rate_mbps))
        return is_lost

    def _draw(self, target: int) -> Floats:
        aps = len(self.link_model.links)
        place = np.array([(self.round * aps + self.ap) * aps + target])
        return uniform(self.link_model.seed, Purpose.LOSS, place, self.frames, 1)[0, :, 0]
