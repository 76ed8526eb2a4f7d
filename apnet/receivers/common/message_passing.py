"""What `vbep` and `ep` share: an AP's messages, and the loop that passes them."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from apnet.algebra.categorical import natural_basis
from apnet.algebra.gaussian import Moments, Naturals
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import step
from apnet.lanes.layout import Lanes
from apnet.lanes.streaming import prefetch
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.requests import Estimate, LaneEvidence, Steps
from apnet.receivers.common.compiled import CompiledReceiver
from apnet.receivers.common.interference import Mixture, start_mixture
from apnet.receivers.common.pilot_message import Pilots, despread_pilots, start_channels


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
        pilots, antennas = despread_pilots(observation), observation.y_data.shape[1]
        self.channel, from_pilots, from_data = start_channels(pilots, antennas)
        mixture = start_mixture(observation, self.channel)
        self.messages = Messages(pilots, mixture, self.channel, from_pilots, from_data)
        self.shape = mixture.z.shape
        # Evidence is this matrix times (Re η, Im η, λ). Among points of one power, λ tells nothing.
        reals = 2 if self.constellation.constant_modulus and form is not Form.GAUSSIAN else 3
        basis = natural_basis(self.constellation) if form is Form.TABLE else np.eye(reals, 3)
        self.basis = basis * (np.arange(3) < reals)

    def weigh(self) -> LaneEvidence:
        """This AP's first evidence."""
        return self.advance(None, 0.0)

    def advance(self, belief: Lanes | None, damping: float) -> LaneEvidence:
        """Learn from the fused `belief`, and give the next evidence."""
        evidence = layout.empty((*self.shape, len(self.basis)))
        if belief is None:  # One kernel serves both cases, so that only one is compiled.
            reals = 3 if self.form is Form.GAUSSIAN else len(self.constellation) - 1
            belief = layout.empty((0, reals))
        self.iterate(layout.rows(belief), damping, layout.rows(evidence))
        return LaneEvidence(evidence, self.form)

    def estimate(self, belief: Lanes) -> Estimate:
        return Estimate(self.channel.mean, belief)

    def iterate(self, belief: Lanes, damping: float, evidence: Lanes) -> None:
        """Both are by symbol, as `layout.rows`. An empty `belief` has nothing to teach."""
        raise NotImplementedError


@dataclass
class Passing(CompiledReceiver):
    iterations: int
    damping: float

    state: ClassVar[type[State]]
    takes_clusters = True

    def memory_footprint(self, size: Dimensions) -> Footprint:
        mixture = size.gaussian * size.sent + (size.vector + size.gaussian) * size.symbols
        held = size.pilot_stage - size.vector * size.users + mixture
        work = layout.LANES * (REAL + COMPLEX) * size.sent
        return Footprint(size.lanes * held + work, size.lanes * 2 * size.vector * size.pilots)

    def run(self, observation: Observation) -> Steps:
        yield from self.pass_messages(self.state(observation, observation.preferred_form))

    def pass_messages(
        self, state: State
    ) -> Generator[LaneEvidence | Estimate, Lanes, LaneEvidence]:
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
