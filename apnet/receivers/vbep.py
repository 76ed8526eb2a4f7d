"""The paper's Algorithm 1: variational Bayes on the product h x, and EP everywhere else."""

from functools import cached_property

from apnet.algebra.categorical import expand
from apnet.algebra.gaussian import convert
from apnet.algebra.symbols import Symbols, moments
from apnet.core.arrays import Complexes, Floats
from apnet.lanes import layout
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
from apnet.lanes.layout import Lanes
from apnet.lanes.streaming import flat
from apnet.receivers.common.interference import add_up, cancel_others, update_signal
from apnet.receivers.common.message_passing import Messages, Passing, State, prefetch_next_block
from apnet.receivers.common.pilot_message import update_pilot_message


class VbepState(State):
    def iterate(self, belief: Lanes, damping: float, evidence: Lanes) -> None:
        alphabet = self.constellation.points, self.constellation.powers
        _iterate(self.messages, belief, *alphabet, damping, self.symbols, self.basis, evidence)

    @cached_property
    def symbols(self) -> Symbols:
        """Work space for one block."""
        return Symbols(layout.empty(self.shape[1:], layout.COMPLEX), layout.empty(self.shape[1:]))


class Vbep(Passing):
    state = VbepState


@kernel
def _iterate(
    messages: Messages,
    belief: Lanes,
    points: Complexes,
    powers: Floats,
    damping: float,
    symbols: Symbols,
    basis: Floats,
    evidence: Lanes,
) -> None:
    means, seconds = flat(symbols.mean), flat(symbols.power)
    for b in range(len(messages.mixture.z)):
        if len(belief):
            for i in range(len(means)):
                means[i], seconds[i] = moments(belief[b * len(means) + i].row, points, powers)
            learn(messages, symbols, damping, b, (belief, evidence))
        weigh(messages, basis, evidence, b)


@step
def weigh(messages: Messages, basis: Floats, evidence: Lanes, b: int) -> None:
    """(104) to (106)."""
    _, _, z, z_cov, residual, spread = messages.mixture
    (_, users, slots), needs_lam = z.shape, False
    for s in range(len(basis)):
        needs_lam |= basis[s, 2] != 0
    add_up(messages.mixture, b)
    for k in range(users):
        h = load(messages.channel.mean[b, k])
        second_moment = messages.channel.cov[b, k] + outer(h)
        for t in range(slots):
            r, noise = cancel_others(residual[b, t], spread[b, t], z[b, k, t], z_cov[b, k, t])
            w, row = inverse(noise), evidence[(b * users + k) * slots + t].row
            real, imag = split(dot(h, w @ r))
            if needs_lam:
                expand((real, imag, trace_of_product(w, second_moment)), basis, row)
            else:
                expand((real, imag), basis, row)


@step
def learn(messages: Messages, symbols: Symbols, damping: float, b: int, upcoming: Lanes) -> None:
    """Sections 5.2 and 5.5 for the channels, then 5.6 for the signals."""
    pilots, (_, _, z, z_cov, residual, spread), channel, from_pilots, from_data = messages
    # The old channel belief is not needed again, so it serves as work space.
    update_pilot_message(pilots, from_data, channel, from_pilots, b)
    for k in range(z.shape[1]):
        eta, lam = zero_like(z[b, k, 0]), zero_like(z_cov[b, k, 0])
        for t in range(z.shape[2]):
            r, noise = cancel_others(residual[b, t], spread[b, t], z[b, k, t], z_cov[b, k, t])
            w = inverse(noise)
            eta += (w @ r) * conj(symbols.mean[k, t])
            lam += w * symbols.power[k, t]
        from_data.eta[b, k], from_data.lam[b, k] = eta, lam
        h, cov = convert(eta + from_pilots.eta[b, k], lam + from_pilots.lam[b, k])
        channel.mean[b, k], channel.cov[b, k] = h, cov

        h_outer = outer(h)
        for t in range(z.shape[2]):
            prefetch_next_block(messages, upcoming, b, k, t)
            r, noise = cancel_others(residual[b, t], spread[b, t], z[b, k, t], z_cov[b, k, t])
            m, rho = load(symbols.mean[k, t]), load(symbols.power[k, t])
            belief_cov = cov * rho + h_outer * maximum(rho - power(m), 0)
            z[b, k, t], z_cov[b, k, t] = update_signal(
                z[b, k, t], z_cov[b, k, t], h * m, belief_cov, r, noise, load(damping)
            )
