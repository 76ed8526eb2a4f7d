"""What `vbep` and `ep` share: an AP's messages, and the loop that passes them."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from apnet.algebra import layout
from apnet.algebra.categorical import natural_basis
from apnet.algebra.compiler import step
from apnet.algebra.layout import Lanes
from apnet.algebra.streaming import prefetch
from apnet.observation import Observation
from apnet.receivers.base import Receiver
from apnet.receivers.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.receivers.gaussians import Moments, Naturals
from apnet.receivers.interference import Mixture, start_mixture
from apnet.receivers.pilots import Pilots, hear_pilots, start_channels
from apnet.terms import Estimate, Evidence, Form, Steps


class Messages(NamedTuple):
    pilots: Pilots
    mixture: Mixture
    channel: Moments  # the belief
    from_pilots: Naturals
    from_data: Naturals


class State:
    """One AP's batch. Subclasses work a block at a time, while its messages are in the cache."""

    def __init__(self, observation: Observation, form: Form = Form.NATURAL) -> None:
        self.constellation, self.form = observation.constellation, form
        pilots, antennas = hear_pilots(observation), observation.y_data.shape[1]
        self.channel, from_pilots, from_data = start_channels(pilots, antennas)
        mixture = start_mixture(observation, self.channel)
        self.messages = Messages(pilots, mixture, self.channel, from_pilots, from_data)
        self.shape = mixture.z.shape
        # Evidence is this matrix times (Re η, Im η, λ). Among points of one power, λ tells nothing.
        reals = 2 if self.constellation.constant_modulus and form is not Form.GAUSSIAN else 3
        basis = natural_basis(self.constellation) if form is Form.RATIOS else np.eye(reals, 3)
        self.basis = basis * (np.arange(3) < reals)

    def weigh(self) -> Evidence:
        """This AP's first evidence."""
        return self.advance(None, 0.0)

    def advance(self, belief: Lanes | None, damping: float) -> Evidence:
        """Learn from the fused `belief`, and give the next evidence."""
        evidence = layout.empty((*self.shape, len(self.basis)))
        if belief is None:  # One kernel serves both cases, so that only one is compiled.
            reals = 3 if self.form is Form.GAUSSIAN else len(self.constellation) - 1
            belief = layout.empty((0, reals))
        self.iterate(layout.rows(belief), damping, layout.rows(evidence))
        return Evidence(evidence, self.form)

    def estimate(self, belief: Lanes) -> Estimate:
        return Estimate(self.channel.mean, belief)

    def iterate(self, belief: Lanes, damping: float, evidence: Lanes) -> None:
        """Both are by symbol, as `layout.rows`. An empty `belief` has nothing to teach."""
        raise NotImplementedError


@dataclass(frozen=True)
class Passing(Receiver):
    iterations: int
    damping: float

    state: ClassVar[type[State]]
    takes_clusters = True

    def footprint(self, size: Dimensions) -> Footprint:
        mixture = size.gaussian * size.sent + (size.vector + size.gaussian) * size.symbols
        held = size.pilot_stage - size.vector * size.users + mixture
        work = layout.LANES * (REAL + COMPLEX) * size.sent
        return Footprint(size.lanes * held + work, size.lanes * 2 * size.vector * size.pilots)

    def run(self, observation: Observation) -> Steps:
        return self.run_for(observation, Form.NATURAL)

    def run_for(self, observation: Observation, wanted: Form) -> Steps:
        yield from self.pass_messages(self.state(observation, wanted))

    def pass_messages(self, state: State) -> Generator[Evidence | Estimate, Lanes, Evidence]:
        """All the iterations. It returns the evidence that one more would fuse."""
        evidence = state.weigh()
        for _ in range(self.iterations):
            belief = yield evidence
            evidence = state.advance(belief, self.damping)
            yield state.estimate(belief)
        return evidence


@step
def prefetch_next_block(messages: Messages, by_symbol: Lanes, b: int, k: int, t: int) -> None:
    """Called for each (k, t) amid the longest arithmetic, so that memory keeps up unnoticed."""
    pilots, (y, _, z, z_cov, residual, spread), channel, from_pilots, from_data = messages
    user = (b + 1) * z.shape[1] + k
    prefetch((z, z_cov), user * z.shape[2] + t)
    prefetch(by_symbol, user * z.shape[2] + t)
    if k == 0:
        prefetch((y, residual, spread), (b + 1) * z.shape[2] + t)
    if t == 0:
        prefetch(pilots, user)
        prefetch(from_data, user)
    if t == z.shape[2] // 2:
        prefetch(from_pilots, user)
        prefetch(channel, user)
