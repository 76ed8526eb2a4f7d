"""95% intervals for ratios of sums, from the variance between independent groups of frames.

Errors come in rare clusters, so a sample has often missed its worst case. An error rate therefore
allows for one more cluster than was seen, and an NMSE for as many failed frames as a sample of its
size may have missed.
"""

import math
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from apnet.core.arrays import Floats

_TAIL = 0.025
_DB_IN_E = 10 / math.log(10)  # a factor of e, in decibels


class Interval(NamedTuple):
    """A limit is None where the sample sets none."""

    value: float
    low: float | None = None
    high: float | None = None


def unseen_chance(trials: float) -> float:
    """The highest chance of an event that so many trials may have missed: about 3.7 / trials."""
    return float(1 - _TAIL ** (1 / trials))


@dataclass(frozen=True)
class Mean:
    """sum(numerators) / sum(denominators), with a pair for each group; zeros if it is unused."""

    numerators: Floats
    denominators: Floats
    _: KW_ONLY
    failure: float = 0.0  # the ratio of a frame that fails; infinite if nothing limits it
    chance: float = 0.0  # how often frames may fail, beyond what the sample shows
    basis: Hashable = None  # what was scored; only samples of one basis can be compared

    def scale(self, ratio: Floats) -> Floats:
        """From a ratio to the figure that is reported."""
        return ratio

    def shift(self, linear: float) -> float:
        """How far the value really moves, given how far it would to first order."""
        return float(linear)

    def repeated(self, influences: Floats) -> Floats:
        """How far more of each group would move the value, given how far its absence does."""
        return influences

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.denominators / self.denominators.sum())

    @cached_property
    def ratio(self) -> float:
        return float(self.numerators.sum() / self.denominators.sum())

    @cached_property
    def value(self) -> float:
        return float(self.scale(np.asarray(self.ratio)))

    @cached_property
    def groups(self) -> int:
        return int(np.count_nonzero(self.denominators))

    @cached_property
    def influences(self) -> Floats:
        """How far each group moves the value. The squares sum to the jackknife variance."""
        total = self.denominators.sum()
        rest = np.maximum(total - self.denominators, 1e-16 * total)
        without = self.scale((self.numerators.sum() - self.numerators) / rest)
        return np.asarray((self.value - without) * np.sqrt(1 - 1 / self.groups))

    @cached_property
    def room_above(self) -> float:
        """How far the value would rise with all the failed frames that it may have missed."""
        raised = self.ratio + self.chance * max(self.failure - self.ratio, 0)
        return float(self.scale(np.asarray(raised))) - self.value

    def widen(self, margin: float) -> float:
        """A margin above the value, with `room_above`. The two are independent."""
        return math.hypot(margin, self.room_above)

    @cached_property
    def room_below(self) -> float:
        """How far it would fall with all the large denominators that it may have missed."""
        return 0.0

    def unseen(self, clusters: int) -> float:
        """The least influence to allow for in a cluster that was missed, when so many were seen."""
        return 0.0

    def interval(self) -> Interval:
        if self.groups < 2 or not math.isfinite(self.value):
            return Interval(self.value)
        below = self._margin(-self.influences, self.shares, self.groups) + self.room_below
        above = self._margin(self.repeated(self.influences), self.shares, self.groups)
        return _around(self.value, below, self.widen(above))

    def minus(self, other: Mean) -> Interval:
        """The difference, with a paired interval: what the two share in a group cancels.

        Like receivers differ in rare frames only, so it allows for failures of either alone.
        """
        value, groups = self.value - other.value, min(self.groups, other.groups)
        if groups < 2 or not math.isfinite(value):
            return Interval(value)
        differing = int(np.count_nonzero(self.numerators != other.numerators))
        unseen = max(self.unseen(differing), other.unseen(differing))
        shares, net = np.maximum(self.shares, other.shares), self.influences - other.influences
        below, above = (
            self._margin(self.repeated(sign * net), shares, groups, unseen) for sign in (-1, 1)
        )
        return _around(value, other.widen(below), self.widen(above))

    def _margin(
        self, influences: Floats, shares: Floats, groups: int, unseen: float = 0.0
    ) -> float:
        """Student's t margin on the side of the positive influences, wider if that tail is longer.

        Most channel power lies in a few groups, and the worst deviation might have hit one.
        """
        deviations = influences[shares > 0] / shares[shares > 0]
        variance, student = float(influences @ influences), _student(groups)
        worst = max(float(shares @ shares * deviations.max()), influences.max())
        extra = max(unseen, worst + influences.min())
        widening = extra + student * (np.sqrt(variance + extra**2) - np.sqrt(variance))
        return student * math.sqrt(variance) + self.shift(widening)


class Decibels(Mean):
    def scale(self, ratio: Floats) -> Floats:
        return 10 * np.log10(np.maximum(ratio, 1e-30))

    def shift(self, linear: float) -> float:
        return float(self.scale(np.asarray(1 + linear / _DB_IN_E)))

    def repeated(self, influences: Floats) -> Floats:
        """A sum may fall by any factor without its largest term, but a second only doubles it."""
        doubled = -_DB_IN_E * np.expm1(-abs(influences) / _DB_IN_E)
        return np.where(influences > 0, doubled, influences)

    def widen(self, margin: float) -> float:
        """Errors add as powers, not as decibels."""
        both = _DB_IN_E * np.logaddexp(margin / _DB_IN_E, self.room_above / _DB_IN_E)
        return float(both + self.scale(-np.expm1(-both / _DB_IN_E)))

    @cached_property
    def room_below(self) -> float:
        """Groups as strong as the strongest may be more common than the sample shows."""
        excess = self.shares.max() * self.groups - 1
        return 10 * math.log10(1 + unseen_chance(self.groups) * excess)


@dataclass(frozen=True)
class Rate(Mean):
    """Errors over trials."""

    burst: float = 0.0  # the errors of a cluster that was missed; it matters less as more are seen

    def unseen(self, clusters: int) -> float:
        return float(self.burst / self.denominators.sum() / np.sqrt(1 + clusters))

    def minus(self, other: Mean) -> Interval:
        value, low, high = super().minus(other)
        return Interval(value, low and max(low, -1.0), high and min(high, 1.0))

    def interval(self) -> Interval:
        """The Clopper-Pearson interval, for the number of trials that gives this variance."""
        rate = self.value
        if self.groups < 2:
            return Interval(rate)
        inflation = (_student(self.groups) / ndtri(_TAIL)) ** 2
        variance = inflation * float(self.influences @ self.influences)
        variance = max(variance, rate * (1 - rate) / self.denominators.sum())
        trials = rate * (1 - rate) / variance if 0 < rate < 1 else self.groups
        low = betaincinv(trials * rate, trials * (1 - rate) + 1, _TAIL) if rate else 0.0

        clusters = int(np.count_nonzero(self.numerators))
        extra = max(float(self.influences.max()), self.unseen(clusters))
        if (raised := rate + extra) >= 1:
            return Interval(rate, float(low), 1.0)
        trials = raised * (1 - raised) / (variance + extra**2)
        high = betaincinv(trials * raised, trials * (1 - raised), 1 - _TAIL)
        return Interval(rate, float(low), float(high))


def _around(value: float, below: float, above: float) -> Interval:
    low, high = (end if math.isfinite(end) else None for end in (value - below, value + above))
    return Interval(value, low, high)


def _student(groups: int) -> float:
    return float(stdtrit(groups - 1, 1 - _TAIL))
