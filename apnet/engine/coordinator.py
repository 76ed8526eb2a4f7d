"""Rank 0 scatters batches of frames to the workers, and gathers their reports."""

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
    """Rank 0's control of the other ranks. It hosts APs too."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.workers_busy = False  # If so, the workers cannot be stopped, only aborted.
        self.stopped = False

    def watch(self, deadline: float) -> None:
        self.transport.watch(deadline)
        self._broadcast(deadline)

    def run(
        self, setup: Setup, world: World, batches: Iterable[Frames]
    ) -> Iterator[tuple[Frames, list[Report]]]:
        """Each batch in turn, with the reports of the ranks that worked on it."""
        transport, batches = self.transport, iter(batches)
        copies = place(setup.networks[0], world.ap_positions, transport.size)
        shares = [_aps_by_rank(setup, hosts) for hosts in copies]
        self.workers_busy = True
        for hosts, aps in zip(copies, shares, strict=True):
            for rank in aps.keys() - {COORDINATOR}:
                transport.send(rank, Assignment(setup, hosts))
        self.workers_busy = False
        # With more ranks than APs, each copy of the network takes one batch of a wave.
        while wave := list(zip(shares, itertools.islice(batches, len(shares)), strict=False)):
            self.workers_busy = True
            for aps, frames in wave:
                for rank in aps.keys() - {COORDINATOR}:
                    transport.send(rank, Task(frames, world.scatter(frames, aps[rank])))
            aps, frames = wave[0]
            signals = world.scatter(frames, aps[COORDINATOR])()
            own = emulate(setup, frames, signals, copies[0], transport)
            finished = [
                (frames, [transport.receive(r) if r != COORDINATOR else own for r in aps])
                for aps, frames in wave
            ]
            self.workers_busy = False
            yield from finished

    def stop_workers(self) -> None:
        if not self.stopped:
            self.stopped = True
            self._broadcast(None)
            self.transport.close()

    def _broadcast(self, message: float | None) -> None:
        for rank in range(1, self.transport.size):
            self.transport.send(rank, message)


@reusing_memory()
def serve(transport: Transport) -> None:
    """A worker's main loop."""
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


def _aps_by_rank(setup: Setup, hosts: list[int]) -> dict[int, list[int]]:
    """The APs whose signals each rank needs."""
    ranks = np.array(hosts)
    return {r: setup.scored_at(np.flatnonzero(ranks == r).tolist()) for r in sorted(set(hosts))}
