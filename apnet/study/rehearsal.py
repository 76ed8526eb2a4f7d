"""How often a user's receiver iterates and fuses, which only running it can tell."""

import warnings
from collections import Counter
from contextlib import suppress
from itertools import islice

import numpy as np

from apnet.draws import Frames
from apnet.node import run_together
from apnet.receivers.base import Receiver, Schedule
from apnet.terms import Estimate, Evidence
from apnet.world.signals import World

_MOST_APS, _MOST_REQUESTS = 64, 100_000


def rehearse(receiver: Receiver, world: World, clusters: bool) -> Schedule | None:
    """Count its requests on the first frame, with exact sums. None if it fails or never ends.

    Any real fault shows again in the run itself, which reports it.
    """
    first = Frames.first_of(np.zeros(1, np.int64))
    observations = world.deal(first, range(min(world.aps, _MOST_APS)))().observations.values()
    everybody = np.arange(world.users)[None]
    runs = [receiver.run(o.of_users(everybody) if clusters else o) for o in observations]
    with suppress(Exception, SystemExit), warnings.catch_warnings(action="ignore"):
        steps = islice(run_together(runs, world.constellation), _MOST_REQUESTS)
        counts = Counter(type(requests[0]) for requests in steps)
        if counts.total() < _MOST_REQUESTS:
            return Schedule(counts[Estimate], counts[Evidence])
    return None
