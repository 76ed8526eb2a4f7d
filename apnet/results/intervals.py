"""95% intervals for ratios of sums, from the spread between independent groups of frames.

Errors come in rare clusters, so a sample has often missed its worst case. Each interval
therefore allows for one more cluster than was seen.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from apnet.arrays import Floats

_TAIL = 0.025


class Interval(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Mean:
    """sum(tops) / sum(bottoms), where each pair is a group's. An unused group's are zero."""

    tops: Floats
    bottoms: Floats
    mishap: float = 0.0  # how far bad luck may move the value of a group

    def scale(self, ratio: Floats) -> Floats:
        return ratio

    def shift(self, linear: float) -> float:
        """How far the value really moves, given how far it would to first order."""
        return float(linear)

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.bottoms / self.bottoms.sum())

    @cached_property
    def value(self) -> float:
        return float(self.scale(np.asarray(self.tops.sum() / self.bottoms.sum())))

    @cached_property
    def groups(self) -> int:
        return int(np.count_nonzero(self.bottoms))

    @cached_property
    def pulls(self) -> Floats:
        """How far each group moves the value. Their squares add up to the jackknife's variance."""
        tops, bottoms = self.tops.sum() - self.tops, self.bottoms.sum() - self.bottoms
        without = self.scale(tops / np.maximum(bottoms, 1e-16 * self.bottoms.sum()))
        return np.asarray((self.value - without) * np.sqrt(1 - 1 / self.groups))

    def unseen(self, clusters: int) -> float:
        """The least pull to allow for in a cluster that was missed, when so many were seen."""
        return self.mishap * float(self.shares @ self.shares)

    def interval(self) -> Interval:
        if self.groups < 2:
            return Interval(self.value)
        return self._around(self.value, self.pulls, self.shares, self.groups, 0.0)

    def minus(self, other: Mean) -> Interval:
        """What the two share within a group cancels, which makes the interval paired.

        Like receivers differ in rare frames only, so it allows for a mishap to either.
        """
        value, groups = self.value - other.value, min(self.groups, other.groups)
        if groups < 2:
            return Interval(value)
        differing = int(np.count_nonzero(self.tops != other.tops))
        unseen = max(self.unseen(differing), other.unseen(differing))
        shares = np.maximum(self.shares, other.shares)
        return self._around(value, self.pulls - other.pulls, shares, groups, unseen)

    def _around(
        self, value: float, pulls: Floats, shares: Floats, groups: int, unseen: float
    ) -> Interval:
        """Student's interval, made longer on the side of the longer tail.

        Most channel power lies in a few groups, and the worst deviation might have hit one.
        """
        deviations = pulls[shares > 0] / shares[shares > 0]
        variance, student = float(pulls @ pulls), _student(groups)

        def margin(sign: int) -> float:
            worst = max(float(shares @ shares * (sign * deviations).max()), (sign * pulls).max())
            extra = max(unseen, worst + (sign * pulls).min())
            widening = extra + student * (np.sqrt(variance + extra**2) - np.sqrt(variance))
            return student * math.sqrt(variance) + self.shift(widening)

        return Interval(value, value - margin(-1), value + margin(1))


class Decibels(Mean):
    def scale(self, ratio: Floats) -> Floats:
        return 10 * np.log10(np.maximum(ratio, 1e-30))

    def shift(self, linear: float) -> float:
        return float(self.scale(1 + linear * np.log(10) / 10))


class Rate(Mean):
    """Errors over trials. A mishap is counted in errors, and matters less as more are seen."""

    def unseen(self, clusters: int) -> float:
        return float(self.mishap / self.bottoms.sum() / np.sqrt(1 + clusters))

    def minus(self, other: Mean) -> Interval:
        value, low, high = super().minus(other)
        return Interval(value, low and max(low, -1.0), high and min(high, 1.0))

    def interval(self) -> Interval:
        """Clopper and Pearson's, for as many independent trials as would vary this much."""
        rate = self.value
        if self.groups < 2:
            return Interval(rate)
        inflation = (_student(self.groups) / ndtri(_TAIL)) ** 2
        variance = inflation * float(self.pulls @ self.pulls)
        variance = max(variance, rate * (1 - rate) / self.bottoms.sum())
        trials = rate * (1 - rate) / variance if 0 < rate < 1 else self.groups
        low = betaincinv(trials * rate, trials * (1 - rate) + 1, _TAIL) if rate else 0.0

        extra = max(float(self.pulls.max()), self.unseen(int(np.count_nonzero(self.tops))))
        if (raised := rate + extra) >= 1:
            return Interval(rate, float(low), 1.0)
        trials = raised * (1 - raised) / (variance + extra**2)
        high = betaincinv(trials * raised, trials * (1 - raised), 1 - _TAIL)
        return Interval(rate, float(low), float(high))


def _student(groups: int) -> float:
    return float(stdtrit(groups - 1, 1 - _TAIL))
