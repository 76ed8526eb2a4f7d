"""Decentralised bilinear EP: the six steps of `vbep`, without its assumption (87).

Each slot has its own message about the channel, and so its own cavity CN(m, V). The AP sees
r = h s + CN(0, N). Given the symbol s, r is CN(s m, |s|² V + N), so all points of one power p, a
*ring*, share one inverse F = (p V + N)⁻¹. The updates are written with F, and never invert V, so
that they hold for a singular prior.

1. cancel the other users' signals (`sum_signals`, `cancel_others`);
2. the pilots' message about each channel (`update_pilot_message`, in `update_channel_belief`);
3. this AP's evidence on each symbol (`symbol_evidence`);
4. fuse all APs' evidence (the `yield` in `Ep.pass_messages`), and take its `ring_moments`;
5. each slot's message about the channel (`channel_moments`, `divide_cavity`);
6. the message about each user's signal (`signal_moments`, `divide_belief`).

Steps 5 and 6 need the same F, so one loop does both (`update_messages`). Axes are as in `vbep`.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from apnet.algebra.categorical import expand, odds, peak
from apnet.algebra.gaussian import Moments, Naturals, convert
from apnet.algebra.symbols import moments
from apnet.constellation import Constellation
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel, step
from apnet.lanes.formula import formula
from apnet.lanes.functions import (
    conj,
    cross,
    dot,
    inverse,
    inverse_and_log_det,
    inverse_if_definite,
    load,
    outer,
    sandwich,
    split,
    where,
    zero_like,
)
from apnet.lanes.layout import ComplexLanes, RealLanes
from apnet.lanes.matrices import Hermitian, Vector
from apnet.lanes.scalars import Complex, Real
from apnet.lanes.streaming import flat
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.requests import Estimate, LaneEvidence, Steps
from apnet.receivers.common import message_passing
from apnet.receivers.common.compiled import CompiledReceiver
from apnet.receivers.common.interference import (
    Signals,
    cancel_others,
    divide_belief,
    start_signals,
    sum_signals,
)
from apnet.receivers.common.message_passing import advance, no_belief, symbol_index
from apnet.receivers.common.pilot_message import Pilots, start_channels, update_channel_belief


@dataclass
class Ep(CompiledReceiver):
    """Joint channel estimation and detection by bilinear EP: the paper's reference [8]."""

    iterations: int
    damping: float

    takes_clusters = True

    @classmethod
    def form_for(cls, constellation: Constellation) -> Form:
        return Form.NATURAL if constellation.constant_modulus else Form.TABLE

    def run(self, observation: Observation) -> Steps:
        constellation = observation.constellation
        form = observation.preferred_form if constellation.constant_modulus else Form.TABLE
        yield from self.pass_messages(start(observation, form), constellation, form)

    def pass_messages(
        self, state: State, constellation: Constellation, form: Form
    ) -> Generator[LaneEvidence | Estimate, RealLanes, RealLanes]:
        """Run all the iterations, and return the evidence that one more would fuse."""
        evidence = advance(iterate, state, no_belief(constellation, form), self.damping)
        for _ in range(self.iterations):
            belief = yield LaneEvidence(evidence, form)  # Step 4: equations (111) and (112).
            evidence = advance(iterate, state, belief, self.damping)
            yield Estimate(state.channel.mean, belief)
        return evidence

    def memory_footprint(self, size: Dimensions) -> Footprint:
        held, scratch, _ = message_passing.state_footprint(size)
        work = layout.LANES * (REAL + COMPLEX) * (len(_rings(size.constellation).powers) - 1)
        return Footprint(held + size.sent * (size.lanes * size.gaussian + work), scratch)


class Rings(NamedTuple):
    """A constellation's points, grouped by their power."""

    points: Complexes  # (S,)
    point_powers: Floats  # (S,)
    powers: Floats  # of each ring
    of_point: Ints  # (S,): each point's ring


@lru_cache(maxsize=8)
def _rings(constellation: Constellation) -> Rings:
    powers = np.sort(constellation.powers)
    powers = powers[np.diff(powers, prepend=-1) >= 1e-12]
    of_point = np.searchsorted(powers, constellation.powers, side="right") - 1
    return Rings(constellation.points, constellation.powers, powers, of_point)


