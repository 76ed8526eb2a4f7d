"""The map of APs, users and links."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize

from apnet.report.selection import Selection, shorten
from apnet.report.style import COLOURS, Plot, panels
from apnet.results.reading import Results

_MOST_MAPS, _MOST_NAMES, _MOST_LINKS = 9, 36, 5000
_LOAD_COLOURS = ListedColormap(colormaps["viridis_r"](np.linspace(0.2, 1, 128)))


def network_plot(results: Results, selection: Selection) -> Plot:
    points, remark = selection.focus("topology")
    linked = points[points["links"] > 0]
    # One map for each topology, whole if possible, under the receiver that does best on it.
    ranked = (linked if len(linked) else points).sort_values(["bound", "nmse_frame_db"])
    ranked = ranked.sort_values("fail_at", na_position="first", kind="stable")
    shown = ranked.drop_duplicates("topology").sort_index().head(_MOST_MAPS)
    loads = [_loads(results.links, number) for number in shown.index]
    heaviest = max((load.max() for load in loads if len(load)), default=0)
    colours = ScalarMappable(Normalize(0, heaviest or 1), _LOAD_COLOURS)
    names = dict.fromkeys(["topology", "receiver", *selection.varying(points, selection.swept)])

    canvas, grid = panels(len(shown), height=2.9 if len(shown) in (1, 2, 4) else 2.3)
    for axes, (number, point), load in zip(grid, shown.iterrows(), loads, strict=True):
        aps, users = (table[table["point"] == number] for table in (results.aps, results.users))
        _draw(axes, aps, users.dropna(subset="x_m"), load.tail(_MOST_LINKS), colours)
        axes.set_title(textwrap.fill(selection.label(point, names), 32))
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("y (m)")
    canvas.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    caption = "The APs" + ", and the users of the first drop" * bool(results.users["x_m"].count())
    if heaviest:
        label = "Bits a frame, both ways"
        bar = canvas.colorbar(colours, ax=grid, label=label, shrink=0.8, aspect=30)
        bar.formatter = ticker.EngFormatter(sep="")
        caption += ". A link's width and colour show its load"
    if max(map(len, loads)) > _MOST_LINKS:
        remark += f" Only the {_MOST_LINKS:,} busiest links are drawn."
    return Plot("map", f"{caption}.{remark}", canvas)


def _loads(links: pd.DataFrame, point: int) -> pd.Series:
    """By the link's two ends, the busiest last."""
    own = links[links["point"] == point]
    ends = np.sort(own[["source", "target"]].to_numpy(int), axis=1)
    return own["bits_per_frame"].groupby([*ends.T]).sum().sort_values(kind="stable")


def _draw(
    axes: Axes, aps: pd.DataFrame, users: pd.DataFrame, load: pd.Series, colours: ScalarMappable
) -> None:
    places = aps[["x_m", "y_m"]].to_numpy()
    size = float(np.clip(4 / len(aps) ** 0.5, 0.3, 1))
    if len(load):
        bits = load.to_numpy(float)
        thinning = size * min(1, 2 * len(aps) / len(bits)) ** 0.5
        widths = (0.3 + 2 * bits / colours.get_clim()[1]) * thinning
        ends = list(places[np.array(load.index.tolist())])
        axes.add_collection(LineCollection(ends, linewidths=widths, colors=colours.to_rgba(bits)))
    marks: dict[str, Any] = {"zorder": 3, "linewidths": 0.7 * size}
    x, y = places.T
    axes.scatter(x, y, 26 * size**2, "white", marker="s", ec="black", label="AP", **marks)
    if len(users):
        area = 14 * np.clip(16 / len(users), 0.08, 1)
        axes.scatter(users["x_m"], users["y_m"], area, COLOURS[1], ec="none", label="User", **marks)
    if len(aps) <= _MOST_NAMES:
        for name, place in zip(aps["name"].fillna(""), places, strict=True):
            text = axes.annotate(shorten(name), place, (3, 3), textcoords="offset points", size=6.5)
            text.set_in_layout(False)
    low, high = np.nan_to_num(axes.dataLim.get_points(), posinf=0, neginf=0)
    middle, half = (low + high) / 2, 0.58 * ((high - low).max() or 100)
    xlim, ylim = np.add.outer(middle, [-half, half])
    axes.set(xlim=xlim, ylim=ylim, aspect="equal")
    axes.locator_params(nbins=5)
    axes.ticklabel_format(useOffset=False)
    axes.set_xlabel("x (m)")
    axes.grid(False)
