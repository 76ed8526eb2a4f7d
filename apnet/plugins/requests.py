"""What a receiver yields: terms for the network to sum, arrays for neighbours, and estimates."""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from apnet.core.arrays import Bools, Complexes, Floats
from apnet.core.form import Form
from apnet.lanes.layout import RealLanes


class Evidence(NamedTuple):
    """This AP's log-likelihood of every symbol. The answer is the network's total, as a table.

    >>> import numpy as np
    >>> knows_nothing = Evidence(np.zeros((50, 8, 10, 4)))
    """

    table: Floats  # (F, K, T, S)


class NaturalEvidence(NamedTuple):
    """Evidence of the form 2 Re(η s*) - λ|s|², which the `natural` codec can carry.

    The answer is a table; for a receiver of Gaussian symbols, it is the total η and λ.

    >>> import numpy as np
    >>> estimate, variance = np.ones((50, 8, 10), complex), 0.1
    >>> eta, precision = NaturalEvidence(estimate / variance, 1 / variance)
    """

    eta: Complexes  # (F, K, T)
    precision: Floats | float  # λ: one number, or (F, K, T) where any axis may have length 1


class LaneEvidence(NamedTuple):
    """A compiled receiver's evidence. The answer is the total, as log-ratios unless Gaussian.

    `values` must not change until then, and the answer holds until the next request.
    """

    values: RealLanes  # (B, K, T, reals)
    form: Form


class Numbers(NamedTuple):
    """Reals to be summed exactly: every AP is answered with the very same (F, n) total.

    >>> import numpy as np
    >>> count_the_aps = Numbers(np.ones((50, 1)))
    """

    values: Floats  # (F, n)
    frames: Bools | None = None  # those to sum, alike at every AP; the others' total is zero
    bits: int = 32  # a value, on the wire: 32 or 64


class Send(NamedTuple):
    """One round, in which any array may go to a neighbour. The answer is those that came, by AP.

    Each array has a row for each frame, which costs the bits of its type. None is ever lost.

    >>> import numpy as np
    >>> to_ap_3, only_listen = Send({3: np.zeros((50, 8, 8), np.complex64)}), Send({})
    """

    arrays: Mapping[int, NDArray[Any]]  # by neighbour


class Estimate(NamedTuple):
    """Ends an iteration, and is scored. A compiled receiver gives both parts in lanes.

    >>> import numpy as np
    >>> channel_only = Estimate(np.zeros((50, 2, 8), complex))
    """

    channel: NDArray[Any]  # (F, M, K), in the observation's units; in lanes, (B, K) vectors
    belief: NDArray[Any] | None = None  # an (F, K, T, S) table, whose largest entries decide


type Request = Evidence | NaturalEvidence | LaneEvidence | Numbers | Send | Estimate
type Steps = Generator[Request, Any]
