"""The table that a run ends with."""

from tabulate import tabulate

from apnet.metrics.accuracy import Row
from apnet.results.cautions import cautions

_FIGURES = {
    "nmse_frame_db": ("frame NMSE dB", ".2f"),
    "nmse_db": ("NMSE dB", ".2f"),
    "nmse_db_high": ("at most", ".1f"),
    "ser": ("SER", ".2e"),
    "ser_high": ("at most", ".2e"),
    "ber": ("BER", ".2e"),
    "messages_per_frame": ("messages", ",.0f"),
    "bits_per_frame": ("bits/frame", ",.0f"),
    "seconds": ("seconds", ".2f"),
}


def render(summary: list[Row]) -> str:
    """The settings that differ between points, and the main figures."""
    labels = list(dict.fromkeys(["point", "receiver", *_swept(summary), "fusion_used"]))
    figures = {n: f for n, f in _FIGURES.items() if any(row[n] is not None for row in summary)}
    forms = dict.fromkeys(labels, "") | {name: form for name, (_, form) in figures.items()}
    cells = [["" if row[n] is None else format(row[n], forms[n]) for n in forms] for row in summary]
    headers = labels + [title for title, _ in figures.values()]
    alignment = ["left"] * len(labels) + ["right"] * len(figures)
    table = tabulate(cells, headers, disable_numparse=True, colalign=alignment)
    return "\n".join([table, *cautions(summary)])


def _swept(summary: list[Row]) -> list[str]:
    """The settings with several values, and those whose absence is all that tells points apart.

    `fusion` is left out if the column `fusion_used` tells them apart as well.
    """

    def kinds(names: list[str]) -> int:
        return len({tuple(row[name] for name in names) for row in summary})

    settings = list(summary[0])[1 : list(summary[0]).index("frames_run")]
    swept = [name for name in settings if len({row[name] for row in summary} - {None}) > 1]
    if "fail_at" in swept:  # It means nothing without what fails.
        swept += [name for name in ("fail_aps", "fail_links") if kinds([name]) > 1]
    known = kinds(swept)
    shown = [name for name in settings if name in swept or kinds([*swept, name]) > known]
    rest = [name for name in shown if name != "fusion"]
    return rest if kinds([*rest, "fusion_used"]) == len(summary) else shown
