"""The paper's rule on each user's own tree: nothing is counted twice, in one round an iteration.

The trees are those of `routed`. A link carries only the users whose trees cross it, so with
clusters an AP's work and traffic do not grow with the network.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from apnet.algebra import layout
from apnet.algebra.layout import Lanes
from apnet.arrays import Bools, Floats, Ints
from apnet.backhaul.codecs.base import Codec, Line
from apnet.backhaul.fusion.base import Session, spoken
from apnet.backhaul.fusion.routed import Routed
from apnet.backhaul.port import Port, Round, Rounds
from apnet.backhaul.records import Role, put, take
from apnet.constellation import Constellation
from apnet.packet import Packet


@dataclass(frozen=True)
class Pipelined(Routed):
    rounds: int

    def open(self, port: Port, codec: Codec, constellation: Constellation) -> Session:
        return _Pipelining(port, codec, constellation, self)


class _Pipelining(Session):
    def __init__(self, port: Port, codec: Codec, constellation: Constellation, rule: Pipelined):
        super().__init__(port, codec, constellation)
        self.rule, self.has_spoken = rule, False

    def connect(self, gain: Floats) -> Rounds[Ints | None]:
        # Words that are still under way are about the old trees, and would be misread.
        for _ in range(self.port.network.lag if self.has_spoken else 0):
            yield Round({})
        trees = yield from self.rule.grow(self.port, gain)
        carried: dict[int, Bools] = defaultdict(lambda: np.zeros(1, bool))
        for neighbour, _, _, users in trees.links:
            carried[neighbour] = carried[neighbour] | users
        self.selections = {n: trees.select(carried[n]) for n in sorted(carried)}
        self.levels = trees.levels
        self.lines: dict[int, Line] = {}
        self.heard: Lanes = None  # The sum over the lines.
        return trees.tracked

    def add(self, own: Lanes) -> Rounds[Lanes]:
        rounds = self.rule.rounds
        if self.heard is None:
            if self.has_spoken:  # New trees start empty, and evidence must still reach the roots.
                rounds += max(0, self.levels - rounds * self.port.fusions_left)
            self.heard, self.has_spoken = layout.zeros(own.shape), True
            for neighbour, (roster, _) in self.selections.items():
                heard = layout.zeros((roster.rows, *own.shape[1:]))
                self.lines[neighbour] = self.open_line(roster, Role.PEER, heard)
        for _ in range(rounds):
            known = self._known(own)
            arrived = yield Round(spoken({n: self._say(n, known) for n in self.lines}))
            self.heard.view(float).fill(0)
            for neighbour, line in self.lines.items():
                if neighbour in arrived:
                    line.receive(arrived[neighbour])
                put(line.heard, self.heard, self.selections[neighbour][1], add=True)
        return self._known(own)

    def _known(self, own: Lanes) -> Lanes:
        known = layout.empty(own.shape)
        np.add(own.view(float), self.heard.view(float), out=known.view(float))
        return known

    def _say(self, neighbour: int, known: Lanes) -> Packet | None:
        line, values = self.lines[neighbour], take(known, self.selections[neighbour][1])
        values.view(float)[...] -= line.heard.view(float)
        return line.send(values)
