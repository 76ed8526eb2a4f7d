"""How well some symbols explain one AP's samples, with all its channels integrated out.

The notation is that of `algebra/channel_fit.py`.
"""

from typing import NamedTuple

import numpy as np

from apnet.algebra.channel_fit import ChannelFit, fit_block
from apnet.algebra.cholesky import factorise, inner, inverse_column, log_det, solve_lower
from apnet.algebra.symbols import Symbols, symbol_moments
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import anywhere, load, power, real_part
from apnet.lanes.layout import COMPLEX, LANES, ComplexLanes, RealLanes
from apnet.lanes.scalars import Real

# Added to each prior's diagonal: a share of the noise (or of the strongest user, if that is
# weaker), and a share of the prior itself. A swap needs the priors' inverses, and would lose all
# its digits to a floor as low as that of the other receivers.
_FLOOR, _OWN_FLOOR = 1e-6, 1e-12


class Fit(NamedTuple):
    channel: Complexes  # (F, K, M): the joint posterior mean
    misfit: Floats  # (F,): under the true symbols, Gamma with one degree for each sample
    gains: Floats  # (F, pairs): what the log-likelihood gains if a pair swaps its symbols


class _Swaps(NamedTuple):
    sequence: RealLanes  # (B, K): which pilot each user sends
    gains: RealLanes  # (B, K, K): for j < k on one pilot; empty if no swap is wanted
    columns: ComplexLanes  # (K span, K span): for one block, those of the factor's inverse
    work: ComplexLanes  # (5, 2 span, 2 span)


def fit(observation: Observation, belief: RealLanes, pairs: Ints | None = None) -> Fit:
    """Fit the channels to symbols' log-ratios. `pairs` (F, n, 2) are users j < k on one pilot."""
    (frames, users), gain = observation.gain.shape, observation.gain[..., None, None]
    floor = _FLOOR * gain.max(1, keepdims=True).clip(1e-30, 1) + _OWN_FLOOR * gain
    symbols = symbol_moments(belief, observation.constellation)
    joint = ChannelFit.of(observation, symbols.mean, floor)
    blocks, _, span, _ = joint.root.shape
    swappers, misfit = 0 if pairs is None else users, layout.empty((blocks,))
    swaps = _Swaps(
        layout.pack(observation.pilot_index),
        layout.zeros((blocks, swappers, swappers)),
        layout.empty((swappers * span, users * span), COMPLEX),
        layout.empty((5, 2 * span, 2 * span), COMPLEX),
    )
    _fit(joint, symbols, misfit, swaps)
    gains = np.zeros((frames, 0))
    if pairs is not None:
        block, lane = np.divmod(np.arange(frames)[:, None], LANES)
        gains = layout.parts(swaps.gains)[block, pairs[..., 0], pairs[..., 1], 0, lane]
    return Fit(layout.unpack(joint.channel, frames), layout.unpack(misfit, frames), gains)


@kernel
def _fit(joint: ChannelFit, symbols: Symbols, misfit: RealLanes, swaps: _Swaps) -> None:
    blocks, users, slots = symbols.mean.shape
    for b in range(blocks):
        for k in range(users):
            variance = load(0.0)
            for t in range(slots):
                variance += abs(symbols.power[b, k, t] - power(symbols.mean[b, k, t]))
            joint.variance[k] = variance
        fit_block(joint, b)
        misfit[b] = _misfit(joint, b)
        for i in range(len(swaps.columns)):
            inverse_column(joint.factor, i, swaps.columns[i])
        for k in range(swaps.gains.shape[1]):
            for j in range(k):
                if anywhere(swaps.sequence[b, j] == swaps.sequence[b, k]):
                    swaps.gains[b, j, k] = _swap_gain(j, k, joint.root[b], joint.white, swaps)


@step
def _misfit(joint: ChannelFit, b: int) -> Real:
    """E|Y - H X|² + |w|², at the mean. The shorter |Y|² - hᴴ vec(X* Yᵀ) cancels at high SNR."""
    y, x, h, total = joint.y[b], joint.x[b], joint.channel[b], load(0.0)
    for m in range(len(y)):
        for t in range(x.shape[1]):
            residual = load(y[m, t])
            for k in range(len(x)):
                residual -= h[k, m] * x[k, t]
            total += power(residual)
        for k in range(len(x)):
            total += joint.variance[k] * power(h[k, m])
    for side, i in np.ndindex(joint.white.shape):
        total += power(joint.white[side, i])
    return total  # type: ignore[no-any-return]


@step
def _swap_gain(j: int, k: int, root: ComplexLanes, white: ComplexLanes, swaps: _Swaps) -> Real:
    """What the log-likelihood gains if users j and k swap symbols, which is to swap their priors.

    The prior precision of the pair's w grows by E = diag(R_jᴴ Ξ_k⁻¹ R_j, R_kᴴ Ξ_j⁻¹ R_k) - I. With
    their posterior CN(w, C Cᴴ) and D = I + Cᴴ E C, the gain is -(C⁻¹ w)ᴴ D⁻¹ (Cᴴ E w) - log det D.
    """
    span, size, work = root.shape[1], len(swaps.columns), swaps.work
    c, e_c, d, ratio, u, v = work[0], work[1], work[2], work[3], work[4, 0], work[4, 1]
    both = 2 * span
    for a, n in np.ndindex(both, both):
        row, column = _place(a, j, k, span), _place(n, j, k, span)
        c[a, n] = (
            inner(swaps.columns[row], swaps.columns[column], row, size) if n <= a else load(0j)
        )
    factorise(c, 0.0)
    for a in range(both):  # The columns of R_k⁻¹ R_j, then those of R_j⁻¹ R_k, as rows.
        own, other = (j, k) if a < span else (k, j)
        for m in range(span):
            ratio[a, m] = load(root[own, m, a % span]) if m >= a % span else load(0j)
        solve_lower(root[other], ratio[a, :span], 0)
    for a in range(both):  # The columns of E C, as rows.
        for n in range(both):
            e_c[n, a] = -c[a, n]
        for m in range(a - a % span, a - a % span + span):
            entry = inner(ratio[a], ratio[m], 0, span)
            for n in range(m + 1):
                e_c[n, a] += entry * c[m, n]
    for a in range(both):
        for n in range(a + 1):
            d[a, n] = inner(e_c[a], c[:, n], 0, both) + load(1.0 if a == n else 0.0)
    factorise(d, 0.0)
    gain = log_det(d) * -len(white)
    for side in range(len(white)):
        for a in range(both):
            u[a] = load(white[side, _place(a, j, k, span)])
        for a in range(both):
            v[a] = inner(e_c[a], u, 0, both)
        solve_lower(c, u, 0)
        solve_lower(d, u, 0)
        solve_lower(d, v, 0)
        gain -= real_part(inner(u, v, 0, both))
    return gain


@step
def _place(index: int, j: int, k: int, span: int) -> int:
    """Where one of the unknowns of the pair j, k lies among all."""
    return j * span + index if index < span else (k - 1) * span + index
