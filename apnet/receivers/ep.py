"""Decentralised bilinear EP, the paper's reference [8].

In each slot the channel has a cavity CN(m, V), and the AP sees r = h s + CN(0, N). Given the
symbol s, r is CN(s m, |s|² V + N), so all points of one power, a *ring*, share one inverse F.
With f = F (r - s m), the channel's mean is m + V s* f. The updates are written with F, and
never take V⁻¹ from a precision again, so that they hold for a singular prior.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from apnet.algebra.categorical import expand, odds, peak
from apnet.algebra.gaussian import Naturals, convert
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
    split,
    where,
    zero_like,
)
from apnet.lanes.layout import Lanes
from apnet.lanes.matrices import Hermitian, Vector
from apnet.lanes.scalars import Complex, Real
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.receivers.common.interference import add_up, cancel_others, update_signal
from apnet.receivers.common.message_passing import Messages, Passing, State, prefetch_next_block
from apnet.receivers.common.pilot_message import update_channel


class Rings(NamedTuple):
    points: Complexes
    point_powers: Floats
    powers: Floats  # of each ring
    ring: Ints  # of each point


@lru_cache(maxsize=8)
def _rings(constellation: Constellation) -> Rings:
    powers = np.sort(constellation.powers)
    powers = powers[np.diff(powers, prepend=-1) >= 1e-12]
    ring = np.searchsorted(powers, constellation.powers, side="right") - 1
    return Rings(constellation.points, constellation.powers, powers, ring)


class ByRing(NamedTuple):
    """Work space for one block, (K T, rings)."""

    reals: Lanes
    complexes: Lanes


class EpState(State):
    def __init__(self, observation: Observation, form: Form = Form.NATURAL) -> None:
        super().__init__(
            observation, form if observation.constellation.constant_modulus else Form.TABLE
        )
        self.rings = _rings(self.constellation)
        self.sites = Naturals.zeros(
            self.shape, observation.y_data.shape[1]
        )  # each slot's word on h
        shape = (self.shape[1] * self.shape[2], len(self.rings.powers))
        self.work = ByRing(layout.empty(shape), layout.empty(shape, layout.COMPLEX))

    def iterate(self, belief: Lanes, damping: float, evidence: Lanes) -> None:
        arguments = self.sites, self.rings, self.work, belief, damping, self.basis, evidence
        _iterate(self.messages, *arguments)


class Ep(Passing):
    state = EpState

    @classmethod
    def form_for(cls, constellation: Constellation) -> Form:
        return Form.NATURAL if constellation.constant_modulus else Form.TABLE

    def memory_footprint(self, size: Dimensions) -> Footprint:
        held, scratch, _ = super().memory_footprint(size)
        further_rings = len(_rings(size.constellation).powers) - 1
        work = layout.LANES * (REAL + COMPLEX) * further_rings
        return Footprint(held + size.sent * (size.lanes * size.gaussian + work), scratch)


@kernel
def _iterate(
    messages: Messages,
    sites: Naturals,
    rings: Rings,
    work: ByRing,
    belief: Lanes,
    damping: float,
    basis: Floats,
    evidence: Lanes,
) -> None:
    pilots, mixture, channel, from_pilots, from_data = messages
    for b in range(len(mixture.z)):
        if len(belief):
            _ring_moments(belief, rings, work, b)
            _learn(
                messages,
                sites,
                rings.powers,
                work,
                damping,
                b,
                (belief, evidence, sites.eta, sites.lam),
            )
            update_channel(pilots, from_data, from_pilots, channel, b)
        _weigh(messages, sites, rings, work, basis, evidence, b)


@step
def _weigh(
    messages: Messages,
    sites: Naturals,
    rings: Rings,
    work: ByRing,
    basis: Floats,
    evidence: Lanes,
    b: int,
) -> None:
    """log CN(r; s m, |s|² V + N) for each point s. On one ring, only its term in s matters."""
    _, (_, _, z, z_cov, residual, spread), _, from_pilots, from_data = messages
    (_, users, slots), levels, matches = z.shape, work.reals[0], work.complexes[0]
    add_up(messages.mixture, b)
    for k in range(users):
        eta = from_pilots.eta[b, k] + from_data.eta[b, k]
        lam = from_pilots.lam[b, k] + from_data.lam[b, k]
        for t in range(slots):
            r, noise = cancel_others(residual[b, t], spread[b, t], z[b, k, t], z_cov[b, k, t])
            m, v = convert(eta - sites.eta[b, k, t], lam - sites.lam[b, k, t])
            row = evidence[(b * users + k) * slots + t].row
            if len(rings.powers) == 1:
                expand(split(dot(m, inverse(v * rings.powers[0] + noise) @ r)), basis, row)
                continue
            for ring in range(len(rings.powers)):
                levels[ring], matches[ring] = _ring_evidence(m, v, r, noise, rings.powers[ring])
            first = _at_point(levels[rings.ring[0]], matches[rings.ring[0]], rings.points[0])
            for s in range(len(row)):
                ring = rings.ring[s + 1]
                row[s] = _at_point(levels[ring], matches[ring], rings.points[s + 1]) - first


@formula
def _at_point(level: Real, match: Complex, point: Complex) -> Real:
    return level + (point.real * 2) * match.real + (point.imag * 2) * match.imag


@formula
def _ring_evidence(
    m: Vector, v: Hermitian, r: Vector, noise: Hermitian, ring_power: Real
) -> tuple[Real, Complex]:
    f, log_det = inverse_and_log_det(v * ring_power + noise)
    f_r = f @ r
    return -log_det - dot(r, f_r).real - ring_power * dot(m, f @ m).real, dot(m, f_r)


@step
def _ring_moments(belief: Lanes, rings: Rings, work: ByRing, b: int) -> None:
    """Each ring's probability, and its share of the symbol's mean."""
    masses, means = work
    for i in range(len(masses)):
        ratios = belief[b * len(masses) + i].row
        if len(rings.powers) == 1:
            masses[i, 0], means[i, 0] = (
                load(1.0),
                moments(ratios, rings.points, rings.point_powers)[0],
            )
            continue
        top, total = peak(ratios), load(0.0)
        for ring in range(len(rings.powers)):
            masses[i, ring], means[i, ring] = load(0.0), load(0j)
        for s in range(len(ratios) + 1):
            weight = odds(ratios, s, top)
            masses[i, rings.ring[s]] += weight
            means[i, rings.ring[s]] += weight * rings.points[s]
            total += weight
        scale = 1 / total
        for ring in range(len(rings.powers)):
            masses[i, ring] *= scale
            means[i, ring] *= scale


@formula
def _moments_on_ring(
    u: Vector, v: Vector, ring_power: Real, mass: Real, mean: Complex
) -> tuple[Vector, Hermitian]:
    """One ring's share of the first and second moments of u + s v."""
    second = (outer(u) + outer(v) * ring_power) * mass + cross(v * mean, u)
    return u * mass + v * mean, second


