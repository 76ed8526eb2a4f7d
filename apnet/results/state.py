"""state/<point>.npz: all that is kept of a point, and all that its tables are made from."""

import io
import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Floats, Ints
from apnet.metrics.tally import Tally
from apnet.results.storage import checking, open_archive, replacing

_DESCRIPTION = "description"
# Errors cluster by drop, so a point of several drops never stops within its first few.
_FEWEST_DROPS = 30


@dataclass(frozen=True, eq=False)
class Description:
    """A point in plain values and arrays. Give a new field a default, for older states to take."""

    settings: dict[str, Any]  # each that its apnet knew; None where it does not apply
    inputs: dict[str, str]  # a digest of each file that a setting names
    drop_lengths: Ints  # the frames wanted of each drop; one number if all are alike
    code: str | None = None  # a digest of the code that computes its figures
    version: str = "0.1.0"  # of that code
    fusion_used: str | None = None
    bound: bool = False
    dead_aps: list[int] | None = None  # by its last iteration
    label_bits: int | None = None
    diameter: int | None = None
    links: Ints | None = None  # (N, 2): the source and target of each directed link
    ap_names: list[str] | None = None
    ap_positions: Floats | None = None  # (L, 2)
    user_positions: Floats | None = None  # (K, 2), in the first drop

    @property
    def lengths(self) -> Ints:
        """(D,)"""
        return np.broadcast_to(self.drop_lengths, self.settings["drops"])

    @cached_property
    def frames_wanted(self) -> int:
        return int(self.lengths.sum())


@dataclass(frozen=True, eq=False)
class State:
    description: Description
    tally: Tally

    @classmethod
    def of(cls, description: Description, tally: Tally | None = None) -> State:
        """A state whose tally is padded with zeros for the drops that have not started."""
        tally = tally or Tally(np.zeros(0, np.int32))
        more = description.settings["drops"] - len(tally.done)
        return cls(description, replace(tally, done=np.pad(tally.done, (0, more))))

    @property
    def finished(self) -> bool:
        """Whether it has all its frames, or enough errors to stop early."""
        if self.tally.frames >= self.description.frames_wanted:
            return True
        wanted, errors = self.description.settings["min_errors"], self.tally.total("wrong")
        if wanted is None or errors is None or errors < wanted:
            return False
        whole = self.tally.done == self.description.lengths
        return len(whole) == 1 or int(whole.sum()) >= _FEWEST_DROPS


def state_file(folder: Path, number: int) -> Path:
    return folder / "state" / f"{number}.npz"


def write_state(path: Path, state: State) -> None:
    parts = {field.name: getattr(state.description, field.name) for field in fields(Description)}
    plain = {name: part for name, part in parts.items() if not isinstance(part, np.ndarray)}
    arrays = {f"{_DESCRIPTION}.{name}": part for name, part in parts.items() if name not in plain}
    arrays |= {_DESCRIPTION: json.dumps(plain).encode(), **state.tally.sums}
    with replacing(path) as file:
        np.savez(file, done=state.tally.done, seconds=state.tally.seconds, **arrays)


def read_state(path: Path) -> tuple[Description | None, Tally]:
    """Format 1 has no description. The archive's checksums tell whether the file is whole."""
    with checking(path), path.open("rb") as file, open_archive(file) as archive:
        arrays = {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
            for name in archive.namelist()
        }
        description = _take_description(arrays) if _DESCRIPTION in arrays else None
        done, seconds = arrays.pop("done"), float(arrays.pop("seconds"))
    return description, Tally(done, arrays, seconds)


def _take_description(arrays: dict[str, NDArray[Any]]) -> Description:
    parts = json.loads(arrays.pop(_DESCRIPTION).item())
    for key in [key for key in arrays if key.startswith(f"{_DESCRIPTION}.")]:
        parts[key.partition(".")[2]] = arrays.pop(key)
    parts["settings"] = hashable(parts["settings"])
    return Description(**{f.name: parts[f.name] for f in fields(Description) if f.name in parts})


def hashable(settings: dict[str, Any]) -> dict[str, Any]:
    """JSON turns a tuple into a list."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}
