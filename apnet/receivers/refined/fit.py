"""How well some symbols explain what one AP heard, with all its channels integrated out.

Uncorrelated antennas are M right-hand sides of one K x K system, and correlated ones are one side
of a KM x KM system. So each user has a *span* of 1 or M unknowns, and there are M / span sides.
"""

from typing import NamedTuple

import numpy as np

from apnet.algebra.symbols import Symbols, symbol_moments
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import anywhere, load, power, split
from apnet.lanes.layout import COMPLEX, LANES, Lanes
from apnet.lanes.scalars import Real
from apnet.receivers.refined.cholesky import factorise, inner, solve_lower, solve_upper

# Added to each prior, so that it has an inverse: a share of the noise (or of the strongest user,
# if that is weaker), and a share of the prior itself. A swap trades these inverses, and would
# lose all its digits to a floor as low as that of the other receivers.
_FLOOR, _OWN_FLOOR = 1e-6, 1e-12


class Fit(NamedTuple):
    channel: Complexes  # (F, K, M): the joint posterior mean
    misfit: Floats  # (F,): under the true symbols, Gamma with one degree for each sample
    gains: Floats  # (F, pairs): what the log-likelihood gains if a pair trades its symbols


class _Frames(NamedTuple):
    """What is known of the frames, and what is found."""

    y: Lanes  # (B, M, P + T)
    x: Lanes  # (B, K, P + T): the pilots; the symbols' means are filled in
    precision: Lanes  # (B, K, span, span): Π, the inverse of the prior
    sequence: Lanes  # (B, K)
    mean: Lanes  # (B, sides, K span)
    misfit: Lanes  # (B,)
    gains: Lanes  # (B, K, K): for j < k on one pilot


class _Work(NamedTuple):
    """Room for one block."""

    doubt: Lanes  # (K,): the sum of the variances of a user's symbols
    system: Lanes  # (K span, K span), and then its factor L
    whitener: Lanes  # (K span, K span): the columns of L⁻¹, as rows
    pair: Lanes  # (4, 2 span, 2 span)


