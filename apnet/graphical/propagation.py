"""α belief propagation over a whole field, eight problems at a time."""

import math

import numpy as np
from numpy.typing import ArrayLike

from apnet.algebra.alpha import FORBIDDEN, update
from apnet.core.arrays import Floats, Ints
from apnet.errors import InputError
from apnet.graphical.beliefs import Beliefs
from apnet.graphical.checks import require_number
from apnet.graphical.field import PairwiseMRF, less_maximum, normalise, require_field
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import anywhere, load, maximum, where
from apnet.lanes.layout import LANES, RealLanes
from apnet.lanes.scalars import Mask, Real

# Table entries in one call of the kernel: this bounds its memory, and lets Ctrl-C through.
_CHUNK = 2**18
# Large logs cannot settle more closely than this share of their size.
_ROUNDING = 1e-14
# Above α = 2 the unary messages swing ever wider; they stop here, short of overflow.
_DIVERGED = 1e20


def alpha_bp(
    mrf: PairwiseMRF,
    alpha: float = 0.5,
    iterations: int = 200,
    tolerance: float = 1e-9,
    *,
    schedule: str = "parallel",
    damping: float = 0.0,
    log_prior: ArrayLike | None = None,
) -> Beliefs:
    """Approximate marginals, from uniform messages. `alpha` = 1 is plain belief propagation.

    Each problem stops after `iterations` sweeps, or once no log-message moves by more than
    `tolerance`. A "sequential" sweep goes up the variables and back down, and uses each message
    at once. `damping` is the share of the old log-message that is kept. `log_prior` is an outside
    estimate, shaped like the unary log-potentials, which multiplies the field.

    >>> field = PairwiseMRF(np.log([[0.9, 0.1], [0.5, 0.5]]), {(0, 1): np.log([[3, 1], [1, 3]])})
    >>> alpha_bp(field, alpha=1).marginals[1].round(3)
    array([0.7, 0.3])
    """
    require_field(mrf)
    require_number("alpha", alpha, lambda a: 0 < a <= 1e6, "a positive number, at most 1e6")
    require_number(
        "iterations", iterations, lambda n: 1 <= n < 2**53 and n % 1 == 0, "a whole number from 1"
    )
    require_number("tolerance", tolerance, lambda t: 0 <= t < math.inf, "finite and at least 0")
    require_number("damping", damping, lambda d: 0 <= d < 1, "at least 0 (undamped) and below 1")
    if schedule not in ("parallel", "sequential"):
        raise InputError(f"schedule must be 'parallel' or 'sequential', not {schedule!r}.")
    if log_prior is not None:
        mrf = mrf.with_prior(log_prior)

    rule = float(alpha), float(damping), schedule == "sequential"
    # Rows of (edge, receiving end): to higher variables from the lowest up, and then back.
    up, down = np.lexsort(mrf.edges.T[::-1]), np.lexsort(mrf.edges.T)[::-1]
    order = np.column_stack([np.concatenate([up, down]), np.repeat([1, 0], len(up))])
    entries = mrf.tables[0].size + mrf.unary[0].size
    parts = []
    for _, unary, tables in mrf.chunks(LANES * max(1, _CHUNK // (LANES * entries))):
        count = max(len(unary), len(tables))
        # Constants change no marginal, but large ones would swallow the messages' digits.
        unary, tables = less_maximum(unary, -1), less_maximum(tables, (-2, -1))
        own = layout.pack(np.broadcast_to(unary, (count, mrf.variables, mrf.states)))
        beliefs = layout.empty(own.shape)
        messages = layout.zeros((len(own), len(mrf.edges), 2, mrf.states))
        sweeps, moves = layout.zeros((len(own),)), layout.empty((len(own),))
        _propagate(
            (own, layout.pack(tables) if len(tables) > 1 else tables, mrf.edges, order),
            (*rule, int(iterations), float(tolerance)),
            (beliefs, messages, sweeps, moves),
            (layout.empty((len(mrf.edges), mrf.states)), layout.empty((2, mrf.states))),
        )
        parts.append([_unpack(x, count) for x in (beliefs, messages, sweeps, moves)])
    beliefs, messages, sweeps, moves = map(np.concatenate, zip(*parts, strict=True))
    mrf.require_possible((beliefs.max(-1) > FORBIDDEN).all(-1))
    results = normalise(beliefs), moves <= tolerance, sweeps.astype(np.int64)
    marginals, converged, used = map(mrf.as_given, results)
    return Beliefs(marginals, converged, used, float(alpha), mrf, beliefs, messages)


def _unpack(values: RealLanes, problems: int) -> Floats:
    """A field with no edges has no messages to unpack."""
    if not values.size:
        return np.empty((problems, *values.shape[1:]))
    return layout.unpack(values, problems)


@kernel
def _propagate(
    field: tuple[RealLanes, RealLanes, Ints, Ints],
    settings: tuple[float, float, bool, int, float],
    results: tuple[RealLanes, RealLanes, RealLanes, RealLanes],
    scratch: tuple[RealLanes, RealLanes],
) -> None:
    unary, tables, edges, order = field
    alpha, damping, sequential, iterations, tolerance = settings
    beliefs, messages, sweeps, moves = results
    for b in range(len(unary)):
        graph = tables[b % len(tables)], edges, order
        # A unary factor's message follows the same rule, f^α old^(1-α), so it stays a power of f:
        # f^(1 - missing). Letting the evidence in gradually finds better fixed points.
        missing: Real = load(1.0)
        magnitude = _largest_magnitude(unary[b])
        moves[b] = load(math.inf)
        _gather(unary[b], 1 - missing, messages[b], edges, beliefs[b])
        for _ in range(iterations):
            # A problem that has converged stands still, so its batch makes no difference to it.
            moving = load(moves[b]) > tolerance
            if not anywhere(moving):
                break
            moved = _sweep(
                graph, alpha, damping, sequential, moving, beliefs[b], messages[b], scratch
            )
            moved = maximum(magnitude * (alpha * abs(missing) - _ROUNDING), moved)
            relaxing = moving & (abs(missing) > _ROUNDING**2) & (abs(missing) < _DIVERGED)
            missing = where(relaxing, missing * (1 - alpha * (1 - damping)), missing)
            _gather(unary[b], 1 - missing, messages[b], edges, beliefs[b])
            moves[b] = where(moving, moved, moves[b])
            sweeps[b] = sweeps[b] + where(moving, 1.0, 0.0)


@step
def _largest_magnitude(unary: RealLanes) -> Real:
    """The size of the lowest log-potential that is not forbidden."""
    magnitude = load(0.0)
    for i, x in np.ndindex(unary.shape):
        magnitude = maximum(where(load(unary[i, x]) > FORBIDDEN, -unary[i, x], 0.0), magnitude)
    return magnitude  # type: ignore[no-any-return]


@step
def _gather(
    unary: RealLanes, share: Real, messages: RealLanes, edges: Ints, beliefs: RealLanes
) -> None:
    for i, x in np.ndindex(unary.shape):
        beliefs[i, x] = where(load(unary[i, x]) > FORBIDDEN, share * unary[i, x], FORBIDDEN)
    for edge, end, x in np.ndindex(messages.shape):
        beliefs[edges[edge, end], x] = beliefs[edges[edge, end], x] + messages[edge, end, x]


@step
def _sweep(
    graph: tuple[RealLanes, Ints, Ints],
    alpha: float,
    damping: float,
    sequential: bool,
    moving: Mask,
    beliefs: RealLanes,
    messages: RealLanes,
    scratch: tuple[RealLanes, RealLanes],
) -> Real:
    """Update every message once, and return the largest undamped move, rounding aside."""
    tables, edges, order = graph
    previous, new, work = scratch[0], scratch[1][0], scratch[1][1]
    moved = load(0.0)
    for n in range(len(order)):
        edge, end = order[n, 0], order[n, 1]
        sender, receiver = beliefs[edges[edge, 1 - end]], beliefs[edges[edge, end]]
        message = messages[edge, end]
        # On the way down, the opposite message has been overwritten already.
        back = messages[edge, 1 - end] if sequential or end else previous[edge]
        if end:
            update(sender, back, message, tables[edge], alpha, new, work)
        else:
            update(sender, back, message, tables[edge].T, alpha, new, work)
        for y in range(len(new)):
            old = load(message[y])
            move = where(old > FORBIDDEN, new[y] - old, 0.0)
            moved = maximum(abs(move) - _ROUNDING * abs(old), moved)
            damped = where(new[y] > FORBIDDEN, new[y] - damping * move, FORBIDDEN)
            previous[edge, y] = old
            message[y] = where(moving, damped, old)
            if sequential:
                receiver[y] = receiver[y] + (1 - damping) * move
    return moved  # type: ignore[no-any-return]
