"""The page's tables, and what each point's backhaul costs until it is nearly the best."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from apnet.metrics.accuracy import MODEL_SETTINGS
from apnet.report.selection import Selection
from apnet.results.reading import Results

_MOST_ROWS = 1000
_ERRORS = {
    "nmse_frame_db": ("Mean of frames' NMSE (dB)", ".2f"),
    "nmse_db": ("NMSE (dB)", ".2f"),
    "ser": ("SER", ".2e"),
    "ber": ("BER", ".2e"),
}
_TOTALS = {"frames_run": ("Frames", ",.0f"), "bits_per_frame": ("Bits a frame", ",.0f")}
_DIVERGED = {"diverged_frames": ("Diverged frames", ",.0f")}
_BACKHAUL = {
    "fusion_used": ("Rule used", ""),
    "links": ("Links", ",.0f"),
    "diameter": ("Diameter", ".0f"),
    "busiest_link_bits_per_frame": ("Busiest link (bits)", ",.0f"),
    "bits_per_frame": _TOTALS["bits_per_frame"],
    "nmse_frame_db": _ERRORS["nmse_frame_db"],
    "bits_to_reach": ("Bits to reach the best", ",.0f"),
    "rounds_to_reach": ("Rounds to reach it", ",.0f"),
}
MARGIN_DB = 0.5
_TOPOLOGY_COLUMNS = (
    *("point", "topology", "fusion_used", "links", "diameter", "busiest_link_bits_per_frame"),
    *("bits_per_frame", "rounds_per_frame", "nmse_frame_db"),
)


class Cell(NamedTuple):
    text: str
    below: str = ""
    stands_out: bool = False


class PageTable(NamedTuple):
    title: str
    caption: str
    labels: dict[str, list[str]]  # by heading
    figures: dict[str, list[Cell]]


def topology_table(results: Results) -> pd.DataFrame:
    """The best is the least `nmse_frame_db` that any point but a bound ends with, on the same
    signals and live APs. A point has reached it from the first iteration after which it stays
    within the margin.
    """
    summary, steps = results.summary, results.iterations
    levels = summary["nmse_frame_db"].mask(summary["bound"])
    alike = [summary[name] for name in (*MODEL_SETTINGS, "dead_aps")]
    best = levels.groupby(alike, dropna=False).transform("min")
    is_near = steps["nmse_frame_db"] <= steps["point"].map(best) + MARGIN_DB
    stays = is_near[::-1].groupby(steps["point"]).cummin()[::-1]
    first = steps[stays].drop_duplicates("point").set_index("point").reindex(summary.index)

    # Rounds are counted for a frame as a whole, so they are shared out over its iterations.
    share = first["iteration"] / steps.groupby("point")["iteration"].max()
    share = share.mask(first["bits_per_frame"] == summary["bits_per_frame"], 1)
    table = summary[list(_TOPOLOGY_COLUMNS)].assign(
        iterations_to_reach=first["iteration"],
        bits_to_reach=first["bits_per_frame"],
        rounds_to_reach=share * summary["rounds_per_frame"],
    )
    return table[summary["topology"].notna()]


def page_tables(
    results: Results, selection: Selection, topologies: pd.DataFrame
) -> Iterator[PageTable]:
    def formatted(
        title: str,
        caption: str,
        table: pd.DataFrame,
        columns: dict[str, tuple[str, str]],
        named: Sequence[str] = (),
    ) -> PageTable:
        rows = table.head(_MOST_ROWS)
        if len(rows) < len(table):
            caption += f" These are the first {len(rows):,} of {len(table):,} rows."
        points = results.summary.loc[rows["point"]]
        labels = {"Point": [str(number) for number in rows["point"]]}
        for name in dict.fromkeys(["receiver", *selection.swept, *named]):
            labels[name] = [selection.show(name, value) for value in points[name]]
        if "reference" in rows:
            pairs = zip(rows["point"], rows["reference"], strict=True)
            labels["Less point"] = [_contrast(selection, *pair) for pair in pairs]
        figures = {
            heading: _cells(rows, name, form)
            for name, (heading, form) in columns.items()
            if rows[name].notna().any()
            or (name.endswith("reach") and rows["nmse_frame_db"].count())
        }
        return PageTable(title, caption, labels, figures)

    caption = "Each figure stands above its 95% interval. All columns are in summary.csv."
    summary, columns = results.summary, _ERRORS | _TOTALS
    if "diverged_frames" in summary and summary["diverged_frames"].any():
        columns |= _DIVERGED
    yield formatted("Results", caption, summary, columns, selection.following)
    if results.differences[list(_ERRORS)].notna().any(axis=None):
        caption = (
            "Each point less another, with paired 95% intervals. Bold marks an interval that"
            " excludes zero. A dash marks what either lacks, or an NMSE over different APs. From"
            " differences.csv."
        )
        yield formatted("Differences", caption, results.differences, _ERRORS)
    if len(topologies):
        caption = (
            f"A point reaches the best when its mean of frames' NMSE stays within {MARGIN_DB} dB of"
            " the best on the same signals and live APs, bounds aside. A dash means that it never"
            " does. From topologies.csv."
        )
        yield formatted("Topologies", caption, topologies, _BACKHAUL, ["topology"])


def _contrast(selection: Selection, point: int, reference: int) -> str:
    own, other = selection.summary.loc[point], selection.summary.loc[reference]
    changed = [name for name in selection.swept if own[name] != other[name]]
    return f"{reference}: {selection.label(other, changed)}".removesuffix(": ")


def _cells(rows: pd.DataFrame, name: str, form: str) -> list[Cell]:
    def show(value: float) -> str:
        if pd.isna(value):
            return "–"
        return format(value, form).replace("-", "−") if value else "0"

    def span(low: float, high: float) -> str:
        if pd.isna(low):
            return "" if pd.isna(high) else f"at most {show(high)}"
        return f"at least {show(low)}" if pd.isna(high) else f"{show(low)} to {show(high)}"

    if f"{name}_low" not in rows:
        return [Cell(show(value)) for value in rows[name]]
    return [
        Cell(show(value), span(low, high), "reference" in rows and (low > 0 or high < 0))
        for value, low, high in rows[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
    ]
