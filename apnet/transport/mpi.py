"""The transport over MPI.

MPI's own waits spin, which starves the working ranks wherever they share cores. So nothing here
blocks: it polls, and sleeps between polls.
"""

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from mpi4py import MPI

from apnet.core.arrays import Bytes
from apnet.core.host import allowed_cores, usable_cores
from apnet.errors import OUT_OF_STEP, InputError
from apnet.transport.base import FINISHED, LinkPacket, Transport
from apnet.transport.framing import frame, unframe
from apnet.transport.heartbeat import Heartbeat
from apnet.transport.launcher import Launch

_PACKETS, _PARTS, _CONTROL, _BEATS = range(4)
_PIECE = 1 << 30  # Many MPI libraries count a message's bytes in 32 bits.
_LONGEST_ABORT_S = 5
_SPIN_S = 0.1  # A rank with a core of its own polls for this long before it first sleeps.
_SHORTEST_SLEEP_S, _LONGEST_SLEEP_S = 1e-4, 5e-3


def connect(launch: Launch) -> MpiTransport:
    world = MPI.COMM_WORLD
    if launch.size is None:  # With the wrong library, each rank would be a world of its own.
        is_open_mpi = MPI.get_vendor()[0] == "Open MPI"
        matches = world.size > 1 or (not launch.rank and is_open_mpi == launch.open_mpi)
    else:
        matches = world.size == launch.size
    if not matches:
        library = " ".join(MPI.Get_library_version().split()[:3]).rstrip(",")
        raise InputError(
            f"The launcher started {launch.size or 'its'} ranks, but the MPI library ({library})"
            f" sees {world.size}: they do not match. Use the mpirun that came with the library"
            " (launch/local does), or name the launcher's library in MPI4PY_LIBMPI."
        )
    return MpiTransport(world)


class MpiTransport(Transport):
    def __init__(self, comm: MPI.Comm) -> None:
        self.comm, self.rank, self.size = comm, comm.rank, comm.size
        # A launcher may bind each rank to one core, so a host's ranks count their cores together.
        host = MPI.Get_processor_name()
        here = [cores for name, cores in comm.allgather((host, allowed_cores())) if name == host]
        self.local = len(here)
        self.crowded = self.local > usable_cores(set().union(*here))
        self.unsent: list[MPI.Request] = []
        self.heartbeat = Heartbeat(comm, _BEATS, self.abort)

    def swap(self, outgoing: dict[int, list[LinkPacket]], stage: int) -> list[LinkPacket]:
        earlier = len(self.unsent)
        for rank, packets in outgoing.items():
            first, *large = frame(packets, stage)
            self.unsent += self._post(first, rank, _PACKETS)
            for part in large:
                self.unsent += self._post(part, rank, _PARTS)
        arrived, requests = [], []
        for rank in outgoing:
            packets, their_stage, large = unframe(self._collect(rank, _PACKETS))
            if their_stage != stage:
                raise InputError(OUT_OF_STEP)
            for part in large:
                requests += [self.comm.Irecv(piece, rank, _PARTS) for piece in _pieces(part)]
            arrived += packets
        # A rank that shares a core goes on working, and does not wait for a sleeper to fetch
        # its packets. Those of the round before have been fetched, since they were answered.
        kept = self.unsent[earlier:] if self.crowded and stage != FINISHED else []
        requests += self.unsent[: len(self.unsent) - len(kept)]
        self._wait(lambda: MPI.Request.Testall(requests))
        self.unsent = kept
        return arrived

    def send(self, rank: int, message: Any) -> None:
        requests = self._post(np.frombuffer(pickle.dumps(message, 5), np.uint8), rank, _CONTROL)
        self._wait(lambda: MPI.Request.Testall(requests))

    def receive(self, rank: int) -> Any:
        return pickle.loads(self._collect(rank, _CONTROL).data)

    def watch(self, deadline: float) -> None:
        self.heartbeat.deadline = deadline

    def close(self) -> None:
        self._wait(self.comm.Ibarrier().Test)
        self.heartbeat.stop()
        if self.comm is MPI.COMM_WORLD:  # Now, so that no rank waits while rank 0 draws.
            MPI.Finalize()

    def abort(self, status: int) -> NoReturn:
        signal.alarm(_LONGEST_ABORT_S)  # A rank that is cut off may wait for its launcher in vain.
        with suppress(OSError):
            sys.stdout.flush()
        time.sleep(0.1)  # The launcher drops output that it has not passed on yet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The cause is printed; MPI would add noise.
        try:
            self.comm.Abort(status)
        finally:  # MPICH's returns.
            os._exit(status)

    def _post(self, data: Bytes, rank: int, tag: int) -> list[MPI.Request]:
        return [self.comm.Isend(piece, rank, tag) for piece in _pieces(data)]

    def _collect(self, rank: int, tag: int) -> Bytes:
        pieces = [self._next_piece(rank, tag)]
        while len(pieces[-1]) == _PIECE:
            pieces.append(self._next_piece(rank, tag))
        return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]

    def _next_piece(self, rank: int, tag: int) -> Bytes:
        status = MPI.Status()
        self._wait(lambda: self.comm.Iprobe(rank, tag, status))
        data = np.empty(status.Get_count(), np.uint8)
        self._wait(self.comm.Irecv(data, rank, tag).Test)
        return data

    def _wait(self, done: Callable[[], bool]) -> None:
        began = time.monotonic()
        while not done():
            waited = time.monotonic() - began
            if self.crowded or waited > _SPIN_S:
                time.sleep(min(max(waited / 16, _SHORTEST_SLEEP_S), _LONGEST_SLEEP_S))


def _pieces(data: Bytes) -> list[Bytes]:
    """Only the last is shorter than `_PIECE`, and it may be empty."""
    return [data[start : start + _PIECE] for start in range(0, len(data) + 1, _PIECE)]
