"""The figures of a study, from the states of its points alone."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from apnet.core.arrays import Floats
from apnet.metrics.accuracy import (
    INTERVAL_COLUMNS,
    Row,
    Samples,
    cells,
    difference,
    references,
    samples,
)
from apnet.metrics.tally import LINK_FIGURES, NMSE_EDGES_DB, Tally
from apnet.results.fronthaul import fronthaul_gbps
from apnet.results.state import Description, State
from apnet.settings.job import JobSettings
from apnet.settings.validation import DECLARED

Columns = dict[str, Any]  # an array for each, or None where it does not apply

TABLES = ("summary", "differences", "iterations", "links", "aps", "users", "distribution")

_PER_FRAME = (*LINK_FIGURES, "delivered_messages", "delivered_bits")
_TRAFFIC_COLUMNS = (
    *(f"{name}_per_frame" for name in (*_PER_FRAME, "busiest_link_bits", "rounds")),
    *("decode_time_us", "backhaul_gbps", "split_8_gbps", "split_7_2_gbps", "local_combining_gbps"),
    *("links", "diameter"),
)
# The columns of summary.csv that are no settings.
RESULT_COLUMNS = (
    *("point", "frames_run", "bits_per_symbol", "bound", "dead_aps", "apnet_version"),
    *INTERVAL_COLUMNS,
    *("symbol_errors", "diverged_frames", "realised_snr_db", "fusion_used"),
    *(*_TRAFFIC_COLUMNS, "seconds"),
)


class Table(NamedTuple):
    columns: list[str]
    rows: list[Row]


class Tables:
    """By file name, each made when it is asked for."""

    def __init__(self, states: Mapping[int, State]) -> None:
        """`states` are of the points that have started, by number."""
        self.states = states

    def __getitem__(self, name: str) -> Table:
        if name == "summary":
            return Table(list(self.summary[0]), self.summary)
        if name == "differences":
            return _differences(self.summary, self.samples)
        parts = {n: _DETAILS[name](one.description, one.tally) for n, one in self.states.items()}
        rows = [row for number, columns in parts.items() for row in _rows(number, columns)]
        return Table(["point", *next(iter(parts.values()))], rows)

    @cached_property
    def summary(self) -> list[Row]:
        return [
            self._settings_rows[n] | _figures(state.description, state.tally, self.samples[n])
            for n, state in self.states.items()
        ]

    @cached_property
    def samples(self) -> dict[int, Samples]:
        return {
            n: samples(self._settings_rows[n], state.tally.sums) for n, state in self.states.items()
        }

    @cached_property
    def _settings_rows(self) -> dict[int, Row]:
        """Each row's settings and extent. A setting that came after a point was run is empty."""
        today = [name for name, one in DECLARED.items() if one.group is not JobSettings]
        stored = [name for state in self.states.values() for name in state.description.settings]
        names = [name for name in dict.fromkeys(today + stored) if name not in RESULT_COLUMNS]
        return {
            number: {"point": number}
            | {name: state.description.settings.get(name) for name in names}
            | _extent(state.description, state.tally)
            for number, state in self.states.items()
        }


def _rows(number: int, columns: Columns) -> Iterator[Row]:
    lists = {name: np.asarray(c).tolist() for name, c in columns.items() if c is not None}
    for values in zip(*lists.values(), strict=True):
        # NaN, the one value that differs from itself, marks a figure that does not apply.
        yield {"point": number} | {n: c for n, c in zip(lists, values, strict=True) if c == c}


def _extent(point: Description, tally: Tally) -> Row:
    return {
        "frames_run": tally.frames,
        "bits_per_symbol": point.label_bits,
        "bound": point.bound,
        "dead_aps": ",".join(map(str, point.dead_aps or ())) or None,
        "apnet_version": point.version,
    }


def _figures(point: Description, tally: Tally, sampled: Samples) -> Row:
    row = cells({name: sample.interval() for name, sample in sampled.items()})
    for column, name in (("symbol_errors", "wrong"), ("diverged_frames", "diverged")):
        row[column] = None if (count := tally.total(name)) is None else int(count)
    in_range, snr_db = tally.total("heard"), tally.total("snr_db") or 0  # users with any gain
    row["realised_snr_db"] = snr_db / in_range if in_range else None
    row["fusion_used"] = point.fusion_used
    return row | _traffic(point, tally) | {"seconds": round(tally.seconds, 4)}


