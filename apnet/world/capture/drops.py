"""Which frames of a capture make up a drop."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Ints


def run_lengths(chunks: Iterable[NDArray[Any]]) -> Ints:
    """The lengths of the runs of equal rows in an array that comes some rows at a time."""
    starts, last = [], None
    for chunk in chunks:
        rows = chunk.reshape(len(chunk), -1)
        starts += [[last is None or (rows[0] != last).any()], (rows[1:] != rows[:-1]).any(1)]
        last = rows[-1]
    return np.diff(np.flatnonzero(np.concatenate([*starts, [True]])))
