"""Reliable exchanges along the spanning tree: up to the centre, and back down."""

from collections.abc import Callable

import numpy as np

from apnet.core.arrays import Bytes, Floats, Ints
from apnet.core.packet import Packet
from apnet.errors import OUT_OF_STEP, InputError
from apnet.plugins.port import Port, Round, Rounds, Service
from apnet.plugins.requests import Numbers


def gather(port: Port, merge: Callable[[list[Bytes]], Packet], service: Service) -> Rounds[Packet]:
    """Each AP sends up what `merge` makes of its children's payloads, and returns that too."""
    network, depth = port.network, port.network.depth(port.ap)
    arrived = {}
    for _ in range(network.radius - depth):
        arrived = yield Round({}, service)
    packet = merge([arrived[child].payload for child in network.children(port.ap)])
    if not all(np.array_equal(other.sent, packet.sent) for other in arrived.values()):  # type: ignore[arg-type]
        raise InputError(OUT_OF_STEP)
    for level in range(depth, 0, -1):
        yield Round({network.parents[port.ap]: packet} if level == depth else {}, service)
    return packet


def broadcast(port: Port, payload: Bytes, bits: int | Ints, service: Service) -> Rounds[Bytes]:
    """Hand the centre's `payload` to every AP."""
    network, depth = port.network, port.network.depth(port.ap)
    for level in range(network.radius):
        children = network.children(port.ap) if level == depth else []
        arrived = yield Round(dict.fromkeys(children, Packet(payload, bits)), service)
        if level == depth - 1:
            payload = arrived[network.parents[port.ap]].payload
    return payload


def sum_exactly(port: Port, numbers: Numbers) -> Rounds[Floats]:
    """The centre's total, as it was rounded for the wire, so that all APs hold the same."""
    chosen = np.ones(port.frames, bool) if numbers.frames is None else numbers.frames
    own, wire = numbers.values[chosen], np.dtype(f"f{numbers.bits // 8}")
    bits = chosen * (own.shape[1] * numbers.bits)

    def read(payload: Bytes) -> Floats:
        if len(payload) != own.size * wire.itemsize:
            raise InputError(OUT_OF_STEP)
        return np.ndarray(own.shape, wire, payload).astype(float)

    def add(payloads: list[Bytes]) -> Packet:
        total = sum(map(read, payloads), own)
        largest = np.finfo(wire).max
        payload = total.clip(-largest, largest).astype(wire).ravel().view(np.uint8)
        return Packet(payload, bits, numbers.frames)

    packet = yield from gather(port, add, Service.RELIABLE)
    total = np.zeros(numbers.values.shape)
    total[chosen] = read((yield from broadcast(port, packet.payload, bits, Service.RELIABLE)))
    return total
