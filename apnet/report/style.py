"""The look of every figure: sized for a paper's columns, and legible without colour."""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from apnet.report.selection import Selection

COLUMN, PAGE, HEIGHT = 3.5, 7.16, 2.5  # inches
# Okabe and Ito's colours without the pale yellow, then darker ones.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#663300"),
)
MARKERS = "osD^PXhp*<>"  # "v" marks an upper bound.

TITLES = {
    "nmse_db": "NMSE (dB)",
    "nmse_frame_db": "Mean of frames' NMSE (dB)",
    "ser": "Symbol error rate",
    "snr_db": "SNR (dB)",
    "power_dbm": "Transmit power (dBm)",
    "bits": "Bits a value",
    "bits_per_frame": "Backhaul bits a frame",
    "aps": "APs",
    "antennas": "Antennas per AP",
    "pilots": "Pilot slots",
    "symbols": "Data slots",
    "loss": "Probability of loss",
    "delay": "Delay (rounds)",
    "rounds": "Rounds an iteration",
}

_DASHES = ("-", (0, (4, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1.5, 1)), (0, (7, 2)))
_GREYS = ("black", "#777777", "#aaaaaa")
# Four, so that with three greys no two bounds of a panel look alike.
_BOUND_DASHES = ((0, (1, 1.5)), (0, (5, 2, 1, 2, 1, 2)), (0, (2.5, 2.5)), (0, (6, 3)))
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LETTER_INCHES, _HANDLE_INCHES, _LEGEND_ROW_INCHES = 0.048, 0.5, 0.16
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # Users' names may hold dollar signs.
    "pdf.fonttype": 42,  # TrueType, as publishers ask
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # Both come with Matplotlib.
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.35,
    "figure.dpi": 300,
}


class Plot(NamedTuple):
    name: str  # of its files
    caption: str
    figure: Figure

    @property
    def is_wide(self) -> bool:
        return self.figure.get_figwidth() > COLUMN + 1


@contextmanager
def paper() -> Iterator[None]:
    """Figures are made and rendered within this, whatever the user's own Matplotlib settings."""
    with matplotlib.style.context(_SETTINGS, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def title(name: str) -> str:
    return TITLES.get(name, name if "_" in name else name.capitalize())


def panels(
    count: int, columns: int = 3, height: float = HEIGHT, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((COLUMN if count == 1 else PAGE, height * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def render(plot: Plot) -> dict[str, bytes]:
    """By file name. The layout is slow to find, so the PDF keeps that of the PNG."""
    figure, png, pdf = plot.figure, io.BytesIO(), io.BytesIO()
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {f"{plot.name}.png": png.getvalue(), f"{plot.name}.pdf": pdf.getvalue()}


class LineStyles:
    """Each curve's colour, marker and dashes. If more than the receiver varies, dashes mark it."""

    def __init__(self, selection: Selection, points: pd.DataFrame, names: Sequence[str]) -> None:
        self.selection, self.names = selection, selection.varying(points, names)
        self.styles: dict[str, dict[str, Any]] = {}
        curves = [group.iloc[0] for group in selection.groups(points, {"receiver", *self.names})]
        plain = [point for point in curves if not point["bound"]]
        receivers = {point["receiver"] for point in plain if "receiver" in self.names}
        is_crossed = len(plain) > len(receivers) > 1
        others = [name for name in self.names if name != "receiver" or not is_crossed]
        seen: dict[Hashable, dict[str, int]] = defaultdict(dict)

        def cycled(choices: Sequence[Any], key: str) -> Any:
            places = seen[choices]
            return choices[places.setdefault(key, len(places)) % len(choices)]

        # The receivers that come later are the better ones, and get the solid line.
        dashes = {p["receiver"]: cycled(_DASHES, p["receiver"]) for p in reversed(plain)}
        for point in curves:
            label, key = selection.legend(point, self.names), selection.label(point, others)
            if point["bound"] and plain:
                style = {"color": cycled(_GREYS, key), "linestyle": cycled(_BOUND_DASHES, label)}
            else:
                style = {
                    "color": cycled(COLOURS, key),
                    "marker": cycled(MARKERS, key),
                    "linestyle": dashes[point["receiver"]] if is_crossed else _DASHES[0],
                    "markerfacecolor": "none",
                }
            self.styles[label] = style
        self.used: set[str] = set()

    def take(self, point: pd.Series) -> dict[str, Any]:
        label = self.selection.legend(point, self.names)
        self.used.add(label)
        return self.styles[label]

    def add_legend(self, figure: Figure) -> None:
        """Below the axes, where it hides nothing; the figure grows to make room."""
        if not (labels := [label for label in self.styles if label in self.used]):
            return
        width, height = figure.get_size_inches()
        entry = _HANDLE_INCHES + _LETTER_INCHES * max(map(len, labels))
        rows = math.ceil(len(labels) / max(1, int(width / entry)))
        figure.set_size_inches(max(width, entry), height + rows * _LEGEND_ROW_INCHES)
        handles = [Line2D([], [], **self.styles[label]) for label in labels]
        columns = math.ceil(len(labels) / rows)
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def decades(
    axes: Axes, which: str, values: Any, *, zero: bool = False, top: float = np.inf
) -> None:
    """A logarithmic axis over whole decades. With `zero`, a last step down leads to 0."""
    values = np.asarray(values, float)
    positive = values[values > 0] if (values > 0).any() else np.array([0.5])
    high = min(math.floor(math.log10(positive.max()) + 1), top)
    low = min(math.floor(math.log10(positive.min()) - 0.01), high - 1)
    axis = axes.xaxis if which == "x" else axes.yaxis
    set_scale = axes.set_xscale if which == "x" else axes.set_yscale
    step = math.ceil((high - low) / 8)
    ticks = [10.0**power for power in range(int(high), int(low) - 1, -step)]
    if zero and (values == 0).any():
        set_scale("symlog", linthresh=10.0**low, linscale=0.5)
        limits, ticks = (-0.3 * 10.0**low, 10.0**high), [*ticks, 0]
    else:
        set_scale("log")
        limits = (10.0**low, 10.0**high)
    minor = [m * tick for tick in ticks[1:] for m in range(2, 10) if tick and step == 1]
    axis.set_ticks(ticks, [_power_of_ten(tick) for tick in ticks])
    axis.set_minor_locator(ticker.FixedLocator(minor if len(ticks) <= 6 else []))
    axis.set_minor_formatter(ticker.NullFormatter())
    getattr(axes, f"set_{which}lim")(limits)


def _power_of_ten(value: float) -> str:
    if value in (0, 1):
        return f"{value:g}"
    return "10" + str(round(math.log10(value))).translate(_SUPERSCRIPTS)
