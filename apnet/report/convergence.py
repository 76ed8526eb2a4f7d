"""How the errors fall with iterations and bits, and their distribution over the users."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from apnet.metrics.accuracy import MODEL_SETTINGS
from apnet.report.accuracy import draw_curve, draw_level, notes, rates
from apnet.report.selection import Selection
from apnet.report.style import LineStyles, Plot, decades, panels, title
from apnet.results.cautions import LIVE_ONLY
from apnet.results.reading import Results

_FIGURES = ("nmse_frame_db", "ser")
_MARKS = 5


def convergence_plots(results: Results, selection: Selection) -> Iterator[Plot]:
    points, remark = _comparable(selection)
    if not (figures := [name for name in _FIGURES if points[name].notna().any()]):
        return
    steps = results.iterations[results.iterations["point"].isin(points.index)]
    if steps["iteration"].max() > 1:
        canvas = _by_step(selection, points, steps, "iteration", figures)
        yield Plot("convergence", f"The errors after each iteration.{remark}", canvas)
    if setting := _cost_setting(selection):
        yield _by_cost(selection, setting, figures)
    elif (steps["bits_per_frame"] > 0).any():
        caption = "The errors against the bits sent so far, as the iterations go on."
        if not (points["bits_per_frame"] > 0).all():
            caption += " A point that sends nothing is a level line."
        canvas = _by_step(selection, points, steps, "bits_per_frame", figures)
        yield Plot("bits", caption + remark, canvas)
    yield from _over_users(results, selection, points, remark)


def _comparable(selection: Selection, along: str | None = None) -> tuple[pd.DataFrame, str]:
    """The points in focus. A bound is drawn only if it holds for every curve beside it."""
    points, remark = selection.focus(along)
    if selection.dead[points.index].nunique() == 1:
        return points, remark
    if points["bound"].any() and not points["bound"].all():
        plain = selection.dead[points.index[~points["bound"]]].unique()
        holds = selection.dead[points.index].isin(plain) & (len(plain) == 1)
        points = points[~points["bound"] | holds]
        remark += " Bounds that hold for some curves only are left out."
    return points, remark + f" {LIVE_ONLY}" * (selection.dead[points.index].nunique() > 1)


def _of(table: pd.DataFrame, points: pd.DataFrame, figure: str) -> pd.DataFrame:
    """The rows of those points that have this figure."""
    return table[table["point"].isin(points.dropna(subset=figure).index)].dropna(subset=figure)


def _marks(curve: int, length: int) -> dict[str, Any]:
    """Staggered, so that curves which coincide can all be seen."""
    gap = max(1, length // _MARKS)
    return {"markevery": slice(curve * max(1, gap // 4) % gap, None, gap)}


def _by_step(
    selection: Selection, points: pd.DataFrame, steps: pd.DataFrame, x: str, figures: list[str]
) -> Figure:
    styles = LineStyles(selection, points, selection.swept)
    canvas, grid = panels(len(figures))
    for axes, figure in zip(grid, figures, strict=True):
        for place, (number, curve) in enumerate(_of(steps, points, figure).groupby("point")):
            style, spent = styles.take(points.loc[number]), curve[curve[x] > 0]
            if spent.empty or (len(curve) == 1 and x == "iteration"):
                draw_level(axes, curve[figure].iloc[-1], style)
            else:
                axes.plot(spent[x], spent[figure], **style | _marks(place, len(spent)))
        axes.set(xlabel=title(x), ylabel=title(figure))
        if x == "iteration":
            axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        else:
            decades(axes, "x", steps[x])
        if figure == "ser":
            decades(axes, "y", steps[figure], zero=True, top=0)
    styles.add_legend(canvas)
    return canvas


def _cost_setting(selection: Selection) -> str | None:
    """A swept setting of the backhaul or the receiver that changes the bits sent."""
    for name in selection.x_axes(selection.summary):
        curves = selection.groups(selection.summary, set(selection.swept) - {name})
        if name not in MODEL_SETTINGS and any(c["bits_per_frame"].nunique() > 1 for c in curves):
            return name
    return None


def _by_cost(selection: Selection, setting: str, figures: list[str]) -> Plot:
    points, remark = _comparable(selection, setting)
    styles = LineStyles(selection, points, [name for name in selection.swept if name != setting])
    canvas, grid = panels(len(figures))
    for axes, figure in zip(grid, figures, strict=True):
        for curve in selection.groups(points.dropna(subset=figure), styles.names):
            if len(curve := curve.sort_values(setting)):
                bits = curve["bits_per_frame"].replace(0, np.nan)
                draw_curve(axes, bits, curve, figure, styles.take(curve.iloc[0]))
        axes.set(xlabel=title("bits_per_frame"), ylabel=title(figure))
        decades(axes, "x", points["bits_per_frame"])
        if figure == "ser":
            decades(axes, "y", rates(points), top=0)
    styles.add_legend(canvas)
    if (points["bits_per_frame"] == 0).any():
        remark += f" A curve that sends nothing is a level line, at its highest {setting}."
    caption = f"The errors against the bits sent, as {setting} varies."
    return Plot("bits", caption + notes(points, figures) + remark, canvas)


def _over_users(
    results: Results, selection: Selection, points: pd.DataFrame, remark: str
) -> Iterator[Plot]:
    """The CDFs of the users' errors. That of SER needs users who stay in one place."""
    bins = _of(results.distribution, points, "nmse_db")
    curves = {"A user's NMSE in a frame (dB)": bins.rename(columns={"nmse_db": "x"})}
    if (points["drops"] == 1).all() or points["user_positions"].notna().all():
        users = _of(results.users, points, "ser")
        users = users.rename(columns={"ser": "x"}).sort_values("x")
        share = users.groupby("point")["x"].rank(method="first", pct=True)
        curves["A user's symbol error rate"] = users.assign(share=share)
    if not (curves := {label: table for label, table in curves.items() if len(table)}):
        return
    styles = LineStyles(selection, points, selection.swept)
    canvas, grid = panels(len(curves))
    for axes, (label, table) in zip(grid, curves.items(), strict=True):
        for place, (number, curve) in enumerate(table.groupby("point")):
            x, share = np.r_[curve["x"].iloc[0], curve["x"]], np.r_[0, curve["share"]]
            style = styles.take(points.loc[number]) | _marks(place, len(x))
            axes.plot(x, share, drawstyle="default" if "dB" in label else "steps-post", **style)
        axes.set(xlabel=label, ylabel="Share of users at or below", ylim=(-0.02, 1.02))
        if "dB" not in label:
            decades(axes, "x", table["x"], zero=True, top=0)
    styles.add_legend(canvas)
    yield Plot("users", f"How the errors are spread over the users.{remark}", canvas)