def fit(observation: Observation, belief: Lanes, pairs: Ints | None = None) -> Fit:
    """Given log-ratios of the symbols. `pairs` is (F, pairs, 2), of users j < k on one pilot."""
    frames, users = observation.gain.shape
    y = layout.pack(np.concatenate([observation.y_pilot, observation.y_data], axis=2), COMPLEX)
    precision = layout.pack(_precision(observation), COMPLEX)
    blocks, _, span, _ = precision.shape
    size, swappers = users * span, 0 if pairs is None else users
    symbols = symbol_moments(belief, observation.constellation)
    known = _Frames(
        y,
        np.concatenate([layout.pack(observation.pilots, COMPLEX), symbols.mean], axis=2),
        precision,
        layout.pack(observation.pilot_index),
        layout.empty((blocks, y.shape[1] // span, size), COMPLEX),
        layout.empty((blocks,)),
        layout.zeros((blocks, swappers, swappers)),
    )
    shapes = (size, size), (size, size), (4, 2 * span, 2 * span)
    work = _Work(layout.empty((users,)), *(layout.empty(shape, COMPLEX) for shape in shapes))
    _fit(known, symbols, work)
    gains = np.zeros((frames, 0))
    if pairs is not None:
        block, lane = np.divmod(np.arange(frames)[:, None], LANES)
        gains = layout.parts(known.gains)[block, pairs[..., 0], pairs[..., 1], 0, lane]
    channel = layout.unpack(known.mean, frames).swapaxes(1, 2).reshape(frames, users, -1)
    return Fit(channel, layout.unpack(known.misfit, frames), gains)


def _precision(observation: Observation) -> Complexes:
    gain = observation.gain[..., None, None]
    floor = _FLOOR * gain.max(1, keepdims=True).clip(1e-30, 1) + _OWN_FLOOR * gain
    if observation.correlation is None:
        return np.asarray(1 / (gain + floor), complex)
    identity = np.eye(observation.y_data.shape[1])
    inverse = np.linalg.inv(observation.covariance + floor * identity)
    # Only one triangle is factorised, and the two differ by more than a strong user's Π.
    return np.asarray((inverse + inverse.conj().swapaxes(2, 3)) / 2, complex)


@kernel
def _fit(frames: _Frames, symbols: Symbols, work: _Work) -> None:
    for b in range(len(frames.y)):
        for k in range(len(work.doubt)):
            doubt = load(0.0)
            for t in range(symbols.mean.shape[2]):
                doubt += abs(symbols.power[b, k, t] - power(symbols.mean[b, k, t]))
            work.doubt[k] = doubt
        _solve(frames.y[b], frames.x[b], frames.precision[b], work, frames.mean[b])
        frames.misfit[b] = _misfit(
            frames.y[b], frames.x[b], frames.precision[b], work.doubt, frames.mean[b]
        )
        _swap_gains(frames.sequence[b], frames.precision[b], frames.mean[b], work, frames.gains[b])


@step
def _solve(y: Lanes, x: Lanes, precision: Lanes, work: _Work, mean: Lanes) -> None:
    """h = (G ⊗ I + Π)⁻¹ vec(X* Yᵀ), where G = E[X* Xᵀ]."""
    users, slots = x.shape
    span, system = precision.shape[1], work.system
    for k in range(users):
        for j in range(k + 1):
            gram = inner(x[k], x[j], 0, slots)
            if j == k:
                gram += work.doubt[k]
            for m in range(span):
                for n in range(span):
                    entry = load(precision[k, m, n]) if j == k else load(0j)
                    system[k * span + m, j * span + n] = entry + gram if m == n else entry
    factorise(system)
    for side in range(len(mean)):
        for k in range(users):
            for m in range(span):
                mean[side, k * span + m] = inner(x[k], y[side + m], 0, slots)
        solve_lower(system, mean[side], 0)
        solve_upper(system, mean[side])


@step
def _misfit(y: Lanes, x: Lanes, precision: Lanes, doubt: Lanes, mean: Lanes) -> Real:
    """E|Y - H X|² + hᴴ Π h. The shorter |Y|² - hᴴ vec(X* Yᵀ) cancels at high SNR."""
    span, total = precision.shape[1], load(0.0)
    for side in range(len(mean)):
        h = mean[side]
        for m in range(span):
            for t in range(x.shape[1]):
                residual = load(y[side + m, t])
                for k in range(len(x)):
                    residual -= h[k * span + m] * x[k, t]
                total += power(residual)
            for k in range(len(x)):
                own = h[k * span : (k + 1) * span]
                pull = inner(own, precision[k, :, m], 0, span) * own[m]
                total += doubt[k] * power(own[m]) + split(pull)[0]
    return total  # type: ignore[no-any-return]


@step
def _swap_gains(sequence: Lanes, precision: Lanes, mean: Lanes, work: _Work, gains: Lanes) -> None:
    size = len(work.system)
    for i in range(size if len(gains) else 0):
        for j in range(size):
            work.whitener[i, j] = load(1 + 0j if i == j else 0j)
        solve_lower(work.system, work.whitener[i], i)
    for k in range(len(gains)):
        for j in range(k):
            if anywhere(sequence[j] == sequence[k]):
                gains[j, k] = _swap_gain(j, k, precision, mean, work)


@step
def _swap_gain(j: int, k: int, precision: Lanes, mean: Lanes, work: _Work) -> Real:
    """Trading symbols is trading priors: the pair's Π gains E = diag(Π_k - Π_j, Π_j - Π_k).

    With the pair's posterior CN(h, R Rᴴ) and A = I + Rᴴ E R, the log-likelihood gains
    -(R⁻¹ h)ᴴ A⁻¹ (Rᴴ E h) - log det A.
    """
    span, size = precision.shape[1], len(work.system)
    root, pulled, core = work.pair[0], work.pair[1], work.pair[2]
    u, v = work.pair[3, 0], work.pair[3, 1]
    both = 2 * span
    for a in range(both):
        row = _place(a, j, k, span)
        for c in range(both):
            entry = inner(work.whitener[row], work.whitener[_place(c, j, k, span)], row, size)
            root[a, c] = entry if c <= a else load(0j)
    factorise(root)
    for a in range(both):  # `pulled` holds the columns of E R, as rows.
        first, own, other = (0, j, k) if a < span else (span, k, j)
        for c in range(both):
            entry = load(0j)
            for n in range(span):
                change = precision[other, a - first, n] - precision[own, a - first, n]
                entry += change * root[first + n, c]
            pulled[c, a] = entry
    for a in range(both):
        for c in range(a + 1):
            core[a, c] = inner(pulled[a], root[:, c], 0, both) + load(1.0 if a == c else 0.0)
    gain = factorise(core) * -len(mean)
    for side in range(len(mean)):
        for a in range(both):
            u[a] = load(mean[side, _place(a, j, k, span)])
        for a in range(both):
            v[a] = inner(pulled[a], u, 0, both)
        solve_lower(root, u, 0)
        solve_lower(core, u, 0)
        solve_lower(core, v, 0)
        gain -= split(inner(u, v, 0, both))[0]
    return gain


@step
def _place(index: int, j: int, k: int, span: int) -> int:
    """Where one of the unknowns of the pair j, k lies among all."""
    return j * span + index if index < span else (k - 1) * span + index
