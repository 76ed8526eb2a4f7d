"""The message update of α belief propagation (Liu et al.), in logs.

Beliefs and messages hold a value for each of A states, and -inf marks a state that is ruled out.
"""

import math

from apnet.lanes.compiler import step
from apnet.lanes.functions import exp, load, log, maximum, where
from apnet.lanes.layout import RealLanes
from apnet.lanes.scalars import Real

FORBIDDEN = -math.inf
# Messages that grow without bound stop here: an overflow would rule out a possible state.
_FLOOR = -1e150


@step
def update(
    belief: RealLanes,
    back: RealLanes,
    old: RealLanes,
    factor: RealLanes | float,
    alpha: float,
    new: RealLanes,
    work: RealLanes,
) -> None:
    """Write a factor's next message into `new`, with its largest log at zero.

        new(y) ∝ old(y)^(1-α) Σₓ t(x, y)^α belief(x) / back(x)^α

    `belief` is the sender's, and includes `back`, the factor's message to the sender. `factor`
    is the table log t, or one number c for log t = c [x = y], which costs A terms instead of A².
    `work` is scratch space for A values.
    """
    for x in range(len(work)):
        work[x] = where(belief[x] > FORBIDDEN, belief[x] - alpha * back[x], FORBIDDEN)
    if isinstance(factor, float):
        _sum_agreement(work, alpha * factor, new)
    else:
        _sum_table(work, factor, alpha, new)
    for y in range(len(new)):
        new[y] = where(old[y] > FORBIDDEN, new[y] + (1 - alpha) * old[y], FORBIDDEN)
    top = largest(new)
    for y in range(len(new)):
        new[y] = where(new[y] > FORBIDDEN, maximum(new[y] - top, _FLOOR), FORBIDDEN)


@step
def largest(values: RealLanes) -> Real:
    top = load(values[0])
    for x in range(1, len(values)):
        top = maximum(values[x], top)
    return top  # type: ignore[no-any-return]


@step
def _sum_table(cavity: RealLanes, table: RealLanes, alpha: float, sums: RealLanes) -> None:
    for y in range(len(sums)):
        top, total = load(FORBIDDEN), load(0.0)
        for x in range(len(cavity)):
            top = maximum(cavity[x] + alpha * table[x, y], top)
        for x in range(len(cavity)):
            total += exp(cavity[x] + alpha * table[x, y] - top)
        sums[y] = where(top > FORBIDDEN, top + log(total), FORBIDDEN)


@step
def _sum_agreement(cavity: RealLanes, reward: float, sums: RealLanes) -> None:
    top, total, leak = largest(cavity), load(0.0), exp(load(-reward))
    for x in range(len(cavity)):
        sums[x] = exp(cavity[x] - top)
        total += sums[x]
    for y in range(len(sums)):
        sums[y] = log((1 - leak) * sums[y] + leak * total)