def _differences(summary: list[Row], sampled: Mapping[int, Samples]) -> Table:
    pairs = [(row["point"], reference["point"]) for row, reference in references(summary)]
    rows = [
        {"point": point, "reference": other} | cells(difference(sampled[point], sampled[other]))
        for point, other in pairs
    ]
    return Table(["point", "reference", *INTERVAL_COLUMNS], rows)


def _traffic(point: Description, tally: Tally) -> Row:
    totals = {name: tally.sums[f"link.{name}"].sum() / tally.frames for name in LINK_FIGURES}
    row = _per_frame(totals) | {
        "busiest_link_bits_per_frame": tally.sums["link.bits"].max(initial=0) / tally.frames,
        "rounds_per_frame": tally.sums["all.rounds"] / tally.frames,
        "decode_time_us": tally.sums["all.microseconds"] / tally.frames,
    }
    # A frame is P + T samples, and B samples come in a second.
    slots = point.settings["pilots"] + point.settings["symbols"]
    row["backhaul_gbps"] = totals["bits"] * (point.settings["bandwidth_mhz"] or 0) / slots / 1e3
    row |= fronthaul_gbps(point.settings)
    row |= {"links": len(tally.sums["link.bits"]) // 2, "diameter": point.diameter}
    return {name: np.asarray(x).item() if point.fusion_used else None for name, x in row.items()}


def _per_frame(traffic: Mapping[str, Any]) -> Columns:
    delivered = {f"delivered_{n}": traffic[n] - traffic[f"lost_{n}"] for n in ("messages", "bits")}
    return {f"{name}_per_frame": value for name, value in (dict(traffic) | delivered).items()}


def _ratio(tally: Tally, top: str, bottom: str | float) -> Floats | None:
    divisor = tally.sums.get(bottom) if isinstance(bottom, str) else bottom
    if top not in tally.sums or divisor is None:
        return None
    return np.asarray(tally.sums[top] / np.where(divisor > 0, divisor, np.nan))


def _accuracy(tally: Tally, axis: str, symbols: str | float) -> Columns:
    nmse = _ratio(tally, f"{axis}.error", f"{axis}.power")
    nmse_db = None if nmse is None else 10 * np.log10(np.maximum(nmse, 1e-30))
    return {"nmse_db": nmse_db, "ser": _ratio(tally, f"{axis}.wrong", symbols)}


def _links(point: Description, tally: Tally) -> Columns:
    """A point whose links' ends are not known has no rows."""
    ends = np.empty((0, 2)) if point.links is None else point.links
    traffic = {n: tally.sums[f"link.{n}"][: len(ends)] / tally.frames for n in LINK_FIGURES}
    return {"source": ends[:, 0], "target": ends[:, 1]} | _per_frame(traffic)


def _iterations(point: Description, tally: Tally) -> Columns:
    bits = tally.sums["iteration.bits"].cumsum() / tally.frames
    return (
        {"iteration": np.arange(1, len(bits) + 1)}
        | _accuracy(tally, "iteration", tally.total("symbols") or 0)
        | {"nmse_frame_db": _ratio(tally, "iteration.frame_db", tally.frames)}
        | {"bits_per_frame": bits if point.fusion_used else None}
    )


def _aps(point: Description, tally: Tally) -> Columns:
    names = {"ap": np.arange(point.settings["aps"]), "name": point.ap_names}
    return names | _positions(point.ap_positions) | _accuracy(tally, "ap", "ap.symbols")


def _positions(positions: Floats | None) -> Columns:
    x, y = (None, None) if positions is None else positions.T
    return {"x_m": x, "y_m": y}


def _users(point: Description, tally: Tally) -> Columns:
    """Positions are those of the first drop."""
    bits = point.label_bits
    ber = _ratio(tally, "user.wrong_bits", "user.symbols")
    return (
        {"user": np.arange(point.settings["users"])}
        | _positions(point.user_positions)
        | _accuracy(tally, "user", "user.symbols")
        | {"ber": ber / bits if bits and ber is not None else None}
        | {"realised_snr_db": _ratio(tally, "user.snr_db", "user.heard")}
    )


def _distribution(point: Description, tally: Tally) -> Columns:
    """The share of users, over all frames, whose own NMSE is at most `nmse_db`."""
    counts = tally.sums.get("bin.users", np.zeros(len(NMSE_EDGES_DB) - 1))
    seen = counts > 0
    return {
        "nmse_db": NMSE_EDGES_DB[1:][seen],
        "share": counts[seen].cumsum() / max(1, counts.sum()),
    }


_DETAILS = {
    "links": _links,
    "iterations": _iterations,
    "aps": _aps,
    "users": _users,
    "distribution": _distribution,
}
