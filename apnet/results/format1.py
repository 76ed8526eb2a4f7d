"""Reads the folders of apnet 0.1.0, which are in format 1.

It kept only sums in `state/`. The rest of a point is in run.json and in the CSV tables.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from apnet.files.access import reading
from apnet.metrics.tally import DIVERGED, Tally
from apnet.results.record import Entry
from apnet.results.state import Description, State

_Rows = list[dict[str, str]]

# In the order in which they were written, so a killed job leaves only the last ones behind.
_TABLES = ("summary", "links", "aps", "users", "distribution")
_BOUNDS = ("genie", "known-channel")
_LABEL_BITS = {"bpsk": 1, "qpsk": 2, "8psk": 3, "16qam": 4, "64qam": 6, "256qam": 8}

# The settings that decide a point's rows in each table. Points that share them share those rows.
_SITES = (
    *("aps", "users", "seed", "layout", "area_m", "wrap_around", "correlation"),
    *("capture", "ap_positions", "user_positions", "gains", "channels"),
)
_GRAPH = (*_SITES, "topology", "radius_m", "neighbours")
_BACKHAUL = (*_GRAPH, "fusion", "fail_aps", "fail_links", "fail_at")
_DECIDED_BY = {
    "summary": (*_BACKHAUL, "receiver", "modulation"),
    "links": _BACKHAUL,
    "aps": _GRAPH,
    "users": _SITES,
}


def migrate(
    folder: Path, entries: Sequence[Entry], tallies: Mapping[int, Tally]
) -> tuple[dict[int, State], list[Path]]:
    """The states, and the tables that have lost rows which cannot be rebuilt.

    The tables lagged behind the states, so a killed job leaves some places and links unknown.
    """
    tables = {name: _read(folder / f"{name}.csv") for name in _TABLES}
    rows: dict[int, dict[str, _Rows]] = {number: {} for number in tallies}
    cut = []
    for name, deciding in _DECIDED_BY.items():
        keys = {n: tuple(entries[n].settings[setting] for setting in deciding) for n in tallies}
        found, later = tables[name], _TABLES[_TABLES.index(name) + 1 :]
        whole = {
            keys[number]: found.get(number, [])
            for number, tally in tallies.items()
            if len(found.get(number, [])) == _row_count(name, entries[number], tally)
        }
        for number in tallies:
            if keys[number] in whole:
                rows[number][name] = whole[keys[number]]
            elif any(number in tables[table] for table in (name, *later)):
                cut.append(folder / f"{name}.csv")
    states = {
        n: State.of(_describe(entries[n], t, rows[n]), _with_diverged(t))
        for n, t in tallies.items()
    }
    return states, cut


def completed(state: State, point: Description) -> State:
    """Fill in what no table held from the requested point, which has the same APs and users."""
    own, names = state.description, ["label_bits", "ap_names", "ap_positions", "user_positions"]
    if own.settings["topology"] == point.settings["topology"] and point.links is not None:
        names += ["links", "diameter"] * (len(point.links) == len(state.tally.sums["link.bits"]))
    missing = {name: getattr(point, name) for name in names if getattr(own, name) is None}
    return State(replace(own, **missing), state.tally)


def _with_diverged(tally: Tally) -> Tally:
    """Format 1 has no count of diverged frames. Where NMSE exceeds 0 dB, count diverged groups."""
    sums = tally.sums
    if "frame.error" not in sums or sums["frame.error"].sum() <= sums["frame.power"].sum():
        return tally
    found = {a: ~(sums[f"{a}.error"] <= DIVERGED * sums[f"{a}.power"]) for a in ("frame", "drop")}
    return replace(tally, sums=sums | {f"{axis}.diverged": 1.0 * x for axis, x in found.items()})


def _read(path: Path) -> dict[int, _Rows]:
    """The whole rows, by point."""
    by_point = defaultdict(list)
    with reading(path, "a table of results"), suppress(FileNotFoundError):
        text = path.read_bytes().decode("utf-8-sig", "replace")
        lines = io.StringIO(text[: text.rfind("\n") + 1], newline="")
        with suppress(csv.Error, KeyError, ValueError):  # What follows a damaged row is lost.
            for row in csv.DictReader(lines, strict=True):
                if None not in row and None not in row.values():
                    by_point[int(row["point"])].append(row)
    return dict(by_point)


def _row_count(table: str, entry: Entry, tally: Tally) -> int:
    counts = {"summary": 1, "links": len(tally.sums["link.bits"])}
    return int(counts[table] if table in counts else entry.settings[table])


def _describe(entry: Entry, tally: Tally, rows: Mapping[str, _Rows]) -> Description:
    settings = entry.settings
    has_cycle = len(tally.sums["link.bits"]) >= 2 * settings["aps"]
    floods = settings["fusion"] == "consensus" and not has_cycle
    parts: dict[str, Any] = {
        "fusion_used": "flood" if floods else settings["fusion"],
        "bound": settings["receiver"] in _BOUNDS,
        "label_bits": _LABEL_BITS.get(settings["modulation"]),
    }
    if settings["fail_aps"] and settings["fail_at"] <= len(tally.sums["iteration.bits"]):
        parts["dead_aps"] = sorted(set(map(int, settings["fail_aps"].split(","))))
    with reading("A table of this study", "results"):
        for row in rows.get("summary", []):
            parts["fusion_used"] = row["fusion_used"] or None
            parts["label_bits"] = int(row["bits_per_symbol"]) if row["bits_per_symbol"] else None
            parts["diameter"] = int(row["diameter"]) if row["diameter"] else None
        if "links" in rows:
            ends = [(int(row["source"]), int(row["target"])) for row in rows["links"]]
            parts["links"] = np.array(ends, np.int64).reshape(-1, 2)
        if "aps" in rows:
            parts["ap_names"] = [row["name"].removeprefix("'") for row in rows["aps"]]
        for table, part in (("aps", "ap_positions"), ("users", "user_positions")):
            if table in rows and rows[table][0]["x_m"]:
                parts[part] = np.array([(float(r["x_m"]), float(r["y_m"])) for r in rows[table]])
    return Description(settings, entry.inputs, np.array(settings["frames"]), **parts)