class State(NamedTuple):
    """One AP's messages and beliefs, for a batch of frames."""

    pilots: Pilots
    channel: Moments  # (B, K): the belief (h, C)
    from_pilots: Naturals  # (B, K): the message about h, from prior and pilots
    from_data: Naturals  # (B, K): the sum of `from_slots`
    from_slots: Naturals  # (B, K, T): each slot's message about h
    signals: Signals  # the data y, and the messages (z, Z)
    masses: RealLanes  # (K T, rings): each ring's probability, for one block at a time
    means: ComplexLanes  # (K T, rings): each ring's share of the symbol's mean, likewise
    rings: Rings
    basis: Floats  # turns evidence into the form that is sent
    belief: RealLanes = None  # (B, K, T) rows, set by `advance`: what step 4 gave
    evidence: RealLanes = None  # (B, K, T) rows, likewise: what step 4 will get


def start(observation: Observation, form: Form) -> State:
    """The state before any data: (h, C) from the pilots, z = 0, Z = C + h hᴴ."""
    pilots, channel, from_pilots, from_data = start_channels(observation)
    signals, rings = start_signals(observation, channel), _rings(observation.constellation)
    from_slots = Naturals.zeros(signals.z.shape, observation.y_data.shape[1])
    shape = signals.z[0].size, len(rings.powers)
    work = layout.empty(shape), layout.empty(shape, layout.COMPLEX)
    basis = message_passing.evidence_basis(observation.constellation, form)
    return State(pilots, channel, from_pilots, from_data, from_slots, signals, *work, rings, basis)


@kernel
def iterate(state: State, damping: float) -> None:
    """All that lies between two fusions: the end of one iteration, and the start of the next."""
    pilots = state.pilots
    for b in range(len(state.evidence)):
        if len(state.belief):
            ring_moments(state, b)  # Step 4.
            update_messages(state, damping, b)  # Steps 5 and 6.
            # Step 2 runs early, so that the channel that is scored has its latest message.
            update_channel_belief(pilots, state.from_data, state.from_pilots, state.channel, b)
        sum_signals(state.signals, b)  # Step 1.
        symbol_evidence(state, b)  # Step 3.


@step
def symbol_evidence(state: State, b: int) -> None:
    """Step 3, in place of (104) to (106): this AP's log-likelihood of each symbol s.

    log CN(r; s m, |s|² V + N) = log det F - rᴴ F r - |s|² mᴴ F m + 2 Re(s* mᴴ F r)
    """
    _, _, z, z_cov, residual, total_cov = state.signals
    rings, slot = state.rings, state.from_slots
    levels, matches = state.masses[0], state.means[0]  # These are free until step 4.
    for k in range(z.shape[1]):
        eta = state.from_pilots.eta[b, k] + state.from_data.eta[b, k]
        lam = state.from_pilots.lam[b, k] + state.from_data.lam[b, k]
        for t in range(z.shape[2]):
            r, noise = cancel_others(residual[b, t], total_cov[b, t], z[b, k, t], z_cov[b, k, t])
            m, v = convert(eta - slot.eta[b, k, t], lam - slot.lam[b, k, t])
            evidence = state.evidence[b, k, t].row
            if len(rings.powers) == 1:  # Only the last term then depends on s.
                match = dot(m, inverse(v * rings.powers[0] + noise) @ r)
                expand(split(match), state.basis, evidence)
                continue
            for ring in range(len(rings.powers)):
                levels[ring], matches[ring] = _ring_terms(m, v, r, noise, rings.powers[ring])
            ring = rings.of_point[0]
            first = _log_likelihood(levels[ring], matches[ring], rings.points[0])
            for s in range(1, len(evidence) + 1):
                ring, point = rings.of_point[s], rings.points[s]
                evidence[s - 1] = _log_likelihood(levels[ring], matches[ring], point) - first


@formula
def _ring_terms(m: Vector, v: Hermitian, r: Vector, n: Hermitian, p: Real) -> tuple[Real, Complex]:
    """The terms of the log-likelihood that a ring's points share, and their mᴴ F r."""
    f, log_det = inverse_and_log_det(v * p + n)
    f_r = f @ r
    return -log_det - dot(r, f_r).real - p * dot(m, f @ m).real, dot(m, f_r)


@formula
def _log_likelihood(level: Real, match: Complex, point: Complex) -> Real:
    return level + (point.real * 2) * match.real + (point.imag * 2) * match.imag


@step
def ring_moments(state: State, b: int) -> None:
    """The end of step 4: each ring's Σ q(s) and Σ s q(s), under the symbol's belief q."""
    belief, rings = flat(state.belief[b]), state.rings
    for i in range(len(belief)):
        ratios, mass, mean = belief[i].row, state.masses[i], state.means[i]
        if len(rings.powers) == 1:
            mass[0], mean[0] = load(1.0), moments(ratios, rings.points, rings.point_powers)[0]
            continue
        top, total = peak(ratios), load(0.0)
        for ring in range(len(rings.powers)):
            mass[ring], mean[ring] = load(0.0), load(0j)
        for s in range(len(ratios) + 1):
            weight = odds(ratios, s, top)
            mass[rings.of_point[s]] += weight
            mean[rings.of_point[s]] += weight * rings.points[s]
            total += weight
        scale = 1 / total
        for ring in range(len(rings.powers)):
            mass[ring] *= scale
            mean[ring] *= scale


