"""What a receiver says to its node: terms to be summed over the network, and its estimates.

Lanes arrays (see `algebra/layout.py`) have B blocks of frames, K users and T slots.
"""

from collections.abc import Generator
from enum import Enum
from typing import Any, NamedTuple

from apnet.algebra.layout import Lanes
from apnet.arrays import Bools, Floats


class Form(Enum):
    """What the reals of a symbol's evidence stand for. In each form, evidence adds up."""

    RATIOS = "log-ratios"  # log μ(s) - log μ(s₀) for the S - 1 other points
    NATURAL = "natural"  # log μ(s) = 2 Re(η s*) - λ|s|², as Re η, Im η and, unless PSK, λ
    GAUSSIAN = "Gaussian"  # the same three, of a symbol that may take any value


class Evidence(NamedTuple):
    """This AP's word on every symbol, to be fused by the point's rule.

    The answer is the network's total, as log-ratios; Gaussian evidence stays as it is.
    `values` must not change until then, and the answer holds until the next request.
    """

    values: Lanes  # (B, K, T, reals)
    form: Form


class Numbers(NamedTuple):
    """Reals to be summed exactly: every AP is answered with the very same (F, n) total."""

    values: Floats  # (F, n)
    frames: Bools | None = None  # those to sum, alike at every AP; the others' total is zero
    bits: int = 32  # a value, on the wire: 32 or 64


class Estimate(NamedTuple):
    """Ends an iteration."""

    channel: Lanes  # (B, K) vectors
    belief: Lanes | None  # (B, K, T, S - 1) log-ratios, if symbols are detected


Steps = Generator[Evidence | Numbers | Estimate, Any]
