"""Checks the arrays that plain code hands over, and moves tables to and from lanes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.categorical import peak
from apnet.core.arrays import Bools, Floats
from apnet.errors import InputError
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import anywhere, load, maximum, where
from apnet.lanes.layout import LANES, RealLanes
from apnet.lanes.strided import read_strided, write_strided
from apnet.plugins.requests import Send

# Log-ratios against a point that is ruled out would be infinite, or so large that they drown the
# differences between the others. So such a point lies this far below the least likely other one,
# where its probability still rounds to zero.
_MARGIN = 1000.0
_RULED_OUT = -1e30
_FLOOR = -1e29  # Sums around a cycle saturate here, short of being ruled out.


def check_numbers(values: Any, axes: str, shape: tuple[int, ...], kind: type, what: str) -> None:
    if not isinstance(values, np.ndarray):
        raise InputError(f"{what} of type {type(values).__name__}; it must be a NumPy array.")
    if values.shape != shape:
        raise InputError(f"{what} of shape {values.shape}; it must be {axes} = {shape}.")
    if not np.can_cast(values.dtype, kind, "same_kind"):
        wanted = "real" if kind is float else "complex"
        raise InputError(f"{what} of type {values.dtype}; it must hold {wanted} numbers.")


def checked(values: Any, axes: str, shape: tuple[int, ...], kind: type, what: str) -> NDArray[Any]:
    """A copy of `values` as floats or complex numbers, which must all be finite."""
    check_numbers(values, axes, shape, kind, what)
    if not np.isfinite(values).all():
        raise InputError(f"{what} with NaN or infinite values. Look for a division by zero.")
    return np.array(values, kind)


def check_targets(targets: Collection[Any], ap: int, linked: Collection[int], who: str) -> None:
    if strangers := [n for n in targets if n not in linked]:
        raise InputError(
            f"{who} sent from AP {ap} to {strangers[0]!r}, with no link between them. Send only to"
            " network.neighbours[ap]."
        )


def checked_send(request: Send, frames: int, ap: int, linked: Collection[int], who: str) -> Send:
    def has_frames(array: Any) -> bool:
        is_array = isinstance(array, np.ndarray) and array.dtype.kind in "biufc"
        return is_array and array.shape[:1] == (frames,)

    if not isinstance(request.arrays, Mapping) or not all(map(has_frames, request.arrays.values())):
        raise InputError(
            f"{who} must give Send a dict, by neighbour, of arrays of numbers whose first axis is"
            f" the {frames} frames."
        )
    check_targets(request.arrays, ap, linked, who)
    return Send({int(neighbour): array for neighbour, array in request.arrays.items()})


def to_table(ratios: RealLanes, count: int) -> Floats:
    """The first `count` tables in (B, ..., S - 1) log-ratios. Each symbol's largest entry is 0."""
    blocks, *middle, others = ratios.shape
    table = np.empty((blocks * LANES, *middle, others + 1))
    _write_tables(layout.rows(ratios).reshape(blocks, -1), table.reshape(blocks, -1))
    return table[:count]


def to_lanes(
    table: Any,
    axes: str,
    shape: tuple[int, ...],
    what: str,
    into: RealLanes | None = None,
    only: Bools | None = None,
) -> RealLanes:
    """The log-ratios of a table, in which -inf rules a point out. They go `into` an array, if one
    is given, and then `only` for some of its rows.
    """
    check_numbers(table, axes, shape, float, what)
    blocks, padding = layout.blocks(shape[0]), -shape[0] % LANES
    if padding:  # The last frame fills the spare lanes.
        table = np.concatenate([table, table[-1:].repeat(padding, 0)])
    if table.dtype != np.float32:
        table = table.astype(float, copy=False)
    ratios = layout.empty((blocks, *shape[1:-1], shape[-1] - 1)) if into is None else into
    wanted = np.ones(len(table), bool) if only is None else only
    target = layout.rows(ratios).reshape(blocks, -1)
    if not _read_tables(np.ascontiguousarray(table).reshape(blocks, -1), wanted, target):
        table = np.where(wanted.reshape(-1, *[1] * (table.ndim - 1)), table, 0).astype(float)
        _read_tables(_without_infinities(table, what).reshape(blocks, -1), wanted, target)
    return ratios


def _without_infinities(table: Floats, what: str) -> Floats:
    top = table.max(-1, keepdims=True)
    if not np.isfinite(top).all():
        fault = "NaN" if np.isnan(top).any() else "+inf, or -inf for every point of a symbol"
        raise InputError(f"{what} with {fault}. Work with logarithms, so nothing overflows.")
    table = table - top
    possible = table > _RULED_OUT
    lowest = table.min(-1, keepdims=True, where=possible, initial=0)
    return np.ascontiguousarray(np.where(possible, table, lowest * (1 + 1e-3) - _MARGIN))


@kernel
def _write_tables(ratios: RealLanes, tables: Floats) -> None:
    """Each row of `tables` is one block: (8, symbols, S), flattened."""
    stride = tables.shape[1] // LANES
    for b, i in np.ndindex(ratios.shape):
        symbol = ratios[b, i].row
        top, first = peak(symbol), i * (len(symbol) + 1)
        write_strided(tables[b], first, stride, maximum(-top, _FLOOR))
        for s in range(len(symbol)):
            write_strided(tables[b], first + s + 1, stride, maximum(symbol[s] - top, _FLOOR))


@kernel
def _read_tables(tables: Floats, wanted: Bools, ratios: RealLanes) -> bool:
    """Returns whether every entry that is wanted is finite, and none is ruled out."""
    stride, is_plain = tables.shape[1] // LANES, True
    for b in range(len(ratios)):
        chosen, faults = read_strided(wanted, b * LANES, 1) > 0, load(0.0)
        for i in range(ratios.shape[1]):
            symbol = ratios[b, i].row
            first = i * (len(symbol) + 1)
            base = read_strided(tables[b], first, stride)
            faults = where((base > _RULED_OUT) & (base < np.inf), faults, 1.0)
            for s in range(len(symbol)):
                entry = read_strided(tables[b], first + s + 1, stride)
                faults = where((entry > _RULED_OUT) & (entry < np.inf), faults, 1.0)
                symbol[s] = where(chosen, entry - base, symbol[s])
        is_plain &= not anywhere(chosen & (faults > 0))
    return is_plain
