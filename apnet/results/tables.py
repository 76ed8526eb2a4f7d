"""The figures of a study, from its tallies."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from apnet.arrays import Floats
from apnet.backhaul.bitstream import bits_for
from apnet.point import Point
from apnet.receivers.base import Bound
from apnet.results.accuracy import (
    INTERVAL_COLUMNS,
    Row,
    Samples,
    cells,
    difference,
    references,
    samples,
)
from apnet.results.fronthaul import fronthaul_gbps
from apnet.tally import LINK_FIGURES, NMSE_EDGES_DB, Tally

Columns = dict[str, Any]  # an array for each, or None where it does not apply

_PER_FRAME = (*LINK_FIGURES, "delivered_messages", "delivered_bits")
_TRAFFIC_COLUMNS = (
    *(f"{name}_per_frame" for name in (*_PER_FRAME, "busiest_link_bits", "rounds")),
    *("decode_time_us", "backhaul_gbps", "split_8_gbps", "split_7_2_gbps", "local_combining_gbps"),
    *("links", "diameter"),
)
# The columns of summary.csv that are no settings.
RESULT_COLUMNS = (
    *("point", "frames_run", "bits_per_symbol", "bound", *INTERVAL_COLUMNS),
    *("symbol_errors", "diverged_frames", "realised_snr_db", "fusion_used"),
    *(*_TRAFFIC_COLUMNS, "seconds"),
)


class Table(NamedTuple):
    columns: list[str]
    rows: list[Row]


def tables(points: Mapping[int, tuple[Point, Tally]]) -> dict[str, Table]:
    """By file name. `points` are those that have started, by number."""
    summary, sampled = [], {}
    for number, (point, tally) in points.items():
        row = {"point": number} | point.settings | _extent(point, tally)
        sampled[number] = samples(row, tally.sums)
        summary.append(row | _figures(point, tally, sampled[number]))
    made = {"summary": Table(list(summary[0]), summary)}
    made["differences"] = _differences(summary, sampled)
    for name, make in _DETAILS.items():
        parts = {number: make(*pair) for number, pair in points.items()}
        rows = [row for number, columns in parts.items() for row in _rows(number, columns)]
        made[name] = Table(["point", *next(iter(parts.values()))], rows)
    return made


def _rows(number: int, columns: Columns) -> Iterator[Row]:
    lists = {name: np.asarray(c).tolist() for name, c in columns.items() if c is not None}
    for values in zip(*lists.values(), strict=True):
        # NaN, the one value that differs from itself, marks a figure that does not apply.
        yield {"point": number} | {n: c for n, c in zip(lists, values, strict=True) if c == c}


def _extent(point: Point, tally: Tally) -> Row:
    return {
        "frames_run": tally.frames,
        "bits_per_symbol": _label_bits(point) or None,
        "bound": isinstance(point.setup.receiver, Bound),
    }


def _figures(point: Point, tally: Tally, sampled: Samples) -> Row:
    heard, snr_db = tally.total("heard"), tally.total("snr_db") or 0
    row = cells({name: sample.interval() for name, sample in sampled.items()})
    wrong = tally.total("wrong")
    row["symbol_errors"] = None if wrong is None else int(wrong)
    diverged = tally.total("diverged")
    row["diverged_frames"] = None if diverged is None else int(diverged)
    row |= {"realised_snr_db": snr_db / heard if heard else None, "fusion_used": point.fusion_used}
    return row | _traffic(point, tally) | {"seconds": round(tally.seconds, 4)}


def _differences(summary: list[Row], sampled: Mapping[int, Samples]) -> Table:
    pairs = [(row["point"], reference["point"]) for row, reference in references(summary)]
    rows = [
        {"point": point, "reference": other} | cells(difference(sampled[point], sampled[other]))
        for point, other in pairs
    ]
    return Table(["point", "reference", *INTERVAL_COLUMNS], rows)


def _label_bits(point: Point) -> int:
    constellation = point.world.constellation
    return 0 if constellation.labels is None else bits_for(len(constellation))


def _traffic(point: Point, tally: Tally) -> Row:
    totals = {name: tally.sums[f"link.{name}"].sum() / tally.frames for name in LINK_FIGURES}
    row = _per_frame(totals) | {
        "busiest_link_bits_per_frame": tally.sums["link.bits"].max(initial=0) / tally.frames,
        "rounds_per_frame": tally.sums["all.rounds"] / tally.frames,
        "decode_time_us": tally.sums["all.microseconds"] / tally.frames,
    }
    # A frame is P + T samples, and B samples come in a second.
    slots = point.world.pilots + point.world.symbols
    row["backhaul_gbps"] = totals["bits"] * (point.settings["bandwidth_mhz"] or 0) / slots / 1e3
    row |= fronthaul_gbps(point.world, point.settings["bandwidth_mhz"] or 0)
    network = point.setup.networks[0]
    row |= {"links": len(network.links) // 2, "diameter": network.diameter}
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


def _links(point: Point, tally: Tally) -> Columns:
    source, target = np.array(point.setup.networks[0].links).reshape(-1, 2).T
    traffic = {name: tally.sums[f"link.{name}"] / tally.frames for name in LINK_FIGURES}
    return {"source": source, "target": target} | _per_frame(traffic)


def _iterations(point: Point, tally: Tally) -> Columns:
    bits = tally.sums["iteration.bits"].cumsum() / tally.frames
    return (
        {"iteration": np.arange(1, len(bits) + 1)}
        | _accuracy(tally, "iteration", tally.total("symbols") or 0)
        | {"nmse_frame_db": _ratio(tally, "iteration.frame_db", tally.frames)}
        | {"bits_per_frame": bits if point.fusion_used else None}
    )


def _aps(point: Point, tally: Tally) -> Columns:
    x, y = point.world.ap_positions.T
    place = {"ap": np.arange(len(x)), "name": point.ap_names, "x_m": x, "y_m": y}
    return place | _accuracy(tally, "ap", "ap.symbols")


def _users(point: Point, tally: Tally) -> Columns:
    """Positions are those of the first drop."""
    positions = point.world.user_positions(0)
    x, y = (None, None) if positions is None else positions.T
    bits = _label_bits(point)
    ber = _ratio(tally, "user.wrong_bits", "user.symbols")
    return (
        {"user": np.arange(point.world.users), "x_m": x, "y_m": y}
        | _accuracy(tally, "user", "user.symbols")
        | {"ber": ber / bits if bits and ber is not None else None}
        | {"realised_snr_db": _ratio(tally, "user.snr_db", "user.heard")}
    )


def _distribution(point: Point, tally: Tally) -> Columns:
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
