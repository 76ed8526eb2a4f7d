"""Symbol alphabets and their Gray labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apnet.core.arrays import Complexes, Floats, Ints

ORDERS = {"bpsk": 2, "qpsk": 4, "8psk": 8, "16qam": 16, "64qam": 64, "256qam": 256}

# Points typed with four decimals still count as lying on a grid or a circle.
_GEOMETRY_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Constellation:
    """S equally likely points of unit mean power.

    >>> qam = Constellation.named("16qam")
    >>> len(qam), qam.constant_modulus, qam.labels[:4].tolist()
    (16, False, [0, 1, 3, 2])
    """

    points: Complexes

    @classmethod
    def named(cls, name: str) -> Constellation:
        order = ORDERS[name]
        if name == "bpsk":
            return cls(np.array([-1, 1], complex))
        if name == "8psk":
            return cls(np.exp(2j * np.pi * np.arange(order) / order))
        levels = np.arange(1 - order**0.5, order**0.5, 2)
        points = (levels[:, None] + 1j * levels).ravel()
        return cls(points / np.sqrt(np.mean(abs(points) ** 2)))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def powers(self) -> Floats:
        return np.asarray(abs(self.points) ** 2)

    @cached_property
    def constant_modulus(self) -> bool:
        return bool(np.ptp(self.powers) < 1e-12)

    @property
    def natural_reals(self) -> int:
        """Re η, Im η and λ. Among points of one power, λ tells nothing, and is left out."""
        return 2 if self.constant_modulus else 3

    @cached_property
    def labels(self) -> Ints | None:
        """Each point's Gray label, read off the geometry; None unless it is QAM or PSK."""
        if len(self) & (len(self) - 1):
            return None
        labels = _grid_labels(self.points)
        return _circle_labels(self.points) if labels is None else labels


def _gray(rank: Ints) -> Ints:
    return rank ^ (rank >> 1)


def _ranks(values: Floats) -> Ints:
    """The place of each value among the distinct ones."""
    order = np.argsort(values)
    steps = np.diff(values[order], prepend=values.min()) > _GEOMETRY_TOLERANCE
    return np.cumsum(steps, dtype=np.int64)[np.argsort(order)]


def _grid_labels(points: Complexes) -> Ints | None:
    column, row = _ranks(points.real), _ranks(points.imag)
    rows = row.max() + 1
    if (column.max() + 1) * rows != len(points):
        return None
    return np.asarray(_gray(column) * rows + _gray(row))


def _circle_labels(points: Complexes) -> Ints | None:
    turns = np.angle(points * points[0].conj()) / (2 * np.pi)
    place = np.rint(turns * len(points)).astype(np.int64) % len(points)
    ideal = points[0] * np.exp(2j * np.pi * place / len(points))
    return _gray(place) if abs(points - ideal).max() < _GEOMETRY_TOLERANCE else None
