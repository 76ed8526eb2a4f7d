"""A study's folder, read back as data frames."""

import io
import json
import re
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from apnet.errors import InputError
from apnet.files.access import PathLike, reading
from apnet.files.arrays import write_arrays
from apnet.results.accuracy import difference, samples, unit
from apnet.results.record import FORMAT_VERSION, Record

INPUTS = ".inputs"  # the folder of the graphs and arrays that were given in Python
TABLES = ("summary", "differences", "iterations", "links", "aps", "users", "distribution")

_TEXT_COLUMNS = ("name", "fusion_used")
_KEPT_INPUT = re.compile(rf"^.*/{re.escape(INPUTS)}/(.+)\.\w+$")


class Results:
    """A study's tables. Each has a column `point`, which is also the summary's row number."""

    def __init__(self, folder: Path, *, in_memory: bool = False) -> None:
        """`in_memory` reads all files at once, for a folder that is about to go."""
        self.folder = None if in_memory else folder
        if not (folder / "run.json").is_file():
            raise InputError(f"{folder} holds no study. Name a folder that has a run.json.")
        # The tables are read together, since a running job may replace them.
        patterns = ["run.json", *(f"{name}.csv" for name in TABLES)] + ["[se]*/*.npz"] * in_memory
        with reading(folder, "a study"):
            files = [file for pattern in patterns for file in folder.glob(pattern)]
            self._files = {str(file.relative_to(folder)): file.read_bytes() for file in files}
            self.record: Record = json.loads(self._files["run.json"])
            if self.record["format_version"] > FORMAT_VERSION:
                raise InputError(f"{folder} was written by a later apnet. Upgrade to read it.")
        if "summary.csv" not in self._files:
            raise InputError(f"{folder} has no results yet. Run the study, or let it go on.")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each point: its settings, errors with their intervals, and traffic."""
        table = self._table("summary")
        for name in {name for point in self.record["points"] for name in point["inputs"]}:
            table[name] = table[name].str.replace(_KEPT_INPUT, r"\1", regex=True)
        # The copy joins the columns, without which pandas warns whoever adds one.
        return table.set_axis(table["point"].to_numpy()).copy()

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each point less its reference, with paired intervals."""
        return self._table("differences")

    @cached_property
    def iterations(self) -> pd.DataFrame:
        return self._table("iterations")

    @cached_property
    def links(self) -> pd.DataFrame:
        return self._table("links")

    @cached_property
    def aps(self) -> pd.DataFrame:
        return self._table("aps")

    @cached_property
    def users(self) -> pd.DataFrame:
        return self._table("users")

    @cached_property
    def distribution(self) -> pd.DataFrame:
        return self._table("distribution")

    @cached_property
    def unfinished(self) -> list[int]:
        """The numbers of the points that have work left, started or not."""
        rows = self.summary
        stopped = rows["symbol_errors"] >= rows["min_errors"]
        over = rows.index[stopped | (rows["frames_run"] >= rows["drops"] * rows["frames"])]
        return [number for number in range(len(self.record["points"])) if number not in over]

    def difference(self, point: int, reference: int) -> pd.DataFrame:
        """Any point less any other: `value`, `low` and `high` of each figure that both have."""
        rows = [self._row(number).fillna({"bits_per_symbol": 0}) for number in (point, reference)]
        if unit(rows[0]) != unit(rows[1]):
            raise InputError("A point of one drop cannot be paired with a point of several.")
        pair = [samples(row, self._arrays(f"state/{row['point']}.npz")) for row in rows]
        columns = ["value", "low", "high"]
        return pd.DataFrame.from_dict(difference(*pair), "index", float, columns)

    def estimates(self, point: int = 0) -> dict[str, NDArray[Any]]:
        """`channel` (F, L, M, K), `symbols` (F, K, T), and each frame's `drop` and `frame`."""
        if not self._row(point)["save_estimates"]:
            raise InputError(f"Point {point} kept no estimates. Run it with save_estimates.")
        if self.folder and (self.folder / "state" / f"{point}.estimates").exists():
            raise InputError(f"Point {point} is not finished. Let the study go on, then ask again.")
        return self._arrays(f"estimates/{point}.npz")

    def save_mat(self, path: PathLike) -> None:
        """Write a new .mat file: a struct of columns for each table, and the record as JSON."""
        if Path(path).suffix.lower() != ".mat":
            raise InputError(f"The tables are exported for MATLAB. End {path} in .mat.")
        tables = {name: getattr(self, name).items() for name in TABLES}
        structs = {name: {n: _for_matlab(c) for n, c in table} for name, table in tables.items()}
        write_arrays(Path(path).expanduser(), structs | {"record": json.dumps(self.record)})

    def __repr__(self) -> str:
        return f"<apnet results: {len(self.summary)} points in {self.folder or 'memory'}>"

    def _row(self, point: int) -> pd.Series:
        if point not in self.summary.index:
            raise InputError(f"There is no point {point!r}. See the summary's column `point`.")
        return self.summary.loc[point]

    def _open(self, name: str) -> IO[bytes]:
        if self.folder is None or name in self._files:
            return io.BytesIO(self._files[name])
        return (self.folder / name).open("rb")

    def _arrays(self, name: str) -> dict[str, NDArray[Any]]:
        with reading(name, "a part of a study"), self._open(name) as file:
            return dict(np.load(file, allow_pickle=False))

    @cached_property
    def _text_columns(self) -> set[str]:
        """A name such as 007 must not become a number, so the record says which are text."""
        values = (item for point in self.record["points"] for item in point["settings"].items())
        words = {name for name, v in values if isinstance(v, str) and v not in ("inf", "-inf")}
        return {*words, *_TEXT_COLUMNS}

    def _table(self, name: str) -> pd.DataFrame:
        with reading(f"{name}.csv", "a table of results"), self._open(f"{name}.csv") as file:
            names = file.readline().decode().strip().split(",")
            table = pd.read_csv(
                file,
                names=names,
                dtype=dict.fromkeys(self._text_columns, str),
                keep_default_na=False,
                na_values={n: [""] if n in self._text_columns else ["", "nan"] for n in names},
                low_memory=False,
            )
        for column in self._text_columns.intersection(table):
            table[column] = table[column].str.removeprefix("'")
        return table


def load(folder: PathLike) -> Results:
    """Read the study in `folder`, finished or not."""
    return Results(Path(folder).expanduser().absolute())


def _for_matlab(column: pd.Series) -> NDArray[Any]:
    """A column of doubles, or a cell array of text."""
    if any(isinstance(cell, str) for cell in column.unique()):
        return np.array(column.fillna(""), object)[:, None]
    values = np.array(column, float)[:, None]
    is_exact = column.dtype.kind != "i" or (np.abs(values) < 2**53).all()  # A seed may not be.
    return values if is_exact else np.array(column)[:, None]
