"""A study's folder. The states in `state/` are what counts; the tables follow from them."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from apnet.errors import InputError
from apnet.metrics.accuracy import Row
from apnet.results.estimates import Journal
from apnet.results.lock import holding
from apnet.results.record import RECORD, write_record
from apnet.results.resuming import Slot, resume
from apnet.results.state import Description, State, state_file, write_state
from apnet.results.storage import as_csv, writable, write_file
from apnet.results.tables import TABLES, Tables
from apnet.settings.validation import Sweep

# The tables are written again after this many times as long as they last took, or a second.
_TABLE_PAUSE = 50


class Folder:
    def __init__(self, path: Path, slots: list[Slot], check_held: Callable[[], None]) -> None:
        self.path, self.slots, self.check_held = path, slots, check_held
        self._tables_due = 0.0

    def begin(self, number: int, point: Description) -> State:
        """The state to add to. Another version's work stays in the folder until this moment."""
        slot = self.slots[number]
        if slot.state and not slot.afresh:
            return State.of(point, slot.state.tally)
        self.check_held()
        slot.state = None
        # The state goes first, so that none ever counts frames whose estimates are gone.
        with writable(self.path):
            state_file(self.path, number).unlink(missing_ok=True)
            Journal(self.path, number).discard()
        return State.of(point)

    def checkpoint(self) -> None:
        """Keep what is done, and now and then bring the tables up to date."""
        if time.monotonic() > self._tables_due:
            self.save()
        else:
            self.save_states()

    def save(self) -> list[Row]:
        """Write everything, and return the summary."""
        self.save_states()
        began = time.monotonic()
        tables = Tables({n: slot.state for n, slot in enumerate(self.slots) if slot.state})
        for name in TABLES:
            file = self.path / f"{name}.csv"
            if tables.states:
                write_file(file, as_csv(*tables[name]))
            else:
                with writable(file):
                    file.unlink(missing_ok=True)
        self._tables_due = time.monotonic() + max(1, _TABLE_PAUSE * (time.monotonic() - began))
        return tables.summary

    def save_states(self) -> None:
        self.check_held()
        for number, slot in enumerate(self.slots):
            if slot.state and slot.state is not slot.on_disk:
                write_state(state_file(self.path, number), slot.state)
                slot.on_disk = slot.state


@contextmanager
def open_folder(
    out: str | None,
    points: Sequence[Description],
    sweep: Sweep,
    ranks: int,
    notify: Callable[[str], None],
) -> Iterator[Folder]:
    """Hold the folder against other jobs. It must be empty, or hold a study that this extends."""
    path = _new_folder() if out is None else Path(out).expanduser()
    with writable(path):
        path.mkdir(parents=True, exist_ok=True)
        names = [entry.name for entry in path.iterdir() if not entry.name.startswith(".")]
    if names and RECORD not in names:
        raise InputError(f"{path} holds other files. Name a new or empty folder with --out.")
    with holding(path, notify) as check_held:
        if (path / RECORD).exists():
            slots = resume(path, points, sweep, notify)
        else:
            slots = [Slot.new(points, position) for position in range(len(points))]
        folder = Folder(path, slots, check_held)
        # States of format 1 need its record and tables, so they are rewritten before those are.
        folder.save_states()
        with writable(path):
            for number in (n for n, slot in enumerate(slots) if slot.state is None):
                state_file(path, number).unlink(missing_ok=True)  # Any such file is damaged.
            write_record(path, sweep, ranks, [slot.entry for slot in slots])
            (path / "state").mkdir(exist_ok=True)
        yield folder


def _new_folder() -> Path:
    stamp = time.strftime("%Y-%m-%d_%H%M%S")
    path, attempts = Path("results", stamp), itertools.count(2)
    with writable(path):
        path.parent.mkdir(exist_ok=True)
        while True:
            with suppress(FileExistsError):
                path.mkdir()
                return path
            path = path.with_name(f"{stamp}_{next(attempts)}")
