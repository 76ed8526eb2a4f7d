"""The defaults that depend on a point's graph, and on how often its receiver iterates and fuses."""

from collections.abc import Collection, Mapping
from math import inf
from typing import Any

from apnet.backhaul.fusion.relays import counts_each_ap_once
from apnet.network import Network
from apnet.receivers.base import Schedule

# The rules that give in one fusion all that they ever will of the same evidence.
AT_ONCE = ("central", "routed", "raw", "none")


def exact_rule(clusters: bool) -> str:
    return "routed" if clusters else "central"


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
    once, defaults = fuses_once(schedule, settings), dict[str, Any]()
    undecided = not (settings["clusters"] or "fusion" in fixed or "beta" in fixed)
    if once:
        defaults["fusion"] = exact_rule(settings["clusters"])
    elif undecided and not counts_each_ap_once(topology):
        # Where consensus counts some evidence twice, one more link can do harm.
        defaults |= {"fusion": "pipelined", "min_snr_db": -inf}
    if schedule.fusions and (once or not settings["clusters"]):
        rule = settings["fusion"] if "fusion" in fixed else defaults.get("fusion")
        hops = topology.diameter
        if rule == "pipelined":  # Its evidence goes by way of each user's root.
            hops = min(2 * hops, len(topology) - 1)
        defaults["rounds"] = max(1, -(-hops // schedule.fusions))
    return {name: value for name, value in defaults.items() if name not in fixed}


def first_failed_iteration(schedule: Schedule, iterations: int, fail_at: int) -> int | None:
    """None if the failure comes too late. `iterations` is the setting, whether it applies or not.

    A receiver without iterations has no time before the failure, and meets it from the start.
    """
    if schedule.iterations == 1:
        return 1 if fail_at <= iterations else None
    return fail_at if fail_at <= schedule.iterations else None
