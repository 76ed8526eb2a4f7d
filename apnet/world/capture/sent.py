"""What a capture's users sent: its constellation, symbols and pilots."""

import numpy as np

from apnet.constellation import Constellation
from apnet.core.arrays import Bools, Complexes, Ints
from apnet.errors import InputError
from apnet.lanes.compiler import kernel
from apnet.world.capture.contents import TOLERANCE, Field

MAX_POINTS = 1024


def read_constellation(field: Field) -> tuple[Constellation, float]:
    """The points at unit power, in the file's order, and the amplitude that they had."""
    points = next(field.chunks())[0]
    if not 2 <= len(points) <= MAX_POINTS:
        raise InputError(
            f"{field.title} must list from 2 to {MAX_POINTS} points, but has {len(points)}. "
            "Give each complex point once."
        )
    amplitude = float(np.sqrt(np.mean(abs(points) ** 2)))
    if (abs(points[:, None] - points) <= 2 * TOLERANCE * amplitude).sum() > len(points):
        raise InputError(f"{field.title} holds a point twice. Give each point once.")
    return Constellation(points / amplitude), amplitude


def symbol_indices(values: Complexes, points: Complexes, title: str) -> Ints:
    """Which of `points`, as sent, each of `values` is."""
    indices = np.empty(values.shape, np.int64)
    reach = TOLERANCE * float(abs(points).max())
    _nearest(indices.reshape(-1), values.flatten(), points, reach)
    if indices.min() < 0:
        raise InputError(
            f"{title} holds {values[indices < 0][0]:.4g}, which is not in the constellation. "
            "Give the complex values as sent, not their indices, in the constellation's units."
        )
    return indices


@kernel
def _nearest(out: Ints, values: Complexes, points: Complexes, reach: float) -> None:
    for i in range(len(values)):
        best, least = -1, reach * reach
        for s in range(len(points)):
            gap = values[i] - points[s]
            if gap.real**2 + gap.imag**2 <= least:
                best, least = s, gap.real**2 + gap.imag**2
        out[i] = best


def distinct_pilots(field: Field) -> Complexes:
    """(G, P), in the order of first use. Any two rows must be equal or orthogonal."""
    distinct = np.empty((0, field.shape[2]), complex)
    for chunk in field.chunks():
        rows = chunk.reshape(-1, chunk.shape[2])
        if not rows.any(axis=1).all():
            raise InputError(f"{field.title} has a row of zeros. Give every user a pilot.")
        new = np.arange(len(rows))
        if len(distinct):
            new = new[~_equal(rows, distinct[pilot_indices(rows, distinct)])]
        while len(new):
            row = rows[new[0]]
            overlap = abs(_unit(distinct) @ _unit(row).conj()).max(initial=0)
            if overlap > TOLERANCE:
                fix = (
                    "Fold each user's power and phase into its channel"
                    if overlap > 1 - TOLERANCE
                    else "Use orthogonal sequences, one a row"
                )
                raise InputError(
                    f"{field.title}: the pilot of user {new[0] % chunk.shape[1]} (counting from 0)"
                    f" is neither equal nor orthogonal to an earlier one: their correlation is "
                    f"{overlap:.3f}. {fix}."
                )
            distinct = np.vstack([distinct, row])
            new = new[~_equal(rows[new], row)]
    return distinct


def pilot_indices(rows: Complexes, distinct: Complexes) -> Ints:
    """The nearest in direction of the distinct pilots, for each of `rows`, (..., P)."""
    return np.asarray(abs(rows @ _unit(distinct).conj().T).argmax(axis=-1))


def _unit(rows: Complexes) -> Complexes:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True))


def _equal(rows: Complexes, others: Complexes) -> Bools:
    gap = np.linalg.norm(rows - others, axis=-1)
    return np.asarray(gap <= TOLERANCE * np.linalg.norm(rows, axis=-1))
