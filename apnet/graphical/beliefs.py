"""What belief propagation returns, and its Bethe free energy."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from apnet.core.arrays import Bools, Floats, Ints
from apnet.errors import InputError
from apnet.graphical.field import PairwiseMRF, normalise


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What `alpha_bp` returns. For a batch, every result has a first axis of problems.

    >>> from apnet.graphical import alpha_bp
    >>> beliefs = alpha_bp(PairwiseMRF([[0, 2], [0, 0]], {(0, 1): np.eye(2)}))
    >>> beliefs.converged, beliefs.decisions
    (True, array([1, 1]))
    """

    marginals: Floats  # (N, A)
    converged: bool | Bools
    iterations: int | Ints
    alpha: float
    mrf: PairwiseMRF = field(repr=False)  # the field that was solved, prior included
    log_beliefs: Floats = field(repr=False)  # (B, N, A), not normalised
    messages: Floats = field(repr=False)  # (B, E, 2, A): each factor's logs to its two variables

    @property
    def decisions(self) -> Ints:
        """Each variable's most likely state."""
        return np.asarray(self.marginals.argmax(-1))

    @cached_property
    def pair_marginals(self) -> Floats:
        """(E, A, A), along `mrf.edges`. At a fixed point they sum to `marginals`, for any α."""
        # Where a message is -inf, so is the belief that contains it.
        finite = np.where(self.messages > -np.inf, self.messages, 0)
        cavity = self.log_beliefs[:, self.mrf.edges] - self.alpha * finite
        joint = self.alpha * self.mrf.tables + cavity[:, :, 0, :, None] + cavity[:, :, 1, None, :]
        return np.asarray(self.mrf.as_given(normalise(joint, (-2, -1))))

    @property
    def bethe_free_energy(self) -> Any:
        """Under the field that was solved, prior included."""
        return bethe_free_energy(self.mrf, self)


def bethe_free_energy(mrf: PairwiseMRF, result: Beliefs) -> Any:
    """The Bethe free energy: a number, or one for each problem. With α = 1 on a tree it is -log Z.

    It is Σ over factors of D[b ‖ f], plus Σᵢ (Lᵢ - 1) H[bᵢ], where Lᵢ factors touch variable i.

    >>> from apnet.graphical import alpha_bp
    >>> field = PairwiseMRF(np.zeros((2, 2)), {(0, 1): np.log([[3, 1], [1, 3]])})  # Z = 8
    >>> round(bethe_free_energy(field, alpha_bp(field, alpha=1)), 3)
    -2.079
    """
    if not (isinstance(mrf, PairwiseMRF) and isinstance(result, Beliefs)):
        raise InputError("bethe_free_energy takes a PairwiseMRF, then what alpha_bp returned.")
    solved = result.mrf
    if (
        mrf.unary.shape[1:] != solved.unary.shape[1:]
        or mrf.batch not in ((), solved.batch)
        or not np.array_equal(mrf.edges, solved.edges)
    ):
        raise InputError("The result is of another graph or batch. Pass the field that gave it.")
    singles = result.marginals.reshape(result.log_beliefs.shape)
    pairs = result.pair_marginals.reshape(solved.problems, *mrf.tables.shape[1:])
    # Lᵢ counts the unary factor too, so Lᵢ - 1 is the degree.
    degrees = np.bincount(mrf.edges.ravel(), minlength=mrf.variables)
    factors = _divergence(pairs, mrf.tables).sum((1, 2)) + _divergence(singles, mrf.unary).sum(1)
    return solved.as_given(factors - _divergence(singles, 0.0) @ degrees)


def _divergence(belief: Floats, log_factor: Floats | float) -> Floats:
    """Σ b log(b / f) over the last axis, with 0 log 0 = 0."""
    positive = belief > 0
    log_ratio = np.log(np.where(positive, belief, 1)) - np.where(positive, log_factor, 0)
    return np.asarray((belief * log_ratio).sum(-1))
