"""Runs a fusion rule in plain NumPy as one in lanes."""

from collections.abc import Generator, Mapping
from typing import Any

from apnet.core.arrays import Floats, Ints
from apnet.core.network import Network
from apnet.errors import InputError
from apnet.lanes import layout
from apnet.lanes.layout import RealLanes
from apnet.plugins.fusion import Fusion
from apnet.plugins.link import LinkEncoder, Role, full_layout
from apnet.plugins.part import Part
from apnet.plugins.plain.tables import check_targets, checked, checked_send, to_lanes, to_table
from apnet.plugins.port import Port, Round, Rounds
from apnet.plugins.requests import Send


class PlainFusion(Fusion):
    in_lanes = True

    def __init__(self, part: Part[Fusion]) -> None:
        self.part, self.rule = part, part.create()
        self.links: dict[int, LinkEncoder] = {}

    def connect(self, port: Port) -> Rounds[Ints | None]:
        self.as_tables = port.codec.cls.carries_tables
        return super().connect(port)

    def fuse(self, own: RealLanes, ap: int, network: Network) -> Rounds[RealLanes]:
        plain, linked = self._plain(own), network.neighbours[ap]
        self.shape = plain.shape
        for n in set(linked) - self.links.keys():
            records = full_layout(*self.shape[:2])
            self.links[n] = self.port.open_link(records, Role.PEER, layout.zeros(own.shape))
        steps, answer = self.rule.fuse(plain, ap, network), None
        if not isinstance(steps, Generator):  # A rule that never sends just returns.
            return self._lanes(steps, "returned a total")
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as end:
                return self._lanes(end.value, "returned a total")
            if isinstance(request, Send):
                request = checked_send(request, self.port.frames, ap, linked, str(self.part))
                answer = yield from self.port.send(request)
                continue
            for neighbour, packet in (yield self._encode(request, linked)).items():
                self.links[neighbour].receive(packet)
            answer = {n: self._plain(self.links[n].received) for n in linked}

    def _encode(self, messages: Any, linked: tuple[int, ...]) -> Round:
        if not isinstance(messages, Mapping):
            raise InputError(
                f"{self.part} yielded a {type(messages).__name__}; a round is a dict with a"
                " table for each neighbour that is to get one."
            )
        check_targets(messages, self.port.ap, linked, str(self.part))
        tables = {n: self._lanes(messages[n], "sent a message") for n in linked if n in messages}
        return Round.of({n: self.links[n].send(values) for n, values in tables.items()})

    def _plain(self, records: RealLanes) -> Floats:
        frames = self.port.frames
        by_block = records.reshape(layout.blocks(frames), -1, *records.shape[1:])
        if self.as_tables:
            return to_table(by_block, frames)
        return layout.unpack(by_block, frames).copy()

    def _lanes(self, values: Any, did: str) -> RealLanes:
        what = f"{self.part} {did}"
        if self.as_tables:
            lanes = to_lanes(values, "(F, K, T, S)", self.shape, what)
        else:
            lanes = layout.pack(checked(values, "(F, K, T, reals)", self.shape, float, what))
        return lanes.reshape(-1, *lanes.shape[2:])
