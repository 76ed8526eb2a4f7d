"""How often the 95% intervals miss the truth, and how long they are, on the emulator's own errors.

A long run gives a population of drops, or of one drop's frames. Small studies are drawn from it,
and the population's own figure is their truth. The intervals were designed on other seeds and
cases than these.
"""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from experiment import Experiment

import apnet
from apnet.metrics.accuracy import difference, samples, unit
from apnet.metrics.tally import GROUPS

PASSES, STUDIES, SIZES = 16, 1000, (10, 30, 100, 1000)
FIGURES = ("nmse_db", "nmse_frame_db", "ser")


def case(receiver, power_dbm, seed, **others):
    return {"receiver": receiver, "power_dbm": power_dbm, "seed": seed, "frames": 1} | others


HIGH_SNR, GENIE = case("vbep", 40, 104), case("genie", 40, 104)
CASES = {
    "vbep, 14 dBm": [case("vbep", 14, 101)],
    "vbep, 20 dBm": [case("vbep", 20, 102)],
    "vbep, 28 dBm": [case("vbep", 28, 104)],
    "vbep, 40 dBm": [HIGH_SNR],
    "vbep, 31 dBm, 4 pilots": [case("vbep", 31, 105, pilots=4)],
    "vbep, 37 dBm, 8 pilots": [case("vbep", 37, 106, pilots=8)],
    "vbep, 17 dBm, 8 dB of shadowing": [case("vbep", 17, 107, shadowing_db=8)],
    "vbep, 40 dBm, 4 frames a drop": [case("vbep", 40, 108, frames=4)],
    "vbep, 28 dBm, one drop": [case("vbep", 28, 109, drops=1)],
    "vbep, 40 dBm, one drop, 4 pilots": [case("vbep", 40, 110, drops=1, pilots=4)],
    "ep, 31 dBm": [case("ep", 31, 111)],
    "icd, 37 dBm": [case("icd", 37, 112)],
    "refined, 40 dBm": [case("refined", 40, 104)],
    "pilot, 20 dBm, 4 pilots": [case("pilot", 20, 113, pilots=4)],
    "genie, 40 dBm": [GENIE],
    "genie, 40 dBm, 3 data slots": [case("genie", 40, 114, symbols=3)],
    "genie, 17 dBm, 8 dB of shadowing": [case("genie", 17, 107, shadowing_db=8)],
    "vbep, 40 less 28 dBm": [HIGH_SNR, case("vbep", 28, 104)],
    "vbep less genie, 40 dBm": [HIGH_SNR, GENIE],
    "refined less vbep, 40 dBm": [case("refined", 40, 104), HIGH_SNR],
    "Stripe less grid, 40 dBm": [HIGH_SNR | {"topology": "stripe"}, HIGH_SNR],
}


@cache
def population(passes, **settings):
    """The summary's row, and each unit's sums. Extending a study adds one unit to each group."""
    axis, totals = "frames" if "drops" in settings else "drops", []
    with tempfile.TemporaryDirectory() as out:
        for done in range(1, passes + 1):
            size = {axis: done * GROUPS}
            results = apnet.simulate(out=out, report=False, quiet=True, **settings | size)
            totals.append(dict(np.load(Path(out, "state", "0.npz"))))
    row = results.summary.loc[0].fillna(0)
    keys = [key for key in totals[0] if key.startswith(unit(row) + ".")]
    units = {key: np.diff([t[key] for t in totals], axis=0, prepend=0).ravel() for key in keys}
    return row.to_dict(), units


def intervals(populations, chosen):
    drawn = []
    for row, sums in populations:
        own = {key: units[chosen] for key, units in sums.items()}
        drawn.append(samples(row | {"frames_run": own[unit(row) + ".frames"].sum()}, own))
    if len(drawn) == 2:
        return difference(*drawn)
    return {name: sample.interval() for name, sample in drawn[0].items() if name in FIGURES}


def measure(populations, units, count):
    """For each figure: its true value, and a (size, study, 3) array of values and limits."""
    rng = np.random.default_rng(0)
    truth = intervals(populations, np.arange(units))
    studies = [
        [intervals(populations, rng.integers(units, size=size)) for _ in range(count)]
        for size in SIZES
    ]
    return {
        figure: (
            truth[figure].value,
            np.array([[s[figure] for s in row] for row in studies], float),
        )
        for figure in FIGURES
        if figure in truth
    }


def by_size(numbers, form):
    return " / ".join(format(number, form) for number in numbers)


def describe(truth, studies):
    value, low, high = studies.transpose(2, 0, 1)
    return {
        "Truth": f"{truth:.3g}",
        "Misses, %": by_size(100 * ((truth < low) | (high < truth)).mean(1), ".0f"),
        "Median below": by_size(np.nanmedian(value - low, 1), ".2g"),
        "Median above": by_size(np.nanmedian(high - value, 1), ".2g"),
        "No low limit, %": by_size(100 * np.isnan(low).mean(1), ".0f"),
        "No high limit, %": by_size(100 * np.isnan(high).mean(1), ".0f"),
    }


def coverage(experiment: Experiment) -> pd.DataFrame:
    """How often intervals miss, in studies of 10 / 30 / 100 / 1,000 drops or frames."""
    passes, rows = experiment.scaled(PASSES), {}
    for name, points in CASES.items():
        populations = [population(passes, **settings) for settings in points]
        measured = measure(populations, passes * GROUPS, experiment.scaled(STUDIES))
        rows |= {(figure, name): describe(*found) for figure, found in measured.items()}
    return pd.DataFrame.from_dict(rows, orient="index").loc[list(FIGURES)]
