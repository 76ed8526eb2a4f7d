"""The transport over MPI, and the only importer of mpi4py.

MPI's own waits spin, which starves the working ranks wherever they share cores. So nothing here
blocks: it polls, and sleeps between polls.
"""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from mpi4py import MPI

from apnet.arrays import Bytes
from apnet.errors import OUT_OF_STEP, InputError
from apnet.transport.base import Letter, Transport
from apnet.transport.framing import frame, unframe
from apnet.transport.launcher import Launch

_LETTERS, _PARTS, _BUSINESS, _PULSE = range(4)
_PULSE_S = 0.25
_SPIN_S = 0.1  # A rank with a core of its own polls for this long before it first sleeps.
_SHORTEST_NAP_S, _LONGEST_NAP_S = 1e-4, 5e-3


def connect(launch: Launch) -> MpiTransport:
    if MPI.COMM_WORLD.size != launch.size:
        library = " ".join(MPI.Get_library_version().split()[:3]).rstrip(",")
        raise InputError(
            f"The launcher started {launch.size} ranks, but the MPI library ({library}) sees"
            f" {MPI.COMM_WORLD.size}: they do not match. Use the mpirun that came with the library"
            " (launch/local does), or name the launcher's library in MPI4PY_LIBMPI."
        )
    return MpiTransport(MPI.COMM_WORLD, launch)


class MpiTransport(Transport):
    def __init__(self, comm: MPI.Comm, launch: Launch) -> None:
        self.comm, self.rank, self.size = comm, comm.rank, comm.size
        self.local, self.crowded = launch.local, launch.crowded
        self.unsent: list[MPI.Request] = []
        self.deadline = float("inf")
        self.closing = threading.Event()
        self.pulse = threading.Thread(target=self._keep_pulse, daemon=True)
        self.pulse.start()

    def swap(self, mail: dict[int, list[Letter]], last: bool) -> list[Letter]:
        earlier = len(self.unsent)
        for rank, letters in mail.items():
            first, *large = frame(letters, last)
            self.unsent.append(self.comm.Isend(first, rank, _LETTERS))
            self.unsent += [self.comm.Isend(part, rank, _PARTS) for part in large]
        arrived, requests = [], []
        for rank in mail:
            letters, their_last, large = unframe(self._collect(rank, _LETTERS))
            if their_last != last:
                raise InputError(OUT_OF_STEP)
            requests += [self.comm.Irecv(part, rank, _PARTS) for part in large]
            arrived += letters
        # A rank that shares a core goes on working, and does not wait for a sleeper to fetch
        # its letters. Those of the round before have been fetched, since they were answered.
        kept = self.unsent[earlier:] if self.crowded and not last else []
        requests += self.unsent[: len(self.unsent) - len(kept)]
        self._wait(lambda: MPI.Request.Testall(requests))
        self.unsent = kept
        return arrived

    def send(self, rank: int, message: Any) -> None:
        self._wait(self.comm.Isend(pickle.dumps(message, 5), rank, _BUSINESS).Test)

    def receive(self, rank: int) -> Any:
        return pickle.loads(self._collect(rank, _BUSINESS).data)

    def watch(self, deadline: float) -> None:
        self.deadline = deadline

    def close(self) -> None:
        self._wait(self.comm.Ibarrier().Test)
        self.closing.set()
        self.pulse.join()
        if self.comm is MPI.COMM_WORLD:  # Now, so that no rank waits while rank 0 draws.
            MPI.Finalize()

    def abort(self, status: int) -> NoReturn:
        sys.stdout.flush()
        time.sleep(0.1)  # The launcher drops output that it has not passed on yet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The cause is told; MPI would add noise.
        self.comm.Abort(status)

    def _collect(self, rank: int, tag: int) -> Bytes:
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
                time.sleep(min(max(waited / 16, _SHORTEST_NAP_S), _LONGEST_NAP_S))

    def _keep_pulse(self) -> None:
        """Tell the next rank that this one lives, however long its work takes; watch the last.

        Silence is counted in beats, not by the clock, so that suspending the whole job is safe.
        """
        watched, watcher = (self.rank - 1) % self.size, (self.rank + 1) % self.size
        beats, heard = np.array([[1], [0]], np.uint8), np.ones(1, np.uint8)
        silence, sending = 0.0, True
        unsent: list[MPI.Request] = []
        while sending or heard[0]:
            if sending:
                sending = not self.closing.wait(_PULSE_S)
                # A stopped watcher takes no more beats, and must not hold up this thread.
                unsent = [request for request in unsent if not request.Test()]
                unsent.append(self.comm.Isend(beats[0 if sending else 1], watcher, _PULSE))
                silence += _PULSE_S
            else:
                time.sleep(_LONGEST_NAP_S)
                silence += _LONGEST_NAP_S
            while self.comm.Iprobe(watched, _PULSE):
                self.comm.Recv(heard, watched, _PULSE)
                silence = 0
            if silence > self.deadline:
                print(
                    f"apnet: rank {watched} has given no sign of life for {self.deadline:g} s."
                    " Finished results are kept; --deadline sets how long to wait.",
                    file=sys.stderr,
                    flush=True,
                )
                self.abort(1)
        MPI.Request.Waitall(unsent)
