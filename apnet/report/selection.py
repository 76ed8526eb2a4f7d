"""What a study swept, what to call its points, and which of them a figure has room for."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from apnet.metrics.accuracy import MODEL_SETTINGS
from apnet.results.reading import Results
from apnet.settings.validation import DECLARED

MOST_CURVES = 10

_LONGEST_NAME = 32
_POWERS = ("snr_db", "power_dbm")
_LABELLED_BY_VALUE = ("receiver", "topology", "codec", "modulation")
# These may differ only because another setting does, and then add nothing to a label.
_MAY_FOLLOW = (
    *("fail_at", "min_snr_db", "rounds", "beta", "max_hops", "bits", "codec", "fusion"),
    *("frames", "drops", "aps", "antennas", "users"),
)


class Selection:
    """`swept` are the settings that tell points apart; `following` vary only because those do."""

    def __init__(self, results: Results) -> None:
        summary = results.summary
        self.settings: list[str] = list(summary.loc[:, :"frames_run"])[1:-1]
        self._names = {name: _short_names(summary[name].dropna()) for name in self.settings}
        self.dead = summary["dead_aps"].fillna("")
        # A receiver without iterations meets a failure at once, so fail_at is no axis for it.
        at_once = summary["iterations"].isna() & (results.iterations.value_counts("point") == 1)
        fail_at = summary["fail_at"].mask(at_once & (summary["fail_at"] == 1))
        self.summary = summary = summary.assign(fail_at=fail_at)
        self.swept = varying = self.varying(summary, self.settings)
        points = len(summary.drop_duplicates(varying)) if varying else 1
        for name in _MAY_FOLLOW:
            rest = [other for other in self.swept if other != name]
            if rest and len(summary.drop_duplicates(rest)) == points:
                self.swept = rest
        self.following = [name for name in varying if name not in self.swept]

    @staticmethod
    def varying(points: pd.DataFrame, names: Iterable[str]) -> list[str]:
        """Those of `names` that differ among `points`, the receiver first.

        An empty cell counts as a value where it means "without".
        """
        optional = ("fail_links", "max_hops", "beta")
        always = (*MODEL_SETTINGS, "fail_aps", "min_errors")
        linked = points[points["fusion_used"].notna()]
        found = [
            name
            for name in names
            if points[name].nunique() > 1
            or (name in optional and linked[name].nunique(dropna=False) > 1)
            or (name in always and points[name].nunique(dropna=False) > 1)
        ]
        return sorted(found, key=lambda name: name != "receiver")

    def x_axes(self, points: pd.DataFrame) -> list[str]:
        """The swept settings that can be an x axis, the likeliest first."""

        def count(name: str) -> int:
            """The most values that it takes along one curve."""
            values = points[name]
            if name == "seed" or values.dtype.kind not in "if":
                return 0
            curves = self.groups(points[np.isfinite(values)], set(self.swept) - {name})
            return max(map(len, curves), default=0)

        counts = {name: count(name) for name in self.swept}
        found = [name for name in counts if counts[name] > 1]
        return sorted(found, key=lambda name: (name not in _POWERS, -counts[name]))

    @staticmethod
    def groups(points: pd.DataFrame, names: Iterable[str]) -> list[pd.DataFrame]:
        """The points that agree in these settings, in the study's order."""
        keys = list(names)
        return [g for _, g in points.groupby(keys, sort=False, dropna=False)] if keys else [points]

    def by_live_aps(self, points: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
        """The points that can be compared in NMSE, each set with a title for its dead APs."""
        return [
            (f"Dead: AP {shorten(str(dead))}" if dead else "All APs live", part)
            for dead, part in points.groupby(self.dead, sort=False)
        ]

    def show(self, name: str, value: Any) -> str:
        return "" if pd.isna(value) else self._names[name][value]

    def label(self, point: pd.Series, names: Iterable[str]) -> str:
        return ", ".join(
            ("" if name in _LABELLED_BY_VALUE else f"{name} ") + self.show(name, point[name])
            for name in names
            if pd.notna(point[name])
        )

    def legend(self, point: pd.Series, names: Sequence[str]) -> str:
        if point["bound"]:
            return f"{self.label(point, dict.fromkeys(['receiver', *names]))} (bound)"
        return self.label(point, names) or self.label(point, ["receiver"])

    def focus(self, along: str | None = None) -> tuple[pd.DataFrame, str]:
        """Few enough points of one set of signals for a figure, and a remark on which."""
        points, fixed = self.summary, []
        free = [name for name in self.swept if name != along]
        while varying := self.varying(points, free):
            signals = [name for name in varying if name in MODEL_SETTINGS]
            if not signals and len(self.groups(points, varying)) <= MOST_CURVES:
                break
            name = (signals or sorted(varying, key=self._order_of_fixing))[0]
            free.remove(name)
            values = points[name].dropna().unique()
            if name not in MODEL_SETTINGS and len(varying) == 1:
                kept = values[evenly_spaced(len(values), MOST_CURVES - 1)]
            else:
                kept = [_typical(name, values.tolist())]
            applies_to_none = points[name].isna() & (name not in MODEL_SETTINGS)
            points = points[points[name].isin(kept) | applies_to_none]
            fixed.append(f"{name} {', '.join(self.show(name, value) for value in kept)}")
        return points, f" Shown for {'; '.join(fixed)}." if fixed else ""

    def _order_of_fixing(self, name: str) -> tuple[bool, bool, int]:
        return name == "receiver", name == "topology", -self.summary[name].nunique()


def _typical(name: str, values: list[Any]) -> Any:
    if name in DECLARED and DECLARED[name].default in values:
        return DECLARED[name].default
    return values[0] if isinstance(values[0], str) else sorted(values)[len(values) // 2]


def evenly_spaced(count: int, most: int) -> list[int]:
    """At most `most` indices into `count` items, from the first to the last."""
    return [round(place) for place in np.linspace(0, count - 1, min(count, most))]


def shorten(text: str) -> str:
    text, half = " ".join(text.split()), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def _short_names(column: pd.Series) -> dict[Any, str]:
    """A file goes by its own name, without folder or digest, unless that confuses two."""
    values = column.unique().tolist()
    full = [f"{value:.12g}" if isinstance(value, float) else str(value) for value in values]
    short = [shorten(PurePath(name).name or name) for name in full]
    bare = [re.sub(r"-[0-9a-f]{10}$", "", name) for name in short]
    names = next((names for names in (bare, short) if len(set(names)) == len(names)), full)
    return dict(zip(values, names, strict=True))
