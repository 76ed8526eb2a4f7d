"""The paper's Algorithm 1: variational Bayes on the product h x, and EP everywhere else.

Each iteration has six steps, of which all but the fourth are local to an AP:

1. cancel the other users' signals (`sum_signals`, `cancel_others`);
2. the pilots' message about each channel (`update_pilot_message`);
3. this AP's evidence on each symbol (`symbol_evidence`);
4. fuse all APs' evidence into a belief (the `yield` in `Vbep.run`), and take its `belief_moments`;
5. each channel's belief (`update_channel`);
6. the message about each user's signal (`update_signals`).

Steps 1 and 2 are also those of `ep`, and are in `common/`. Arrays have the axes B (blocks of
eight frames, one frame to a lane), K (users) and T (data slots).
"""

from dataclasses import dataclass
from typing import NamedTuple

from apnet.algebra.categorical import expand
from apnet.algebra.gaussian import Moments, Naturals, convert
from apnet.algebra.symbols import Symbols, moments
from apnet.core.arrays import Complexes, Floats
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes.compiler import kernel, step
from apnet.lanes.functions import (
    conj,
    dot,
    inverse,
    load,
    maximum,
    outer,
    power,
    split,
    trace_of_product,
    zero_like,
)
from apnet.lanes.layout import RealLanes
from apnet.lanes.streaming import flat
from apnet.plugins.footprint import Dimensions, Footprint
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
from apnet.receivers.common.pilot_message import Pilots, start_channels, update_pilot_message


@dataclass
class Vbep(CompiledReceiver):
    """Joint channel estimation and detection by variational Bayes and expectation propagation.

    Algorithm 1 of Zhao, Forsch, Cottatellucci and Slock, *Identifiability of Distributed
    Semi-Blind Methods* (2026). docs/algorithm.md lists where it departs from the printed text.
    """

    iterations: int
    damping: float

    takes_clusters = True

    def run(self, observation: Observation) -> Steps:
        form = observation.preferred_form
        state = start(observation, form)
        evidence = advance(iterate, state, no_belief(observation.constellation, form), self.damping)
        for _ in range(self.iterations):
            belief = yield LaneEvidence(evidence, form)  # Step 4: equations (111) and (112).
            evidence = advance(iterate, state, belief, self.damping)
            yield Estimate(state.channel.mean, belief)

    def memory_footprint(self, size: Dimensions) -> Footprint:
        return message_passing.state_footprint(size)


class State(NamedTuple):
    """One AP's messages and beliefs, for a batch of frames."""

    pilots: Pilots
    channel: Moments  # (B, K): the belief (h, C)
    from_pilots: Naturals  # (B, K): the message (ηp, Λp) about h, from prior and pilots
    from_data: Naturals  # (B, K): the message (η, Λ) about h, from the data
    signals: Signals  # the data y, and the messages (z, Z)
    symbols: Symbols  # (K T,): the moments (m, ρ), for one block at a time
    points: Complexes  # (S,): the constellation
    powers: Floats  # (S,)
    basis: Floats  # turns evidence into the form that is sent
    belief: RealLanes = None  # (B, K, T) rows, set by `advance`: what step 4 gave
    evidence: RealLanes = None  # (B, K, T) rows, likewise: what step 4 will get


def start(observation: Observation, form: Form) -> State:
    """The state before any data: η = 0, Λ = 0, (h, C) from the pilots, z = 0, Z = C + h hᴴ."""
    pilots, channel, from_pilots, from_data = start_channels(observation)
    signals, constellation = start_signals(observation, channel), observation.constellation
    symbols = Symbols.empty((signals.z[0].size,))
    alphabet = constellation.points, constellation.powers
    basis = message_passing.evidence_basis(constellation, form)
    return State(pilots, channel, from_pilots, from_data, signals, symbols, *alphabet, basis)


@kernel
def iterate(state: State, damping: float) -> None:
    """All that lies between two fusions: the end of one iteration, and the start of the next."""
    for b in range(len(state.evidence)):
        if len(state.belief):
            belief_moments(state, b)
            after_fusion(state, damping, b)
        before_fusion(state, b)


