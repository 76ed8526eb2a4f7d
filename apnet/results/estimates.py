"""estimates/<point>.npz, gathered batch by batch in a journal so that no frame stays in memory."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.files.access import reading
from apnet.point import Point
from apnet.results.writing import replacing, writable
from apnet.tally import Tally


class Journal:
    def __init__(self, folder: Path, number: int, point: Point, tally: Tally) -> None:
        world = self.world = point.world
        self.final = folder / "estimates" / f"{number}.npz"
        self.path = folder / "state" / f"{number}.estimates"
        self.before = tally.frames
        receiver = point.setup.receiver
        self.detects = receiver.form(world.constellation) is not None or receiver.sums_numbers
        self.dtype = np.dtype(
            [("drop", np.int64), ("frame", np.int64)]
            + [("channel", complex, (world.aps, world.antennas, world.users))]
            + [("symbols", complex, (world.users, world.symbols))] * self.detects
        )
        if self.path.exists():  # Frames that were written but not tallied will come again.
            with writable(self.path):
                os.truncate(self.path, self.before * self.dtype.itemsize)

    def append(self, arrays: dict[str, NDArray[Any]]) -> None:
        if self.before and not self.path.exists():
            self._reopen()
        entries = np.zeros(len(arrays["drop"]), self.dtype)
        for name in arrays.keys() & set(self.dtype.names or ()):
            entries[name] = arrays[name]
        with writable(self.path), self.path.open("ab") as file:
            file.write(entries.data)
            file.flush()
            os.fsync(file.fileno())  # No saved tally may count frames that a crash would lose.

    def publish(self) -> None:
        if not self.path.exists():
            return
        entries: NDArray[Any] = np.memmap(self.path, self.dtype, "r")
        order = np.lexsort((entries["frame"], entries["drop"]))
        if (np.diff(order) < 0).any():  # The study's drops have been given more frames.
            entries = entries[order]
        with writable(self.final):
            self.final.parent.mkdir(exist_ok=True)
        with replacing(self.final) as file:
            np.savez(file, **{name: entries[name] for name in self.dtype.names or ()})  # type: ignore[arg-type]
        self.path.unlink()

    def _reopen(self) -> None:
        """A finished point is being extended."""
        entries = np.zeros(self.before, self.dtype)
        with reading(self.final, "saved estimates"), np.load(self.final) as stored:
            for name in stored:
                entries[name] = stored[name]
        with replacing(self.path) as file:
            file.write(entries.data)