@formula
def _update_site(
    eta: Vector, lam: Hermitian, m: Vector, v: Hermitian, g: Vector, d: Hermitian, damping: Real
) -> tuple[Vector, Hermitian]:
    """Move toward the belief CN(m + V g, V - V D V) over the cavity, where that is proper."""
    d_inverse, narrower = inverse_if_definite(d)
    new_lam, proper = inverse_if_definite(d_inverse - v)
    new_eta = new_lam @ (m + d_inverse @ g)
    return (
        where(narrower & proper, eta + (new_eta - eta) * damping, eta),
        where(narrower & proper, lam + (new_lam - lam) * damping, lam),
    )


@formula
def _signal_covariance(z: Vector, second: Hermitian, v: Hermitian, shrink: Hermitian) -> Hermitian:
    return second - outer(z) - v.around(shrink)


@step
def _learn(
    messages: Messages,
    sites: Naturals,
    powers: Floats,
    work: ByRing,
    damping: float,
    b: int,
    upcoming: Lanes,
) -> None:
    """Match the moments of the mixture over symbols, for both the channel and the signal."""
    _, (_, _, z, z_cov, residual, spread), _, from_pilots, from_data = messages
    masses, means = work
    for k in range(z.shape[1]):
        eta = from_pilots.eta[b, k] + from_data.eta[b, k]
        lam = from_pilots.lam[b, k] + from_data.lam[b, k]
        eta_sum, lam_sum = zero_like(eta), zero_like(lam)
        for t in range(z.shape[2]):
            prefetch_next_block(messages, upcoming, b, k, t)
            i = k * z.shape[2] + t
            r, noise = cancel_others(residual[b, t], spread[b, t], z[b, k, t], z_cov[b, k, t])
            m, v = convert(eta - sites.eta[b, k, t], lam - sites.lam[b, k, t])
            g, signal = zero_like(m), zero_like(m)
            d, signal_second, shrink = zero_like(v), zero_like(v), zero_like(v)
            for ring in range(len(powers)):
                p, mass, mean = load(powers[ring]), masses[i, ring], means[i, ring]
                f = inverse(v * p + noise)
                f_r, f_m = f @ r, f @ m
                # Given s, the channel moves by V (s* F r - p F m) ...
                first, second = _moments_on_ring(f_m * -p, f_r, p, mass, conj(mean))
                g += first
                d += f * (p * mass) - second
                # ... and the signal h s has mean p V F r + s (m - p V F m).
                first, second = _moments_on_ring((v @ f_r) * p, m - (v @ f_m) * p, p, mass, mean)
                signal += first
                signal_second += second + v * (p * mass)
                shrink += f * (p * p * mass)
            site_eta, site_lam = _update_site(
                sites.eta[b, k, t], sites.lam[b, k, t], m, v, g, d + outer(g), load(damping)
            )
            sites.eta[b, k, t], sites.lam[b, k, t] = site_eta, site_lam
            eta_sum += site_eta
            lam_sum += site_lam
            cov = _signal_covariance(signal, signal_second, v, shrink)
            z[b, k, t], z_cov[b, k, t] = update_signal(
                z[b, k, t], z_cov[b, k, t], signal, cov, r, noise, load(damping)
            )
        from_data.eta[b, k], from_data.lam[b, k] = eta_sum, lam_sum