@step
def update_messages(state: State, damping: float, b: int) -> None:
    """Steps 5 and 6: match the moments of the mixture over symbols, for channel and signal."""
    _, _, z, z_cov, residual, total_cov = state.signals
    slot, powers = state.from_slots, state.rings.powers
    for k in range(z.shape[1]):
        eta = state.from_pilots.eta[b, k] + state.from_data.eta[b, k]
        lam = state.from_pilots.lam[b, k] + state.from_data.lam[b, k]
        eta_sum, lam_sum = zero_like(eta), zero_like(lam)
        for t in range(z.shape[2]):
            i = symbol_index(state, b, k, t)
            r, noise = cancel_others(residual[b, t], total_cov[b, t], z[b, k, t], z_cov[b, k, t])
            m, v = convert(eta - slot.eta[b, k, t], lam - slot.lam[b, k, t])
            g, signal = zero_like(m), zero_like(m)
            d, signal_second, shrink = zero_like(v), zero_like(v), zero_like(v)
            for ring in range(len(powers)):
                p, mass, mean = load(powers[ring]), state.masses[i, ring], state.means[i, ring]
                f = inverse(v * p + noise)
                f_r, f_m = f @ r, f @ m
                first, second = channel_moments(f_r, f_m, p, mass, mean)
                g += first
                d += f * (p * mass) - second
                first, second = signal_moments(m, v, f_r, f_m, p, mass, mean)
                signal += first
                signal_second += second + v * (p * mass)
                shrink += f * (p * p * mass)
            slot_eta, slot_lam = divide_cavity(
                slot.eta[b, k, t], slot.lam[b, k, t], m, v, g, d + outer(g), load(damping)
            )
            slot.eta[b, k, t], slot.lam[b, k, t] = slot_eta, slot_lam
            eta_sum += slot_eta
            lam_sum += slot_lam
            signal_cov = signal_second - outer(signal) - sandwich(v, shrink)
            z[b, k, t], z_cov[b, k, t] = divide_belief(
                z[b, k, t], z_cov[b, k, t], signal, signal_cov, r, noise, load(damping)
            )
        state.from_data.eta[b, k], state.from_data.lam[b, k] = eta_sum, lam_sum


@formula
def channel_moments(
    f_r: Vector, f_m: Vector, p: Real, mass: Real, mean: Complex
) -> tuple[Vector, Hermitian]:
    """Step 5, in place of section 5.5: one ring's share of the two moments of the shift e.

    Given s, the channel is CN(m + V e, V - p V F V), where e = s* F r - p F m.
    """
    return _moments_on_ring(f_m * -p, f_r, p, mass, conj(mean))


@formula
def divide_cavity(
    eta: Vector, lam: Hermitian, m: Vector, v: Hermitian, g: Vector, d: Hermitian, damping: Real
) -> tuple[Vector, Hermitian]:
    """Step 5: a slot's message moves toward CN(m + V g, V - V D V) / CN(m, V), if that is proper.

    Λ' = (D⁻¹ - V)⁻¹,    η' = Λ' (m + D⁻¹ g),    where g = E[e] and D = E[p F] - Cov(e)
    """
    d_inverse, narrower = inverse_if_definite(d)
    new_lam, proper = inverse_if_definite(d_inverse - v)
    new_eta = new_lam @ (m + d_inverse @ g)
    return (
        where(narrower & proper, eta + (new_eta - eta) * damping, eta),
        where(narrower & proper, lam + (new_lam - lam) * damping, lam),
    )


@formula
def signal_moments(
    m: Vector, v: Hermitian, f_r: Vector, f_m: Vector, p: Real, mass: Real, mean: Complex
) -> tuple[Vector, Hermitian]:
    """Step 6, for (109) and (110): one ring's share of the two moments of the signal's mean u.

    Given s, the signal h s is CN(u, p V - p² V F V), where u = p V F r + s (m - p V F m).
    """
    return _moments_on_ring((v @ f_r) * p, m - (v @ f_m) * p, p, mass, mean)


def _moments_on_ring(
    u: Vector, v: Vector, p: Real, mass: Real, mean: Complex
) -> tuple[Vector, Hermitian]:
    """One ring's share of the first and second moments of u + s v."""
    return u * mass + v * mean, (outer(u) + outer(v) * p) * mass + cross(v * mean, u)