@step
def before_fusion(state: State, b: int) -> None:
    """Steps 1 to 3, for block b."""
    sum_signals(state.signals, b)
    update_pilot_message(state.pilots, state.from_data, state.from_pilots, b)
    symbol_evidence(state, b)


@step
def after_fusion(state: State, damping: float, b: int) -> None:
    """Steps 5 and 6, for block b."""
    for k in range(state.evidence.shape[1]):
        update_channel(state, b, k)
        update_signals(state, damping, b, k)


@step
def symbol_evidence(state: State, b: int) -> None:
    """Step 3, equations (104) to (106): this AP's log-likelihood of each symbol s, with W = N⁻¹.

    log μ(s) = 2 Re(s* hᴴ W r) - |s|² tr(W (C + h hᴴ))
    """
    _, _, z, z_cov, residual, total_cov = state.signals
    needs_trace = False
    for factor in state.basis[:, 2]:
        needs_trace |= factor != 0
    for k in range(z.shape[1]):
        h = load(state.channel.mean[b, k])
        second_moment = state.channel.cov[b, k] + outer(h)
        for t in range(z.shape[2]):
            r, noise = cancel_others(residual[b, t], total_cov[b, t], z[b, k, t], z_cov[b, k, t])
            w, evidence = inverse(noise), state.evidence[b, k, t].row
            real, imag = split(dot(h, w @ r))
            if needs_trace:
                expand((real, imag, trace_of_product(w, second_moment)), state.basis, evidence)
            else:
                expand((real, imag), state.basis, evidence)


@step
def belief_moments(state: State, b: int) -> None:
    """The end of step 4: each symbol's mean m = E[s] and second moment ρ = E|s|²."""
    belief, (m, rho) = flat(state.belief[b]), state.symbols
    for i in range(len(belief)):
        m[i], rho[i] = moments(belief[i].row, state.points, state.powers)


@step
def update_channel(state: State, b: int, k: int) -> None:
    """Step 5, section 5.5 and equation (108): the data's message, and the channel's belief.

    Λ = Σ_t ρ W,    η = Σ_t m* W r,    C = (Λ + Λp)⁻¹,    h = C (η + ηp)
    """
    _, _, z, z_cov, residual, total_cov = state.signals
    eta, lam, slots = zero_like(z[b, k, 0]), zero_like(z_cov[b, k, 0]), z.shape[2]
    for t in range(slots):
        r, noise = cancel_others(residual[b, t], total_cov[b, t], z[b, k, t], z_cov[b, k, t])
        w = inverse(noise)
        eta += (w @ r) * conj(state.symbols.mean[k * slots + t])
        lam += w * state.symbols.power[k * slots + t]
    state.from_data.eta[b, k], state.from_data.lam[b, k] = eta, lam
    state.channel.mean[b, k], state.channel.cov[b, k] = convert(
        eta + state.from_pilots.eta[b, k], lam + state.from_pilots.lam[b, k]
    )


@step
def update_signals(state: State, damping: float, b: int, k: int) -> None:
    """Step 6, equation (110): the message about user k's signal h x, in each slot.

    CN(z, Z) moves toward CN(m h, ρ C + (ρ - |m|²) h hᴴ) / CN(r, N), if that is proper.
    """
    _, _, z, z_cov, residual, total_cov = state.signals
    h, cov = load(state.channel.mean[b, k]), load(state.channel.cov[b, k])
    h_outer = outer(h)
    for t in range(z.shape[2]):
        i = symbol_index(state, b, k, t)
        r, noise = cancel_others(residual[b, t], total_cov[b, t], z[b, k, t], z_cov[b, k, t])
        m, rho = load(state.symbols.mean[i]), load(state.symbols.power[i])
        signal_cov = cov * rho + h_outer * maximum(rho - power(m), 0)
        z[b, k, t], z_cov[b, k, t] = divide_belief(
            z[b, k, t], z_cov[b, k, t], h * m, signal_cov, r, noise, load(damping)
        )
