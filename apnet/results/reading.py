"""A study's folder, read back as data frames. They are made from its states, not its CSV files."""

import io
import json
import re
import shlex
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from apnet.errors import InputError
from apnet.files.access import PathLike
from apnet.files.arrays import write_arrays
from apnet.metrics.accuracy import difference, unit
from apnet.results.estimates import Journal
from apnet.results.record import INPUTS, LIMITS, RECORD, has_grown, read_record, relocated
from apnet.results.state import State, state_file
from apnet.results.storage import Damaged, as_csv
from apnet.results.stored import read_states
from apnet.results.tables import TABLES, Tables

_TEXT_COLUMNS = ("name", "fusion_used", "dead_aps", "apnet_version")
_KEPT_INPUT = re.compile(rf"^.*/{re.escape(INPUTS)}/(.+)\.\w+$")


def _table_property(name: str, doc: str) -> cached_property[pd.DataFrame]:
    table = cached_property(lambda results: results._table(name))
    table.__doc__ = doc
    return table


class Results:
    """A study's tables. Each has a column `point`, which is also the summary's row number.

    >>> import apnet
    >>> results = apnet.simulate(receiver=["pilot", "genie"], frames=8, quiet=True)
    >>> results.summary.receiver.tolist(), len(results.aps)
    (['pilot', 'genie'], 32)
    >>> bool(results.difference(1, 0).value["nmse_db"] < 0)
    True
    """

    def __init__(self, folder: Path, *, in_memory: bool = False) -> None:
        """`in_memory` reads all files at once, for a folder that is about to go."""
        self.folder = None if in_memory else folder
        if not (folder / RECORD).is_file():
            raise InputError(f"{folder} holds no study. Name a folder that has a run.json.")
        self.record, self._entries = read_record(folder)
        words = shlex.split(self.record["command"])
        self.record["command"] = shlex.join(relocated(word, folder) for word in words)
        stored = read_states(folder, self.record, self._entries)
        for path in [*(state_file(folder, n) for n in stored.damaged), *stored.cut_tables]:
            raise Damaged(path)
        if not stored.states:
            raise InputError(f"{folder} has no results in state/ yet. Let the study go on.")
        self._states, self._tables = stored.states, Tables(stored.states)
        self._estimates = {
            number: Journal(folder, number).load(state.tally.done)
            for number, state in stored.states.items()
            if in_memory and state.description.settings["save_estimates"]
        }

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each point: its settings, errors with their intervals, and traffic."""
        table = self._table("summary")
        for name in {name for state in self._states.values() for name in state.description.inputs}:
            table[name] = table[name].str.replace(_KEPT_INPUT, r"\1", regex=True)
        # The copy joins the columns, without which pandas warns whoever adds one.
        return table.set_axis(table["point"].to_numpy()).copy()

    differences = _table_property("differences", "Each point less its reference, with intervals.")
    iterations = _table_property("iterations", "The errors and bits sent after each iteration.")
    links = _table_property("links", "The traffic on each directed link.")
    aps = _table_property("aps", "Each AP's position and errors.")
    users = _table_property("users", "Each user's errors, and its position in the first drop.")
    distribution = _table_property("distribution", "The share of users at or below each NMSE.")

    @cached_property
    def unfinished(self) -> list[int]:
        """The numbers of the points that have work left, started or not."""

        def is_over(number: int) -> bool:
            state, wanted = self._states.get(number), self._entries[number].settings
            if state is None or not state.finished:
                return False
            return not any(has_grown(name, state.description.settings, wanted) for name in LIMITS)

        return [n for n, one in enumerate(self._entries) if not (one.superseded or is_over(n))]

    def difference(self, point: int, reference: int) -> pd.DataFrame:
        """Any point less any other: `value`, `low` and `high` of each figure that both have."""
        if len({unit(self._state(n).description.settings) for n in (point, reference)}) > 1:
            raise InputError("A point of one drop cannot be paired with a point of several.")
        intervals = difference(self._tables.samples[point], self._tables.samples[reference])
        return pd.DataFrame.from_dict(intervals, "index", float, ["value", "low", "high"])

    def estimates(self, point: int = 0) -> dict[str, NDArray[Any]]:
        """What `save_estimates` kept, with a row for each frame: `drop`, `frame`, `channel`, ..."""
        state = self._state(point)
        if not state.description.settings["save_estimates"]:
            raise InputError(f"Point {point} kept no estimates. Run it with save_estimates.")
        if self.folder is None:
            return {name: array.copy() for name, array in self._estimates[point].items()}
        journal = Journal(self.folder, int(point))
        if not state.finished or journal.path.exists():
            raise InputError(f"Point {point} is not finished. Let the study go on, then ask again.")
        return journal.load(state.tally.done)

    def save_mat(self, path: PathLike) -> None:
        """Write a new .mat file: a struct of columns for each table, and the record as JSON."""
        if Path(path).suffix.lower() != ".mat":
            raise InputError(f"The tables are exported for MATLAB. End {path} in .mat.")
        tables = {name: getattr(self, name).items() for name in TABLES}
        structs = {name: {n: _for_matlab(c) for n, c in table} for name, table in tables.items()}
        write_arrays(Path(path).expanduser(), structs | {"record": json.dumps(self.record)})

    def __repr__(self) -> str:
        return f"<apnet results: {len(self.summary)} points in {self.folder or 'memory'}>"

    def _state(self, point: int) -> State:
        if point not in self._states:
            raise InputError(f"There is no point {point!r}. See the summary's column `point`.")
        return self._states[point]

    @cached_property
    def _text_columns(self) -> set[str]:
        """A name such as 007 must not become a number, so the settings say which are text."""
        settings = [point.settings for point in self._entries]
        texts = {name for one in settings for name, value in one.items() if isinstance(value, str)}
        return {*texts, *_TEXT_COLUMNS}

    def _table(self, name: str) -> pd.DataFrame:
        """By way of CSV, so that it is what the file holds."""
        names, rows = self._tables[name]
        table = pd.read_csv(
            io.BytesIO(as_csv(names, rows)),
            dtype=dict.fromkeys(self._text_columns, str),
            keep_default_na=False,
            na_values={n: [""] if n in self._text_columns else ["", "nan"] for n in names},
            low_memory=False,
        )
        for column in self._text_columns.intersection(table):
            table[column] = table[column].str.removeprefix("'")
        return table


def load(folder: PathLike) -> Results:
    """Read the study in `folder`, finished or not.

    >>> import apnet
    >>> _ = apnet.simulate(receiver="pilot", frames=8, out="study", report=False, quiet=True)
    >>> load("study").summary.frames_run.tolist()
    [8]
    """
    return Results(Path(folder).expanduser().absolute())


def _for_matlab(column: pd.Series) -> NDArray[Any]:
    """A column of doubles, or a cell array of text."""
    if any(isinstance(cell, str) for cell in column.unique()):
        return np.array(column.fillna(""), object)[:, None]
    values = np.array(column, float)[:, None]
    is_exact = column.dtype.kind != "i" or (np.abs(values) < 2**53).all()  # A seed may not be.
    return values if is_exact else np.array(column)[:, None]
