"""`ep`, and then: test each frame's answer, restart the failures, swap users, fit jointly."""

from dataclasses import dataclass

import numpy as np

from apnet.errors import InputError
from apnet.observation import Observation
from apnet.receivers.base import Schedule
from apnet.receivers.ep import Ep, EpState
from apnet.receivers.refined.restarts import waves
from apnet.receivers.refined.search import Search
from apnet.receivers.refined.sums import agree
from apnet.terms import Form, Steps

MOST_UNKNOWNS = 2048  # in one AP's joint fit, which then needs 1 GB


@dataclass(frozen=True)
class Refined(Ep):
    """The refinement is one more iteration, so no failure of the network falls within it."""

    restarts: int
    swaps: int
    hedge: float

    sums_numbers = True
    takes_clusters = False

    def schedule(self) -> Schedule:
        return Schedule(self.iterations + 1, fusions=self.iterations)

    def check_size(self, users: int, correlated_antennas: int) -> None:
        if (unknowns := users * correlated_antennas) > MOST_UNKNOWNS:
            raise InputError(
                f"refined would fit {unknowns:,} channels jointly at each AP (users, times antennas"
                f" if those are correlated); the limit is {MOST_UNKNOWNS:,}. Use fewer, or"
                " --receiver ep."
            )

    def run_for(self, observation: Observation, wanted: Form) -> Steps:
        state = EpState(observation)
        evidence = yield from self.pass_messages(state)

        everything, cautious = np.ones(len(observation.gain), bool), state.channel.mean
        belief = yield from agree(evidence, observation.constellation, everything)
        del state  # The restarts need its room.
        search = Search(observation, belief)
        yield from search.assess(everything)
        for wave in waves(observation, self.restarts):
            yield from search.restart(wave, self.damping)
        for _ in range(self.swaps):
            yield from search.swap()
        search.hedge(self.hedge)
        yield search.estimate(cautious)
