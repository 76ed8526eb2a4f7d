"""Whether powers are what a prior predicts, so that files in mixed units are found out."""

import numpy as np

from apnet.core.arrays import Floats

PRIOR_MARGIN_DB = 20
ENOUGH = 8


def mismatch(power: Floats, expected: Floats, margin_db: float) -> str | None:
    """How far `power` is from `expected`, as in "30 dB weaker", or None if within the margin.

    A median and a wide margin leave room for fading and poor priors.
    """
    usable = (power > 0) & (expected > 0)
    if usable.sum() < ENOUGH:
        return None
    gap = 10 * np.median(np.log10(power[usable]) - np.log10(expected[usable]))
    if abs(gap) <= margin_db:
        return None
    return f"{abs(gap):.0f} dB {'stronger' if gap > 0 else 'weaker'}"
