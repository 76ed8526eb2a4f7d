"""A capture's arrays, found by name and brought to the shapes that they stand for."""

import difflib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Ints
from apnet.errors import InputError
from apnet.files.arrays import Array, open_arrays

# Numbers saved in single precision, or typed with four decimals, are this near to the truth.
TOLERANCE = 1e-3

# Each array's axes. A lower-case f is a frame axis that may be left out.
LAYOUTS = {
    "y_data": "FLMT",
    "y_pilot": "FLMP",
    "pilots": "fKP",
    "constellation": "S",
    "noise_power": "",
    "gain": "fLK",
    "covariance": "fLKMM",
    "channel": "FLMK",
    "symbols": "FKT",
    "ap_positions": "LC",
    "drop_index": "F",
    "wrap_around_m": "",
}
_REQUIRED = ("y_data", "y_pilot", "pilots", "constellation", "noise_power")
_REAL = ("noise_power", "gain", "ap_positions", "drop_index", "wrap_around_m")
_RARE = ("drop_index", "wrap_around_m")  # A name like one of these is no sign of a slip.
_CHUNK = 1 << 18  # numbers checked at a time


@dataclass(frozen=True)
class Field:
    """One array. Its first axis is the frames, or has length 1 if it is the same in all."""

    title: str
    source: Array
    shape: tuple[int, ...]
    real: bool

    @property
    def varies(self) -> bool:
        return self.shape[0] > 1

    def read(self, start: int = 0, stop: int = 1) -> NDArray[Any]:
        """Some rows, in double precision."""
        values = self.source[start:stop] if self.varies else self.source[...]
        if self.real and np.iscomplexobj(values):
            if (abs(values.imag) > TOLERANCE * abs(values.real)).any():
                raise InputError(f"{self.title} is complex. It must be real.")
            values = values.real
        return np.asarray(values, float if self.real else complex).reshape(-1, *self.shape[1:])

    def rows(self, frames: Ints) -> NDArray[Any]:
        """The rows of `frames`, or the one row that stands for all."""
        if not self.varies:
            return self.read()
        runs = np.split(frames, np.flatnonzero(np.diff(frames) != 1) + 1)
        parts = [self.read(run[0], run[-1] + 1) for run in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def chunks(self) -> Iterator[NDArray[Any]]:
        """All of it, a little at a time, and known to be finite."""
        step = 1 + _CHUNK // math.prod(self.shape[1:])
        for start in range(0, self.shape[0], step):
            values = self.read(start, start + step)
            if not np.isfinite(values).all():
                row = start + np.argwhere(~np.isfinite(values))[0, 0]
                place = f" in frame {row} (counting from 0)" if self.varies else ""
                raise InputError(
                    f"{self.title} holds NaN or infinity{place}. Remove or correct it."
                )
            yield values

    def runs(self, frames: int) -> Ints:
        """The lengths of the runs of frames in which it stays the same."""
        return run_lengths(self.chunks()) if self.varies else np.array([frames])


class Contents:
    """`fields` by name, and the `sizes` of their axes by letter."""

    def __init__(self, path: str) -> None:
        self._path = path
        arrays = open_arrays(path)
        names = _locate(list(arrays))
        self.unused = [name for name in arrays if name not in names.values()]
        self._refuse_missing(names)
        self.sizes: dict[str, int] = {}
        self.fields = {name: self._fit(name, arrays[stored]) for name, stored in names.items()}

    def _refuse_missing(self, names: dict[str, str]) -> None:
        needed = [*_REQUIRED, "covariance" if "covariance" in names else "gain"]
        others = {_stem(name): name for name in self.unused}
        for name in LAYOUTS:
            if name in (*names, *_RARE) or (name == "gain" and name not in needed):
                continue
            # An optional array is missed too, if something is named almost like it.
            near = difflib.get_close_matches(name, others, 1, 0.6 if name in needed else 0.85)
            near = [other for other in near if name in needed or other[:2] == name[:2]]
            if near:
                raise InputError(
                    f"{self._path} has no array {name}, but has {others[near[0]]}. If that is "
                    f"the one, rename it {name}{'' if name in needed else '; if not, remove it'}."
                )
        if missing := [name for name in needed if name not in names]:
            raise InputError(
                f"{self._path} has no array {', '.join(missing)}. A capture needs "
                f"{', '.join(_REQUIRED)}, and gain or covariance."
            )

    def _fit(self, name: str, array: Array) -> Field:
        title, layout = f"{self._path}: {name}", LAYOUTS[name]
        if 0 in array.shape:
            raise InputError(f"{title} is empty. Fill it, or leave it out.")
        options = [layout[1:], layout.upper()] if layout.startswith("f") else [layout]
        for axes in options:
            if (sizes := _match(array.shape, axes, self.sizes)) is not None:
                self.sizes = sizes
                shape = tuple(sizes[axis] for axis in axes)
                return Field(title, array, shape if "F" in axes else (1, *shape), name in _REAL)
        wanted = " or ".join(f"({', '.join(axes)})" if axes else "a scalar" for axes in options)
        known = [f"{axis} = {n}" for axis, n in self.sizes.items() if axis in layout.upper()]
        raise InputError(
            f"{title} has the shape {array.shape}, but must be {wanted.replace('C', '2 or 3')}"
            f"{', where the other arrays give ' if known else ''}{', '.join(known)}. "
            "Check the order of its axes: F frames, L APs, M antennas, K users, P pilot slots, "
            "T data slots."
        )


def run_lengths(chunks: Iterable[NDArray[Any]]) -> Ints:
    """The lengths of the runs of equal rows in an array that comes some rows at a time."""
    starts, last = [], None
    for chunk in chunks:
        rows = chunk.reshape(len(chunk), -1)
        starts += [[last is None or (rows[0] != last).any()], (rows[1:] != rows[:-1]).any(1)]
        last = rows[-1]
    return np.diff(np.flatnonzero(np.concatenate([*starts, [True]])))


def _stem(stored: str) -> str:
    """A name without its case, or the struct or group that holds it."""
    return stored.replace("/", ".").rpartition(".")[2].lower()


def _locate(stored: list[str]) -> dict[str, str]:
    """What the file calls each array that it has, in the order of LAYOUTS."""
    names = {}
    for name in LAYOUTS:
        found = [name] if name in stored else [other for other in stored if _stem(other) == name]
        if len(found) > 1:
            raise InputError(f"Both {found[0]} and {found[1]} could be {name}. Keep one of them.")
        if found:
            names[name] = found[0]
    if "covariance" in names:
        names.pop("gain", None)
    return names


def _match(shape: tuple[int, ...], axes: str, known: dict[str, int]) -> dict[str, int] | None:
    """`known` and the sizes that `shape` adds to it, if it can stand for `axes`.

    MATLAB drops trailing axes of length 1, and stores a vector as a row or a column.
    """
    readings = [shape]
    if len(axes) <= 2 and math.prod(shape) == max(shape, default=1):
        readings += [(math.prod(shape),), (1, math.prod(shape))]
    for reading in readings:
        lengths, sizes = reading + (1,) * len(axes), dict(known)
        agree = all(sizes.setdefault(axis, n) == n for axis, n in zip(axes, lengths, strict=False))
        if agree and math.prod(lengths[len(axes) :]) == 1 and sizes.get("C", 2) in (2, 3):
            return sizes
    return None
