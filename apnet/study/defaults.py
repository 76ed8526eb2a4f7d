"""The defaults that depend on a point's graph, and on how often its receiver iterates and fuses."""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from apnet.algebra.draws import Frames
from apnet.core.network import Network
from apnet.engine.node import run_together
from apnet.plugins.receiver import Schedule
from apnet.plugins.requests import Estimate, LaneEvidence, Numbers
from apnet.study.catalogue import default_rule, look_up
from apnet.study.point import Point

_MOST_APS, _MOST_REQUESTS = 64, 100_000  # in a rehearsal


def fuses_once(schedule: Schedule, settings: Mapping[str, Any]) -> bool:
    """An iterative receiver that is set to one iteration does not count, so that a sweep of
    `iterations` stays under one rule.
    """
    return schedule.fusions == 1 and settings["iterations"] != 1


def fusion_defaults(
    settings: Mapping[str, Any], fixed: Collection[str], schedule: Schedule, topology: Network
) -> dict[str, Any]:
    """Those that differ from the declared ones. `fixed` names the settings that the user chose.

    They follow the intact `topology`, so that no failure changes the rule that is on trial.
    """
    once, clusters = fuses_once(schedule, settings), bool(settings["clusters"])
    defaults: dict[str, Any] = {}
    if "fusion" not in fixed and (once or "beta" not in fixed):
        defaults["fusion"] = default_rule(once, clusters, topology)
        if not clusters:  # A tree for each user then stands in for the whole graph.
            defaults["min_snr_db"] = -inf
    if schedule.fusions and (once or not clusters):
        hops = look_up("fusion", defaults.get("fusion", settings["fusion"])).hops_to_cross(topology)
        defaults["rounds"] = max(1, -(-hops // schedule.fusions))
    return {name: value for name, value in defaults.items() if name not in fixed}


def rehearse(point: Point) -> Schedule:
    """Count a receiver's requests on the first frame, with exact sums. Some APs mostly suffice.

    If it fails here, `iterations` must do. A real fault shows again in the run, which reports it.
    """
    for aps in sorted({min(point.world.aps, _MOST_APS), point.world.aps}):
        with suppress(Exception, SystemExit), warnings.catch_warnings(action="ignore"):
            counts = _count_requests(point, aps)
            if counts.total() < _MOST_REQUESTS:
                iterations, fusions = counts[Estimate], counts[LaneEvidence]
                # With exact sums it can stop early, and another frame may need every iteration.
                return Schedule(iterations, max(fusions, iterations * bool(counts[Numbers])))
    return point.setup.schedule


def _count_requests(point: Point, aps: int) -> Counter[type]:
    world, start = point.world, point.setup.start_receiver
    signals = world.scatter(Frames.first_of(np.zeros(1, np.int64)), range(aps))()
    users = np.arange(world.users)[None] if point.settings["clusters"] else None
    runs = {ap: start(signals, ap, seen, users) for ap, seen in signals.observations.items()}
    steps = islice(run_together(runs, world.constellation), _MOST_REQUESTS)
    return Counter(type(requests[0]) for requests in steps)
