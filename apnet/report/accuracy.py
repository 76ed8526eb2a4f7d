"""Errors with their intervals: against each swept number, or else point by point."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.markers import CARETDOWN, CARETLEFT, CARETRIGHT, CARETUP
from matplotlib.transforms import ScaledTranslation, Transform

from apnet.core.arrays import Bools, Floats
from apnet.report.selection import MOST_CURVES, Selection, evenly_spaced
from apnet.report.style import COLOURS, HEIGHT, LineStyles, Plot, decades, panels, title
from apnet.results.cautions import LIVE_ONLY

FIGURES = ("nmse_frame_db", "nmse_db", "ser")

_MOST_X_AXES, _MOST_PANELS, _MOST_ROWS, _MOST_MARKS = 3, 9, 40, 15
_REACH_DB, _ROW_REACH_DB, _DODGE_INCHES = 4, 50, 0.035
_HEADS: dict[str, Any] = {"x": (CARETLEFT, CARETRIGHT), "y": (CARETDOWN, CARETUP)}
_HEAD: dict[str, Any] = {"linewidths": 0, "alpha": 0.7}
_BARS = " Bars are 95% intervals."
_ARROWS = " An arrowhead ends one that goes on further, or has no limit."
_TRIANGLES = " A filled triangle is the upper bound of a point with no errors."


def accuracy_plots(selection: Selection) -> Iterator[Plot]:
    figures = [name for name in FIGURES if selection.summary[name].notna().any()]
    x_axes = selection.x_axes(selection.summary)[:_MOST_X_AXES]
    for x in x_axes:
        # Only the likeliest axis gets every point; a large sweep would take long to draw.
        points, remark = (selection.summary, "") if x == x_axes[0] else selection.focus(x)
        for figure in figures:
            if np.isfinite(points[figure]).any():
                yield _against(selection, points, x, figure, remark)
    if figures and not x_axes:
        yield _point_by_point(selection, figures)


def draw_level(axes: Axes, level: float, style: Any) -> None:
    """A horizontal line, for a point to which the x axis does not apply."""
    axes.plot(
        [0, 0.5, 1], [level] * 3, transform=axes.get_yaxis_transform(), markevery=[1], **style
    )


def draw_curve(axes: Axes, x: pd.Series, points: pd.DataFrame, figure: str, style: Any) -> None:
    """Points with intervals. Of those to which x does not apply, the last is a level line."""
    for _, level in points[x.isna()].tail(1).iterrows():
        if figure == "ser" and level["ser"] == 0:
            _draw_limits(axes, [0.5], [level["ser_high"]], style, axes.get_yaxis_transform())
        else:
            draw_level(axes, level[figure], style)
    if x.isna().all():
        return
    x, points = x.dropna(), points[x.notna()]
    value, high = points[figure].to_numpy(), points[figure + "_high"].to_numpy()
    is_zero = (value == 0) & (figure == "ser")
    order = np.argsort(x.to_numpy())
    shown = np.where(is_zero, np.nan, value)
    marks = evenly_spaced(len(order), _MOST_MARKS)
    marked = order[marks]
    if len(order) == 1:  # A bound's line has no markers, and so would not show.
        style = {"marker": "_"} | style
    axes.plot(x.iloc[order], shown[order], **style, markevery=marks)
    bars = marked[~is_zero[marked]]
    at, (ends, cut) = x.iloc[bars], _bars(points.iloc[bars], figure)
    axes.vlines(at, ends[0], ends[1], style["color"], linewidth=0.7, alpha=0.6)
    for end, goes_on, head in zip(ends, cut, _HEADS["y"], strict=True):
        if goes_on.any():
            axes.scatter(at[goes_on], end[goes_on], 24, style["color"], marker=head, **_HEAD)
    if is_zero.any():
        _draw_limits(axes, x[is_zero], high[is_zero], style, axes.transData)


def _bars(points: pd.DataFrame, figure: str, reach: float = _REACH_DB) -> tuple[Floats, Bools]:
    """The (2, points) ends of the bars, and which are cut short so as not to hide curves."""
    value, limits = points[figure].to_numpy(float), points[[f"{figure}_low", f"{figure}_high"]]
    ends = limits.to_numpy(float).T
    if figure == "ser":
        return ends, np.zeros(ends.shape, bool)
    cut = ~(abs(ends - value) <= reach) & ~np.isnan(ends).all(0)
    return np.where(cut, np.add.outer([-_REACH_DB, _REACH_DB], value), ends), cut


def _draw_limits(axes: Axes, x: Any, high: Any, style: Any, transform: Transform) -> None:
    """Points with no errors have the same upper bound, so each curve's stand a little aside."""
    before = sum(line.get_marker() == "v" for line in axes.lines)
    inches = _DODGE_INCHES * ((before + 1) // 2) * (-1) ** before
    (line,) = axes.plot(x, high, "v", color=style["color"], transform=transform)
    line.set_transform(transform + ScaledTranslation(inches, 0, axes.figure.dpi_scale_trans))


def notes(points: pd.DataFrame, figures: list[str], reach: float = _REACH_DB) -> str:
    """A caption's sentences on the bars and markers."""
    arrows = _ARROWS * any(_bars(points, figure, reach)[1].any() for figure in figures)
    return _BARS + arrows + _TRIANGLES * bool("ser" in figures and (points["ser"] == 0).any())


def rates(points: pd.DataFrame) -> Any:
    """What an axis of error rates must span. A lower limit far below its value may run off it."""
    return np.r_[np.fmax(points["ser_low"], points["ser"] / 1.5), points["ser"], points["ser_high"]]


def _against(selection: Selection, points: pd.DataFrame, x: str, figure: str, remark: str) -> Plot:
    names = selection.varying(points, [name for name in selection.swept if name != x])
    scored = points.dropna(subset=figure)
    sets = selection.by_live_aps(scored)
    # Error rates can be compared across failures, but a bound holds for its own live APs only.
    if len(sets) > 1 and (figure != "ser" or scored["bound"].any()):
        names = [name for name in names if name != "fail_aps"]
        remark += f" {LIVE_ONLY}" * (figure != "ser")
    else:
        sets = [("", scored)]
    facets = _facets(selection, points, names)
    parts = [
        ("\n".join(filter(None, (dead, _fold(heading)))), part)
        for dead, alike in sets
        for heading, part in _parts(selection, alike, facets)
    ]
    if len(parts) > _MOST_PANELS:
        remark += f" {_MOST_PANELS} of {len(parts)} panels are shown."
        parts = [parts[place] for place in evenly_spaced(len(parts), _MOST_PANELS)]
    styles = LineStyles(selection, points, [name for name in names if name not in facets])
    height = HEIGHT if len(parts) < 3 else 0.8 * HEIGHT
    canvas, grid = panels(len(parts), height=height, sharey=True)
    for axes, (heading, part) in zip(grid, parts, strict=True):
        for curve in selection.groups(part, [*names, "fail_aps"]):
            if len(curve := curve[~np.isinf(curve[x])]):
                draw_curve(axes, curve[x], curve, figure, styles.take(curve.iloc[0]))
        axes.set_title(heading)
        axes.set_xlabel(title(x))
        _scale(axes, points[x])
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel(title(figure))
    if figure == "ser":
        decades(grid[0], "y", rates(points), top=0)
    styles.add_legend(canvas)
    if scored[x].isna().any():
        remark += f" A point without {x} is a level line."
    if np.isinf(points[x]).any():
        remark += f" Points with an infinite {x} are in the table only."
    caption = f"{title(figure)} against {x}.{notes(points, [figure])}{remark}"
    return Plot(f"{figure}_vs_{x}", caption, canvas)


def _fold(heading: str) -> str:
    return heading.replace(", ", ",\n") if len(heading) > 36 else heading


def _facets(selection: Selection, points: pd.DataFrame, names: list[str]) -> list[str]:
    """The settings that get a panel for each value, so that no panel has too many curves."""
    facets: list[str] = []
    while len(selection.groups(points, rest := set(names) - set(facets))) > MOST_CURVES:

        def cost(name: str) -> tuple[bool, int]:
            left = len(selection.groups(points, rest - {name}))
            return left > MOST_CURVES, points[name].nunique()

        facets.append(min((name for name in names if name in rest), key=cost))
    return facets


def _parts(
    selection: Selection, points: pd.DataFrame, facets: list[str]
) -> list[tuple[str, pd.DataFrame]]:
    """Each panel's heading and points. Bounds, and points without the setting, join all."""
    if not facets:
        return [("", points)]
    places = points.assign(receiver=points["receiver"].mask(points["bound"]))[facets]
    parts = [
        (selection.label(key, facets), points[(places.isna() | (places == key)).all(axis=1)])
        for _, key in places.dropna().drop_duplicates().iterrows()
    ]
    placed = {number for _, part in parts for number in part.index}
    left_out = selection.groups(points.drop(list(placed)), facets)
    return parts + [(selection.label(g.iloc[0], facets), g) for g in left_out if len(g)]


def _scale(axes: Axes, column: pd.Series) -> None:
    values = np.unique(column[np.isfinite(column)])
    if len(values) > 2 and values[0] > 0 and not str(column.name).endswith(("_db", "_dbm")):
        gaps = np.diff(values)
        if values[-1] >= 8 * values[0] and gaps[-1] >= 3 * gaps[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(ticker.NullLocator())
    if len(values) <= 6 or axes.get_xscale() == "log":
        ticks = values[evenly_spaced(len(values), 7)]
        axes.set_xticks(ticks, [f"{tick:g}".replace("-", "−") for tick in ticks])


def _point_by_point(selection: Selection, figures: list[str]) -> Plot:
    shown = selection.summary.iloc[evenly_spaced(len(selection.summary), _MOST_ROWS)]
    sets = [alike for _, alike in selection.by_live_aps(shown)]
    points = pd.concat(sets)
    labels = [selection.legend(point, selection.swept) for _, point in points.iterrows()]
    canvas, grid = panels(len(figures), height=0.6 + 0.19 * max(3, len(points)), sharey=True)
    rows, colours = np.arange(len(points)), np.where(points["bound"], "black", COLOURS[0])
    for axes, figure in zip(grid, figures, strict=True):
        value, ((low, high), cut) = points[figure].to_numpy(), _bars(points, figure, _ROW_REACH_DB)
        zero = (value == 0) & (figure == "ser")
        axes.hlines(rows[~zero], low[~zero], high[~zero], colours[~zero], linewidth=0.9)
        axes.scatter(value[~zero], rows[~zero], 14, colours[~zero])
        axes.scatter(high[zero], rows[zero], 22, colours[zero], marker="<")
        for end, goes_on, head in zip((low, high), cut, _HEADS["x"], strict=True):
            axes.scatter(end[goes_on], rows[goes_on], 30, colours[goes_on], marker=head, **_HEAD)
        for row in np.cumsum([len(alike) for alike in sets[:-1]]):
            axes.axhline(row - 0.5, color="black", linewidth=0.6)
        axes.set_xlabel(title(figure))
        if figure == "ser":
            decades(axes, "x", rates(points), top=0)
    grid[0].set_yticks(rows, [label if len(label) < 60 else label[:58] + "…" for label in labels])
    grid[0].set_ylim(len(points) - 0.5, -0.5)
    caption = f"The errors of each point.{notes(points, figures, _ROW_REACH_DB)}"
    if len(sets) > 1:
        caption += f" {LIVE_ONLY} A line separates them."
    if len(points) < len(selection.summary):
        caption += f" {len(points)} of {len(selection.summary)} points are shown."
    return Plot("accuracy", caption, canvas)
