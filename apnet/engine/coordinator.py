"""Batches on their way to the ranks, and reports on their way back to the coordinator."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from apnet.algebra.draws import Frames
from apnet.engine.emulation import Report, emulate
from apnet.engine.memory import reusing_memory
from apnet.engine.placement import place
from apnet.engine.setup import Setup
from apnet.lanes.compiler import warm_up
from apnet.transport.base import Transport
from apnet.world.signals import Signals, World

COORDINATOR = 0


class Assignment(NamedTuple):
    setup: Setup
    hosts: list[int]  # each AP's rank, in this rank's copy of the network


class Task(NamedTuple):
    frames: Frames
    signals: Callable[[], Signals]


class Coordinator:
    """The coordinator's hold on all ranks, itself among them."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.at_work = False  # If so, the ranks cannot be dismissed, only aborted.
        self.dismissed = False

    def watch(self, deadline: float) -> None:
        self.transport.watch(deadline)
        self._tell_all(deadline)

    def run(
        self, setup: Setup, world: World, batches: Iterable[Frames]
    ) -> Iterator[tuple[Frames, list[Report]]]:
        """Each batch in turn, with the reports of the ranks that worked on it."""
        transport, batches = self.transport, iter(batches)
        copies = place(setup.networks[0], world.ap_positions, transport.size)
        teams = [_team(setup, hosts) for hosts in copies]
        self.at_work = True
        for hosts, team in zip(copies, teams, strict=True):
            for rank in team.keys() - {COORDINATOR}:
                transport.send(rank, Assignment(setup, hosts))
        self.at_work = False
        while wave := list(zip(teams, itertools.islice(batches, len(teams)), strict=False)):
            self.at_work = True
            for team, frames in wave:
                for rank in team.keys() - {COORDINATOR}:
                    transport.send(rank, Task(frames, world.scatter(frames, team[rank])))
            team, frames = wave[0]
            signals = world.scatter(frames, team[COORDINATOR])()
            own = emulate(setup, frames, signals, copies[0], transport)
            finished = [
                (frames, [transport.receive(r) if r != COORDINATOR else own for r in team])
                for team, frames in wave
            ]
            self.at_work = False
            yield from finished

    def dismiss(self) -> None:
        if not self.dismissed:
            self.dismissed = True
            self._tell_all(None)
            self.transport.close()

    def _tell_all(self, message: float | None) -> None:
        for rank in range(1, self.transport.size):
            self.transport.send(rank, message)


@reusing_memory()
def serve(transport: Transport) -> None:
    """The whole life of a rank other than the coordinator."""
    warm_up()  # The coordinator is still planning.
    while (message := transport.receive(COORDINATOR)) is not None:
        if isinstance(message, Assignment):
            setup, hosts = message
        elif isinstance(message, Task):
            report = emulate(setup, message.frames, message.signals(), hosts, transport)
            transport.send(COORDINATOR, report)
        else:
            transport.watch(message)
    transport.close()


def _team(setup: Setup, hosts: list[int]) -> dict[int, list[int]]:
    """The APs whose signals each rank is dealt."""
    ranks = np.array(hosts)
    return {r: setup.scored_at(np.flatnonzero(ranks == r).tolist()) for r in sorted(set(hosts))}
