"""How the errors fall with iterations and bits, and how they are spread over the users."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from apnet.metrics.accuracy import MODEL_SETTINGS
from apnet.report.accuracy import draw_curve, draw_level, notes, rates
from apnet.report.selection import Selection
from apnet.report.style import Pens, Plot, decades, panels, title
from apnet.results.cautions import LIVE_ONLY
from apnet.results.reading import Results

_FIGURES = ("nmse_frame_db", "ser")
_MARKS = 5


def course_plots(results: Results, selection: Selection) -> Iterator[Plot]:
    points, held = _comparable(selection, *selection.focus())
    if not (figures := [name for name in _FIGURES if points[name].notna().any()]):
        return
    steps = results.iterations[results.iterations["point"].isin(points.index)]
    if steps["iteration"].max() > 1:
        drawing = _by_step(selection, points, steps, "iteration", figures)
        yield Plot("convergence", f"The errors after each iteration.{held}", drawing)
    if knob := _knob(selection):
        yield _by_cost(selection, knob, figures)
    elif (steps["bits_per_frame"] > 0).any():
        caption = "The errors against the bits sent so far, as the iterations go on."
        levels = " A point that sends nothing is a level line."
        drawing = _by_step(selection, points, steps, "bits_per_frame", figures)
        yield Plot("bits", caption + levels * _any_silent(points) + held, drawing)
    yield from _over_users(results, selection, points, held)


def _comparable(selection: Selection, points: pd.DataFrame, held: str) -> tuple[pd.DataFrame, str]:
    """A bound is drawn only if it holds for every curve beside it."""
    if selection.dead[points.index].nunique() == 1:
        return points, held
    if points["bound"].any() and not points["bound"].all():
        plain = selection.dead[points.index[~points["bound"]]].unique()
        holds = selection.dead[points.index].isin(plain) & (len(plain) == 1)
        points, held = (
            points[~points["bound"] | holds],
            f"{held} Bounds that hold for some curves only are left out.",
        )
    return points, held + f" {LIVE_ONLY}" * (selection.dead[points.index].nunique() > 1)


def _of(table: pd.DataFrame, points: pd.DataFrame, figure: str) -> pd.DataFrame:
    """The rows of those points that have this figure."""
    return table[table["point"].isin(points.dropna(subset=figure).index)].dropna(subset=figure)


def _any_silent(points: pd.DataFrame) -> bool:
    return not (points["bits_per_frame"] > 0).all()


def _marks(curve: int, length: int) -> dict[str, Any]:
    """Staggered, so that curves which coincide can all be seen."""
    gap = max(1, length // _MARKS)
    return {"markevery": slice(curve * max(1, gap // 4) % gap, None, gap)}


def _by_step(
    selection: Selection, points: pd.DataFrame, steps: pd.DataFrame, x: str, figures: list[str]
) -> Figure:
    pens = Pens(selection, points, selection.swept)
    drawing, grid = panels(len(figures))
    for axes, figure in zip(grid, figures, strict=True):
        for place, (number, course) in enumerate(_of(steps, points, figure).groupby("point")):
            pen, spent = pens.take(points.loc[number]), course[course[x] > 0]
            if spent.empty or (len(course) == 1 and x == "iteration"):
                draw_level(axes, course[figure].iloc[-1], pen)
            else:
                axes.plot(spent[x], spent[figure], **pen | _marks(place, len(spent)))
        axes.set(xlabel=title(x), ylabel=title(figure))
        if x == "iteration":
            axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        else:
            decades(axes, "x", steps[x])
        if figure == "ser":
            decades(axes, "y", steps[figure], zero=True, top=0)
    pens.add_legend(drawing)
    return drawing


def _knob(selection: Selection) -> str | None:
    """A swept setting of the backhaul or the receiver that changes the bits sent."""
    for name in selection.scales(selection.summary):
        curves = selection.groups(selection.summary, set(selection.swept) - {name})
        if name not in MODEL_SETTINGS and any(c["bits_per_frame"].nunique() > 1 for c in curves):
            return name
    return None


def _by_cost(selection: Selection, knob: str, figures: list[str]) -> Plot:
    points, held = _comparable(selection, *selection.focus(knob))
    pens = Pens(selection, points, [name for name in selection.swept if name != knob])
    drawing, grid = panels(len(figures))
    for axes, figure in zip(grid, figures, strict=True):
        for curve in selection.groups(points.dropna(subset=figure), pens.names):
            if len(curve := curve.sort_values(knob)):
                bits = curve["bits_per_frame"].replace(0, np.nan)
                draw_curve(axes, bits, curve, figure, pens.take(curve.iloc[0]))
        axes.set(xlabel=title("bits_per_frame"), ylabel=title(figure))
        decades(axes, "x", points["bits_per_frame"])
        if figure == "ser":
            decades(axes, "y", rates(points), top=0)
    pens.add_legend(drawing)
    if (points["bits_per_frame"] == 0).any():
        held += f" A curve that sends nothing is a level line, at its highest {knob}."
    caption = f"The errors against the bits sent, as {knob} varies.{notes(points, figures)}{held}"
    return Plot("bits", caption, drawing)


def _over_users(
    results: Results, selection: Selection, points: pd.DataFrame, held: str
) -> Iterator[Plot]:
    """Over several drops a user's number stands for no place, so its own SER says nothing."""
    bins = _of(results.distribution, points, "nmse_db")
    curves = {"A user's NMSE in a frame (dB)": bins.rename(columns={"nmse_db": "x"})}
    if (points["drops"] == 1).all() or points["user_positions"].notna().all():
        users = _of(results.users, points, "ser")
        users = users.rename(columns={"ser": "x"}).sort_values("x")
        share = users.groupby("point")["x"].rank(method="first", pct=True)
        curves["A user's symbol error rate"] = users.assign(share=share)
    if not (curves := {label: table for label, table in curves.items() if len(table)}):
        return
    pens = Pens(selection, points, selection.swept)
    drawing, grid = panels(len(curves))
    for axes, (label, table) in zip(grid, curves.items(), strict=True):
        for place, (number, curve) in enumerate(table.groupby("point")):
            x, share = np.r_[curve["x"].iloc[0], curve["x"]], np.r_[0, curve["share"]]
            pen = pens.take(points.loc[number]) | _marks(place, len(x))
            axes.plot(x, share, drawstyle="default" if "dB" in label else "steps-post", **pen)
        axes.set(xlabel=label, ylabel="Share of users at or below", ylim=(-0.02, 1.02))
        if "dB" not in label:
            decades(axes, "x", table["x"], zero=True, top=0)
    pens.add_legend(drawing)
    yield Plot("users", f"How the errors are spread over the users.{held}", drawing)
