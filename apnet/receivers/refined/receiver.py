"""The schedule of `refined`, and its memory."""

from dataclasses import dataclass, replace

import numpy as np

from apnet.core.observation import Observation
from apnet.errors import InputError
from apnet.lanes.layout import LANES
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.receiver import Schedule
from apnet.plugins.requests import LaneEvidence, Steps
from apnet.receivers.common.compiled import fit_bytes
from apnet.receivers.ep import Ep, start
from apnet.receivers.refined.restarts import wave_size, waves
from apnet.receivers.refined.search import Search
from apnet.receivers.refined.sums import fuse_exactly

MOST_UNKNOWNS = 2048  # in one AP's joint fit, which then needs 1 GB


@dataclass
class Refined(Ep):
    """`ep`, then: test each frame's answer, restart the failures, swap users, and fit jointly.

    It is apnet's own; see docs/receivers.md. The refinement counts as one more iteration, so no
    failure of the network falls within it.
    """

    restarts: int
    swaps: int
    hedge: float

    needs_links = True
    takes_clusters = False

    def count_steps(self) -> Schedule:
        return Schedule(self.iterations + 1, fusions=self.iterations)

    def check_dimensions(self, size: Dimensions) -> None:
        if (unknowns := size.users * size.span) > MOST_UNKNOWNS:
            raise InputError(
                f"refined would fit {unknowns:,} channels jointly at each AP (users, times antennas"
                f" if those are correlated); the limit is {MOST_UNKNOWNS:,}. Use fewer, or"
                " --receiver ep."
            )

    def memory_footprint(self, size: Dimensions) -> Footprint:
        """At its worst, where every frame is restarted."""
        wave = min(self.restarts, wave_size(size.sent, size.antennas, len(size.constellation)))
        copies = replace(size, frames=size.frames * max(1, wave))
        reals = size.naturals if size.constellation.constant_modulus else size.ratios
        pairs = size.frames * size.users**2 / max(2, min(size.pilots, size.users))
        # Besides `ep`, a copy has a belief, and its evidence in lanes, in rows, and as last summed.
        passing = super().memory_footprint(copies).held
        passing += copies.lanes * REAL * size.sent * (size.ratios + 4 * reals)
        passing += size.frames * wave * size.observation
        search = REAL * (2 * pairs + 2 * size.lanes * size.sent * size.ratios)
        # While swaps are assessed, there is a copy of the pairs, and three of their gains.
        held = search + max(passing, 5 * REAL * pairs)
        return Footprint(
            held, _likelihood_bytes(copies), max(copies.frames * size.sent * reals, pairs)
        )

    def run(self, observation: Observation) -> Steps:
        constellation, form = observation.constellation, self.form_for(observation.constellation)
        state = start(observation, form)
        evidence = yield from self.pass_messages(state, constellation, form)

        everything, ep_channel = np.ones(len(observation.gain), bool), state.channel.mean
        belief = yield from fuse_exactly(LaneEvidence(evidence, form), constellation, everything)
        del state  # The restarts need its room.
        search = Search(observation, belief)
        yield from search.assess(everything)
        for wave in waves(observation, self.restarts):
            yield from search.restart(wave, self.damping)
        for _ in range(self.swaps):
            yield from search.swap()
        search.hedge(self.hedge)
        yield search.estimate(ep_channel)


def _likelihood_bytes(size: Dimensions) -> float:
    """The joint fit, the frames that it is given, the swaps' gains, and one block's inverse."""
    frame = size.observation + REAL * (size.sent + size.users**2)
    return fit_bytes(size) + size.lanes * frame + LANES * COMPLEX * (size.users * size.span) ** 2
