"""Signs of life around a ring of ranks, so that a stopped rank cannot hang the job."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import numpy as np
from mpi4py import MPI

_BEAT_S = 0.25
_LAST_BEAT_POLL_S = 5e-3


class Heartbeat:
    """A thread that tells the next rank that this one lives, and watches the one before.

    Silence is counted in beats, not by the clock, so that suspending the whole job is safe.
    """

    def __init__(self, comm: MPI.Comm, tag: int, abort: Callable[[int], NoReturn]) -> None:
        self.deadline = float("inf")
        self._comm, self._tag, self._abort = comm, tag, abort
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Send a last beat, and wait for that of the rank before."""
        self._stopping.set()
        self._thread.join()

    def _beat(self) -> None:
        comm, tag = self._comm, self._tag
        watched, watcher = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
        beats, received = np.array([[1], [0]], np.uint8), np.ones(1, np.uint8)
        silence, sending = 0.0, True
        unsent: list[MPI.Request] = []
        while sending or received[0]:
            if sending:
                sending = not self._stopping.wait(_BEAT_S)
                # A stopped watcher takes no more beats, and must not hold up this thread.
                unsent = [request for request in unsent if not request.Test()]
                unsent.append(comm.Isend(beats[0 if sending else 1], watcher, tag))
                silence += _BEAT_S
            else:
                time.sleep(_LAST_BEAT_POLL_S)
                silence += _LAST_BEAT_POLL_S
            while comm.Iprobe(watched, tag):
                comm.Recv(received, watched, tag)
                silence = 0
            if silence > self.deadline:
                self._give_up(watched)
        MPI.Request.Waitall(unsent)

    def _give_up(self, rank: int) -> NoReturn:
        with suppress(OSError):  # The launcher may be gone too.
            print(
                f"apnet: rank {rank} has given no sign of life for {self.deadline:g} s."
                " Finished results are kept; --deadline sets how long to wait.",
                file=sys.stderr,
                flush=True,
            )
        self._abort(1)
