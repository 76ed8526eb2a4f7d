"""Distributions over S points, held as the S - 1 log-ratios against the first point."""

from functools import lru_cache

import numpy as np

from apnet.constellation import Constellation
from apnet.core.arrays import Floats
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import exp, load, maximum, where
from apnet.lanes.layout import RealLanes
from apnet.lanes.scalars import Real


def ratios_of_table(table: Floats) -> RealLanes:
    """The log-ratios (B, ..., S - 1) of plain (F, ..., S) log-probabilities."""
    return layout.pack(table[..., 1:] - table[..., :1])


def table_of_ratios(ratios: RealLanes, frames: int) -> Floats:
    """Plain (F, ..., S) log-probabilities, of which the largest is zero."""
    table = np.insert(layout.unpack(ratios, frames), 0, 0, axis=-1)
    return np.asarray(table - table.max(-1, keepdims=True))


def ratios_of_natural(natural: RealLanes, constellation: Constellation) -> RealLanes:
    """The log-ratios of natural parameters (Re η, Im η[, λ]): log μ(s) = 2 Re(η s*) - λ|s|²."""
    ratios = layout.empty((*natural.shape[:-1], len(constellation) - 1))
    _expand(layout.rows(natural), natural_basis(constellation), layout.rows(ratios))
    return ratios


@lru_cache(maxsize=8)
def natural_basis(constellation: Constellation) -> Floats:
    """Each log-ratio's factors of (Re η, Im η, λ)."""
    points = constellation.points
    features = np.stack([2 * points.real, 2 * points.imag, -constellation.powers], axis=1)
    return np.asarray(features[1:] - features[0])


@kernel
def _expand(natural: RealLanes, basis: Floats, ratios: RealLanes) -> None:
    for i in range(len(natural)):
        expand(natural[i].row, basis, ratios[i].row)


@step
def expand(reals: RealLanes, basis: Floats, ratios: RealLanes) -> None:
    """One symbol's log-ratios, from its natural parameters."""
    for s in range(len(ratios)):
        ratio = reals[0] * basis[s, 0]
        for j in range(1, len(reals)):
            ratio += reals[j] * basis[s, j]
        ratios[s] = ratio


def decide(ratios: RealLanes) -> RealLanes:
    """The index of each symbol's most likely point."""
    best = layout.empty(ratios.shape[:-1])
    _decide(layout.rows(ratios), best.reshape(-1))
    return best


@kernel
def _decide(ratios: RealLanes, best: RealLanes) -> None:
    for i in range(len(best)):
        best[i] = likeliest(ratios[i].row)[0]


@step
def peak(ratios: RealLanes) -> Real:
    """The largest log-ratio of one symbol; that of the first point is zero."""
    top = load(0.0)
    for s in range(len(ratios)):
        top = maximum(ratios[s], top)
    return top  # type: ignore[no-any-return]


@step
def likeliest(ratios: RealLanes) -> tuple[Real, Real]:
    """One symbol's most likely point, and its log-ratio."""
    best, top = load(0.0), load(0.0)
    for s in range(len(ratios)):
        best = where(ratios[s] > top, s + 1, best)
        top = maximum(ratios[s], top)
    return best, top


@step
def odds(ratios: RealLanes, point: int, top: Real) -> Real:
    """A point's probability over that of the most likely one, whose log-ratio is `top`."""
    return exp(ratios[point - 1] - top if point else -top)
