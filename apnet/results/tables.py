"""The figures of a study, from the states of its points alone."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from apnet.core.arrays import Floats
from apnet.metrics import accuracy
from apnet.metrics.accuracy import INTERVAL_COLUMNS, Row, Samples
from apnet.metrics.tally import LINK_FIGURES, NMSE_EDGES_DB, Tally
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

_BITS_IN_SAMPLE = 2 * 12
# Complex samples a second for each hertz, from a 20 MHz carrier: 30.72 MHz before the FFT, and
# 1,200 subcarriers every 71.4 µs after it.
_BEFORE_FFT = 30.72e6 / 20e6
_AFTER_FFT = 1200 / 71.4e-6 / 20e6


class Tables:
    """The columns and rows of each table, by its file's name."""

    def __init__(self, states: Mapping[int, State]) -> None:
        """`states` are of the points that have started, by number."""
        self.states = states
        self.samples: dict[int, Samples] = {}
        self.summary: list[Row] = []
        # A setting that came after a point was run is empty.
        today = [name for name, one in DECLARED.items() if one.group is not JobSettings]
        stored = [name for state in states.values() for name in state.description.settings]
        names = [name for name in dict.fromkeys(today + stored) if name not in RESULT_COLUMNS]
        for number, state in states.items():
            point, tally = state.description, state.tally
            row: Row = {
                "point": number,
                **{name: point.settings.get(name) for name in names},
                "frames_run": tally.frames,
                "bits_per_symbol": point.label_bits,
                "bound": point.bound,
                "dead_aps": ",".join(map(str, point.dead_aps or ())) or None,
                "apnet_version": point.version,
            }
            self.samples[number] = accuracy.samples(row, tally.sums)
            self.summary.append(row | _figures(point, tally, self.samples[number]))

    def __getitem__(self, name: str) -> tuple[list[str], list[Row]]:
        if name == "summary":
            return list(self.summary[0]), self.summary
        if name == "differences":
            return ["point", "reference", *INTERVAL_COLUMNS], list(self._differences())
        parts = {n: _DETAILS[name](one.description, one.tally) for n, one in self.states.items()}
        rows = [row for number, columns in parts.items() for row in _rows(number, columns)]
        return ["point", *next(iter(parts.values()))], rows

    def _differences(self) -> Iterator[Row]:
        for point, reference in accuracy.references(self.summary):
            intervals = accuracy.difference(self.samples[point], self.samples[reference])
            yield {"point": point, "reference": reference} | accuracy.cells(intervals)


def _rows(number: int, columns: Columns) -> Iterator[Row]:
    lists = {name: np.asarray(c).tolist() for name, c in columns.items() if c is not None}
    for values in zip(*lists.values(), strict=True):
        # NaN, the one value that differs from itself, marks a figure that does not apply.
        yield {"point": number} | {n: c for n, c in zip(lists, values, strict=True) if c == c}


def _figures(point: Description, tally: Tally, sampled: Samples) -> Row:
    row = accuracy.cells({name: sample.interval() for name, sample in sampled.items()})
    for column, name in (("symbol_errors", "wrong"), ("diverged_frames", "diverged")):
        row[column] = None if (count := tally.total(name)) is None else int(count)
    in_range, snr_db = tally.total("heard"), tally.total("snr_db") or 0  # users with any gain
    row["realised_snr_db"] = snr_db / in_range if in_range else None
    row["fusion_used"] = point.fusion_used
    return row | _traffic(point, tally) | {"seconds": round(tally.seconds, 4)}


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
    row |= _fronthaul_gbps(point.settings)
    row |= {"links": len(tally.sums["link.bits"]) // 2, "diameter": point.diameter}
    return {name: np.asarray(x).item() if point.fusion_used else None for name, x in row.items()}


def _fronthaul_gbps(settings: Mapping[str, Any]) -> dict[str, float]:
    """What the usual designs would send in all, if each AP had its own link to a central unit.

    The splits and the carrier are those of Demir, Masoudi, Björnson and Cavdar, "Cell-Free Massive
    MIMO in O-RAN" (IEEE JSAC, 2024). Local combining is levels 2 and 3 of Björnson and Sanguinetti,
    "Making Cell-Free Massive MIMO Competitive With MMSE Processing and Centralized Implementation".
    """
    data_share = settings["symbols"] / (settings["pilots"] + settings["symbols"])
    samples_per_hertz = {
        "split_8_gbps": settings["antennas"] * _BEFORE_FFT,
        "split_7_2_gbps": settings["antennas"] * _AFTER_FFT,
        "local_combining_gbps": settings["users"] * data_share * _AFTER_FFT,
    }
    stream_gbps = _BITS_IN_SAMPLE * (settings["bandwidth_mhz"] or 0) / 1e3
    aps = settings["aps"]
    return {name: aps * samples * stream_gbps for name, samples in samples_per_hertz.items()}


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
