"""A point's error figures as samples, and the paired differences between points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.metrics.intervals import Decibels, Interval, Mean, Rate, unseen_chance
from apnet.settings.model import ModelSettings

Row = dict[str, Any]
Samples = dict[str, Mean]  # by figure; one that does not apply is missing

FIGURES = ("nmse_db", "nmse_frame_db", "ser", "ber", "ser_all_aps")
MODEL_SETTINGS = tuple(field.name for field in fields(ModelSettings))

_ENDS = ("", "_low", "_high")
INTERVAL_COLUMNS = [figure + end for figure in FIGURES for end in _ENDS]

# When a receiver confuses two users who share a pilot, it loses the symbols of both.
_USERS_IN_BURST = 2
# Their estimates are then as strong as their channels but unrelated to them, whatever the SNR.
_ERROR_OF_LOST_USER = 2


def unit(row: Mapping[str, Any]) -> str:
    """The independent unit of the sample: the drop, whose frames share gains, if there are many."""
    return "drop" if row["drops"] > 1 else "frame"


def samples(row: Mapping[str, Any], sums: Mapping[str, NDArray[Any]]) -> Samples:
    """Each error figure's sample, from a point's row of the summary and its tally's sums."""
    prefix = unit(row) + "."
    by_group = {key.removeprefix(prefix): sums[key] for key in sums if key.startswith(prefix)}
    frames_in_unit = min(row["frames"], row["frames_run"]) if row["drops"] > 1 else 1
    units, lost = row["frames_run"] / frames_in_unit, min(1, _USERS_IN_BURST / row["users"])
    dead = row["dead_aps"]
    # 0.1.0 weighed users by their gains, which is not their received power under these settings.
    by_gain = row["apnet_version"] == "0.1.0" and (
        row["snr_db"] is not None or row["power_control"]
    )
    scored = dead, bool(by_gain)
    found: Samples = {}
    if "power" in by_group and by_group["power"].any():
        chance, failure = _failure_chance(row, units), _ERROR_OF_LOST_USER * lost
        worst = math.inf if np.any(by_group.get("diverged", 0)) else failure
        found["nmse_db"] = Decibels(
            by_group["error"], by_group["power"], failure=worst, chance=chance, basis=scored
        )
        # Weak users are lost too, at less cost. In dB, failures are taken to lie halfway up.
        frame_db, frames = by_group["frame_db"], by_group["frames"]
        halfway = (frame_db.sum() / frames.sum() + 10 * math.log10(failure)) / 2
        found["nmse_frame_db"] = Mean(
            frame_db, frames, failure=halfway, chance=chance, basis=scored
        )
    # The users are the same whichever APs fail, but `ser_all_aps` is a mean over the live ones.
    for figure, errors, symbols, each, basis in (
        ("ser", "wrong", "symbols", 1, None),
        ("ber", "wrong_bits", "symbols", row["bits_per_symbol"] or 0, None),
        ("ser_all_aps", "ap_wrong", "ap_symbols", 1, dead),
    ):
        if errors in by_group and (trials := each * by_group[symbols]).any():
            found[figure] = Rate(by_group[errors], trials, lost / units * trials.sum(), basis=basis)
    return found


def _failure_chance(row: Mapping[str, Any], units: float) -> float:
    """A bound knows the symbols, so it confuses two users only if they send the same ones."""
    chance = unseen_chance(units)
    if row["bound"] and row["bits_per_symbol"] and row["symbols"]:
        return float(min(chance, row["users"] * 0.5 ** (row["bits_per_symbol"] * row["symbols"])))
    return chance


def cells(intervals: Mapping[str, Interval]) -> Row:
    parts = (part for figure in FIGURES for part in intervals.get(figure, (None,) * 3))
    return dict(zip(INTERVAL_COLUMNS, parts, strict=True))


def difference(point: Samples, reference: Samples) -> dict[str, Interval]:
    """The paired difference of each figure that both have over the same APs."""
    return {
        name: sample.minus(reference[name])
        for name, sample in point.items()
        if name in reference and sample.basis == reference[name].basis
    }


def references(summary: Sequence[Row]) -> Iterator[tuple[int, int]]:
    """Each point's number with that of its reference in differences.csv.

    That is the first earlier point with its signals and receiver, or else with its signals, or
    else with its unit. Any point with the same live APs goes before one with others.
    """
    first: dict[tuple[Any, ...], Row] = {}
    for row in summary:
        signals = tuple(row[name] for name in MODEL_SETTINGS)
        kinds = [(*signals, row["receiver"]), signals, (unit(row),)]
        kinds = [(dead, *kind) for dead in (row["dead_aps"], "any") for kind in kinds]
        earlier = [first.setdefault(kind, row) for kind in kinds]
        if reference := next((other for other in earlier if other is not row), None):
            yield row["point"], reference["point"]
