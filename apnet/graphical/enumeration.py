"""Exact answers for small fields, by visiting every assignment."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Floats, Ints
from apnet.errors import InputError
from apnet.graphical.field import PairwiseMRF, normalise, require_field

_MOST_ASSIGNMENTS = 2**24
# Weights computed at a time, over as many problems as that allows.
_CHUNK = 2**17


def exact_marginals(mrf: PairwiseMRF) -> Floats:
    """Each variable's marginal probabilities, ([B,] N, A).

    >>> field = PairwiseMRF(np.log([[0.9, 0.1], [0.5, 0.5]]), {(0, 1): np.log([[3, 1], [1, 3]])})
    >>> exact_marginals(field)[1].round(3)
    array([0.7, 0.3])
    """

    def marginals(joint: Floats) -> Floats:
        rest, rows = normalise(joint, 0), []
        for _ in range(mrf.variables):
            rest = rest.reshape(mrf.states, -1, joint.shape[1])
            rows.append(rest.sum(1).T)
            rest = rest.sum(0)
        return np.stack(rows, axis=1)

    return np.asarray(_enumerate(mrf, marginals))


def exact_map(mrf: PairwiseMRF) -> Ints:
    """The ([B,] N) states of the most likely assignment.

    >>> exact_map(PairwiseMRF([[0, 2], [1, 0]], {(0, 1): [[0, -5], [-5, 0]]}))
    array([1, 1])
    """

    def states(joint: Floats) -> Ints:
        place_values = mrf.states ** np.arange(mrf.variables)[::-1]
        return np.asarray(joint.argmax(0)[:, None] // place_values % mrf.states)

    return np.asarray(_enumerate(mrf, states))


def log_partition(mrf: PairwiseMRF) -> Any:
    """log Z: a number, or one for each problem.

    >>> round(math.exp(log_partition(PairwiseMRF(np.zeros((3, 2)), {}))))
    8
    """
    return _enumerate(mrf, lambda joint: joint.max(0) - np.log(normalise(joint, 0).max(0)))


def _enumerate(mrf: PairwiseMRF, reduce: Callable[[Floats], NDArray[Any]]) -> Any:
    require_field(mrf)
    if mrf.variables * math.log2(mrf.states) > math.log2(_MOST_ASSIGNMENTS):
        raise InputError(
            f"The field has {mrf.states}^{mrf.variables} assignments, and at most"
            f" {_MOST_ASSIGNMENTS:,} can be enumerated. Use alpha_bp."
        )
    size = max(1, _CHUNK // mrf.states**mrf.variables)
    possible, parts = np.ones(mrf.problems, bool), []
    for chunk, unary, tables in mrf.chunks(size):
        joint = _joint(unary, mrf.edges, tables)
        possible[chunk] = joint.max(0) > -np.inf
        if not possible[chunk].all():
            mrf.require_possible(possible)
        parts.append(reduce(joint))
    return mrf.as_given(np.concatenate(parts))


def _joint(unary: Floats, edges: Ints, tables: Floats) -> Floats:
    """(Aᴺ, B) log-weights, with variable 0 as the leading digit, grown a variable at a time."""
    problems, states = max(len(unary), len(tables)), unary.shape[-1]
    unary, tables = (np.ascontiguousarray(np.moveaxis(x, 0, -1)) for x in (unary, tables))
    joint = np.zeros((1, problems))
    for j in range(len(unary)):
        joint = (joint[:, None] + unary[j]).reshape(-1, problems)
        for edge in np.flatnonzero(edges[:, 1] == j):
            view = joint.reshape(states ** edges[edge, 0], states, -1, states, problems)
            view += tables[edge][:, None]
    return joint
