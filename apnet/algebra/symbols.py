"""The moments of symbol beliefs."""

from typing import NamedTuple

from apnet.algebra.categorical import odds, peak
from apnet.constellation import Constellation
from apnet.core.arrays import Complexes, Floats
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import load
from apnet.lanes.layout import Lanes
from apnet.lanes.scalars import Complex, Real


class Symbols(NamedTuple):
    """(B, K, T) arrays."""

    mean: Lanes
    power: Lanes  # the second moment


def natural_evidence(shape: tuple[int, ...], constellation: Constellation) -> Lanes:
    """Room for (η, λ) of each symbol. Among points of one power, λ tells nothing."""
    return layout.empty((*shape, 2 if constellation.constant_modulus else 3))


def symbol_moments(belief: Lanes, constellation: Constellation) -> Symbols:
    shape = belief.shape[:3]
    symbols = Symbols(layout.empty(shape, layout.COMPLEX), layout.empty(shape))
    flat = symbols.mean.reshape(-1), symbols.power.reshape(-1)
    _moments(layout.rows(belief), constellation.points, constellation.powers, *flat)
    return symbols


@kernel
def _moments(
    belief: Lanes, points: Complexes, powers: Floats, means: Lanes, seconds: Lanes
) -> None:
    for i in range(len(belief)):
        means[i], seconds[i] = moments(belief[i].row, points, powers)


@step
def moments(ratios: Lanes, points: Complexes, powers: Floats) -> tuple[Complex, Real]:
    """One symbol's mean and second moment."""
    top = peak(ratios)
    total, mean, power = load(0.0), load(0j), load(0.0)
    for s in range(len(ratios) + 1):
        weight = odds(ratios, s, top)
        total += weight
        mean += weight * points[s]
        power += weight * powers[s]
    scale = 1 / total
    return mean * scale, power * scale
