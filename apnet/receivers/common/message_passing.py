"""The plumbing around the kernels of `vbep` and `ep`. It holds none of their equations.

Each has a `State` of arrays, with the fields that are named here, and a kernel that works
through it one block of eight frames at a time, while that block's messages are in the cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from apnet.algebra.categorical import natural_basis
from apnet.constellation import Constellation
from apnet.core.arrays import Floats
from apnet.core.form import Form
from apnet.lanes import layout
from apnet.lanes.compiler import step
from apnet.lanes.layout import RealLanes
from apnet.lanes.streaming import prefetch
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint


def evidence_basis(constellation: Constellation, form: Form) -> Floats:
    """The matrix (reals, 3) that takes a symbol's (Re η, Im η, λ) to its evidence in `form`."""
    reals = 3 if form is Form.GAUSSIAN else constellation.natural_reals
    basis = natural_basis(constellation) if form is Form.TABLE else np.eye(reals, 3)
    return basis * (np.arange(3) < reals)


def no_belief(constellation: Constellation, form: Form) -> RealLanes:
    """An empty belief for the first pass, whose type lets one compiled kernel serve all passes."""
    return layout.empty((0, 0, 0, 3 if form is Form.GAUSSIAN else len(constellation) - 1))


def advance(
    iterate: Callable[[Any, float], None], state: Any, belief: RealLanes, damping: float
) -> RealLanes:
    """Run the kernel `iterate` on a fused belief, and return the next evidence (B, K, T, reals)."""
    shape = state.signals.z.shape
    evidence = layout.empty((*shape, len(state.basis)))
    incoming, outgoing = layout.rows(belief).reshape(belief.shape[:3]), layout.rows(evidence)
    iterate(state._replace(belief=incoming, evidence=outgoing.reshape(shape)), damping)
    return evidence


@step
def symbol_index(state: Any, b: int, k: int, t: int) -> int:
    """Where user k's symbol in slot t lies in the work space of block b.

    It also prefetches that symbol's share of the next block. So use it in the loop with the most
    arithmetic, which hides the wait for memory.
    """
    slots = state.signals.z.shape[2]
    prefetch(state, (b + 1, k, t))
    if k == 0:
        prefetch(state.signals, (b + 1, t))
    if t == 0:
        prefetch((state.pilots, state.from_data), (b + 1, k))
    if t == slots // 2:
        prefetch((state.from_pilots, state.channel), (b + 1, k))
    return int(k * slots + t)


def state_footprint(size: Dimensions) -> Footprint:
    """The memory of the arrays that both states have."""
    signals = size.gaussian * size.sent + (size.vector + size.gaussian) * size.symbols
    held = size.pilot_stage - size.vector * size.users + signals
    work = layout.LANES * ((REAL + COMPLEX) * size.sent + size.gaussian * size.users)
    return Footprint(size.lanes * held + work, size.lanes * 2 * size.vector * size.pilots)
