"""The moments of symbol beliefs."""

from typing import NamedTuple

from apnet.algebra.categorical import odds, peak
from apnet.constellation import Constellation
from apnet.core.arrays import Complexes, Floats
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import load
from apnet.lanes.layout import ComplexLanes, RealLanes
from apnet.lanes.scalars import Complex, Real


class Symbols(NamedTuple):
    """The mean m and second moment ρ of each symbol's belief, as (B, K, T) arrays."""

    mean: ComplexLanes
    power: RealLanes

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Symbols:
        return cls(layout.empty(shape, layout.COMPLEX), layout.empty(shape))


def natural_evidence(shape: tuple[int, ...], constellation: Constellation) -> RealLanes:
    """An empty array for each symbol's (η, λ). If all points have one power, λ is left out."""
    return layout.empty((*shape, constellation.natural_reals))


def symbol_moments(belief: RealLanes, constellation: Constellation) -> Symbols:
    """The moments of beliefs that are given as log-ratios (B, K, T, S - 1)."""
    symbols = Symbols.empty(belief.shape[:3])
    flat = symbols.mean.reshape(-1), symbols.power.reshape(-1)
    _moments(layout.rows(belief), constellation.points, constellation.powers, *flat)
    return symbols


@kernel
def _moments(
    belief: RealLanes, points: Complexes, powers: Floats, means: ComplexLanes, seconds: RealLanes
) -> None:
    for i in range(len(belief)):
        means[i], seconds[i] = moments(belief[i].row, points, powers)


@step
def moments(ratios: RealLanes, points: Complexes, powers: Floats) -> tuple[Complex, Real]:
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
