"""The model: log p(x) = Σ unary[i, xᵢ] + Σ pairwise[i, j][xᵢ, xⱼ] - log Z."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from apnet.core.arrays import Bools, Floats, Ints
from apnet.errors import InputError
from apnet.graphical.checks import batch_shape, logs


class PairwiseMRF:
    """N variables of A states each, or a batch of B such problems on one graph.

    `unary` is (N, A), and `pairwise` maps (i, j) to an (A, A) table whose rows are the states of
    i. All are log-potentials, and -inf forbids a state or a pair of states. Any of the arrays
    may have a first axis of B problems; those without it are shared by all problems.

    >>> field = PairwiseMRF(np.zeros((3, 2)), {(0, 1): np.eye(2), (1, 2): np.eye(2)})
    >>> field.variables, field.states, field.edges.tolist()
    (3, 2, [[0, 1], [1, 2]])
    """

    batch: tuple[int, ...]  # () or (B,)
    unary: Floats  # (B or 1, N, A)
    edges: Ints  # (E, 2), the lower variable first
    tables: Floats  # (B or 1, E, A, A), in the order of `edges`

    def __init__(self, unary: ArrayLike, pairwise: Mapping[tuple[int, int], ArrayLike]) -> None:
        unary = logs("unary", unary)
        if unary.ndim not in (2, 3) or not unary.size:
            raise InputError(
                f"unary has shape {unary.shape}, but must be (variables, states) or"
                " (problems, variables, states), with at least one of each."
            )
        if not isinstance(pairwise, Mapping):
            raise InputError("pairwise must be a dict from pairs (i, j) to tables; {} for none.")
        self.variables, self.states = unary.shape[-2:]
        tables = {self._pair(key): self._table(key, table) for key, table in pairwise.items()}
        shapes = {f"pairwise[{pair}]": table.shape[:-2] for pair, table in tables.items()}
        self.batch = batch_shape({"unary": unary.shape[:-2], **shapes})
        self.unary = unary.reshape(-1, self.variables, self.states)
        self.edges = np.sort(np.array(list(tables), np.int64).reshape(-1, 2))
        copies = self.problems if any(shapes.values()) else 1
        self.tables = np.empty((copies, len(tables), self.states, self.states))
        for edge, ((i, j), table) in enumerate(tables.items()):
            if (j, i) in tables:
                raise InputError(
                    f"pairwise has both {i, j} and {j, i}. List each pair once; if they are two"
                    " factors, add one table to the transpose of the other."
                )
            self.tables[:, edge] = table if i < j else table.swapaxes(-1, -2)

    @property
    def problems(self) -> int:
        return self.batch[0] if self.batch else 1

    def with_prior(self, log_prior: ArrayLike) -> PairwiseMRF:
        """This field times an outside estimate: ([B,] N, A) log-probabilities."""
        prior = logs("log_prior", log_prior)
        if prior.ndim > 3 or prior.shape[-2:] != self.unary.shape[1:]:
            raise InputError(
                f"log_prior has shape {prior.shape}, but must be {self.unary.shape[1:]} like"
                " unary, with or without a first axis of problems."
            )
        field = copy.copy(self)
        field.batch = batch_shape({"the field": self.batch, "log_prior": prior.shape[:-2]})
        field.unary = self.unary + prior
        return field

    def chunks(self, size: int) -> Iterator[tuple[slice, Floats, Floats]]:
        """`size` problems at a time, with their `unary` and `tables`. What they share stays so."""
        for start in range(0, self.problems, size):
            chunk = slice(start, start + size)
            unary, tables = (x if len(x) == 1 else x[chunk] for x in (self.unary, self.tables))
            yield chunk, unary, tables

    def as_given(self, values: NDArray[Any]) -> Any:
        """A result for each problem, without that axis if the field is no batch."""
        if self.batch:
            return values
        return values[0] if values.ndim > 1 else values.item()

    def require_possible(self, possible: Bools) -> None:
        if not possible.all():
            which = f"Problem {possible.argmin()} of the batch" if self.batch else "The field"
            raise InputError(f"{which} forbids every assignment. Check its -inf log-potentials.")

    def _pair(self, key: Any) -> tuple[int, int]:
        match key:
            case (int() | np.integer() as i, int() | np.integer() as j):
                if i != j and min(i, j) >= 0 and max(i, j) < self.variables:
                    return int(i), int(j)
        raise InputError(
            f"pairwise has the key {key!r}, but each must be a pair (i, j) of two different"
            f" variables, numbered from 0 to {self.variables - 1}."
        )

    def _table(self, key: Any, values: ArrayLike) -> Floats:
        table, square = logs(f"pairwise[{key}]", values), (self.states, self.states)
        if table.ndim > 3 or table.shape[-2:] != square:
            raise InputError(
                f"pairwise[{key}] has shape {table.shape}, but unary has {self.states} states,"
                f" so it must be {square}, with or without a first axis of problems."
            )
        return table


def require_field(mrf: Any) -> None:
    if not isinstance(mrf, PairwiseMRF):
        raise InputError("mrf must be a PairwiseMRF. Make one with PairwiseMRF(unary, pairwise).")


def less_maximum(log_weights: Floats, axis: int | tuple[int, ...]) -> Floats:
    """Logs with a maximum of 0, unless they are all -inf."""
    top = log_weights.max(axis, keepdims=True)
    return np.asarray(log_weights - np.where(top > -np.inf, top, 0))


def normalise(log_weights: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    """Probabilities. Weights that are all zero stay so."""
    weights = np.exp(less_maximum(log_weights, axis))
    return np.asarray(weights / np.maximum(weights.sum(axis, keepdims=True), 1))
