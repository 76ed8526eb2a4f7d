"""The receivers against each other, and against published results."""

from pathlib import Path

import pandas as pd
from experiment import ROOT, Experiment, Settings

STYLES: dict[str, Settings] = {
    "pilot": {"color": "0.6", "marker": "."},
    "mmse": {"color": "C5", "linestyle": "--", "marker": "x"},
    "icd": {"color": "C4", "marker": "v"},
    "gaussian": {"color": "C2", "marker": "d"},
    "vbep": {"color": "C1", "marker": "^"},
    "ep": {"color": "C0", "marker": "s"},
    "refined": {"color": "C3", "marker": "o", "linewidth": 2.2},
    "known-channel": {"color": "k", "linestyle": ":"},
    "genie": {"color": "k", "linestyle": "--"},
}
ERRORS = {
    "nmse_db": "NMSE (dB)",
    "nmse_frame_db": "NMSE, mean of each frame's dB",
    "ser": "Symbol error rate",
}
HELD_OUT_SEED = 300  # The constants of `refined` were chosen on other seeds.


def curves(experiment: Experiment) -> pd.DataFrame:
    """Every receiver against the SNR and the number of pilots."""
    common = {"receiver": list(STYLES), "drops": 1500, "seed": HELD_OUT_SEED}
    by_snr = experiment.simulate(power_dbm=[-6, 4, 14, 24, 34, 44], **common)
    by_pilots = experiment.simulate(power_dbm=24, pilots=[1, 2, 3, 4, 6, 8], **common)
    sweeps = [
        (by_snr, "realised_snr_db", "SNR at the strongest AP (dB); 6 pilots"),
        (by_pilots, "pilots", "Pilots for 8 users; 24 dBm"),
    ]
    figure = experiment.figure
    figure.set_size_inches(12, 7.6)
    for row, (table, x, x_label) in zip(figure.subplots(2, 3), sweeps, strict=True):
        for axes, (y, y_label) in zip(row, ERRORS.items(), strict=True):
            for name, style in STYLES.items():
                points = table[table.receiver == name]
                values = points[y].mask(points[y] == 0)
                axes.plot(points[x], values, label=name, markersize=4.5, **style)
            axes.set(xlabel=x_label, ylabel=y_label, yscale="log" if y == "ser" else "linear")
            axes.grid(alpha=0.4)
    legend = figure.axes[-1].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=len(STYLES), frameon=False)
    labels = ["power_dbm", "pilots", "receiver"]
    return pd.concat([by_snr, by_pilots]).set_index(labels)[list(ERRORS)]


def paper_figure(experiment: Experiment) -> pd.DataFrame:
    """The paper's Figure 1, on its one drop of 50 frames and on many drops."""
    receivers = ["pilot", "gaussian", "ep", "vbep", "genie"]
    common = {"receiver": receivers, "snr_db": range(0, 41, 5)}
    one = experiment.simulate(drops=1, frames=50, **common)
    many = experiment.simulate(drops=1000, **common)
    drops = f"{many.drops.iloc[0]:,} drops"
    panels = {
        "One drop of 50 frames, as in the paper": (one, "nmse_db"),
        drops: (many, "nmse_db"),
        f"{drops}: mean of each frame's dB": (many, "nmse_frame_db"),
    }
    experiment.figure.set_size_inches(12, 4.4)
    row, tables = experiment.figure.subplots(1, len(panels), sharey=True), {}
    for axes, (title, (table, column)) in zip(row, panels.items(), strict=True):
        tables[title] = table.pivot(index="receiver", columns="snr_db", values=column)
        for name in receivers:
            curve = table[table.receiver == name]
            axes.plot(curve.snr_db, curve[column], label=name, markersize=4.5, **STYLES[name])
        axes.set(title=title, xlabel="SNR (dB)")
        axes.grid(alpha=0.3)
    row[0].set_ylabel("Channel NMSE (dB)")
    row[0].legend()
    return pd.concat(tables)


def as_printed(experiment: Experiment) -> pd.DataFrame:
    """Algorithm 1 as printed, and vbep with each departure from it undone."""
    printed = {"receiver": f"{Path(__file__).with_name('algorithm_as_printed.py')}:AsPrinted"}
    variants = {
        "as printed": printed,
        "unit start": printed | {"damping": 0.5, "improper": "keep"},
        "eigenvalue reset": printed | {"start": "pilots", "damping": 0.5},
        "vbep": {},
        # Without damping only a rare frame diverges, so it takes many to see one.
        "vbep, many drops": {"drops": 2000},
        "no damping, many drops": {"drops": 2000, "damping": 1.0},
    }
    common = {"drops": 160, "fusion": "central"}
    runs = {name: experiment.simulate(**common | own) for name, own in variants.items()}
    return pd.concat(runs).droplevel(1)[["drops", "nmse_db", "ser"]]


def long_frames(experiment: Experiment) -> pd.DataFrame:
    """Symbol error rates on long frames, beside published ones."""
    # From the README of amichon2/Cell_Free-semiblind-receivers (commit fdaf4fe), with its
    # settings. Its bilinear EP has another schedule than `ep`, which therefore keeps its defaults.
    published = {
        "ep": (1.2e-3, {}),
        "icd": (1.6e-3, {"iterations": 20, "damping": 0.7}),
        "known-channel": (1.2e-3, {"iterations": 5, "damping": 0.7}),
    }
    scenario, common = ROOT / "scenarios" / "long.toml", {"drops": 4000, "fusion": "central"}
    table = pd.concat(
        experiment.simulate(scenario, receiver=name, **own, **common).assign(published=rate)
        for name, (rate, own) in published.items()
    )
    return table.set_index("receiver")[["published", "ser", "ser_low", "ser_high"]]


def refined_against_ep(experiment: Experiment) -> pd.DataFrame:
    """The errors and costs of refined over those of ep, as the load grows."""
    loads = [(8, 2, 24), (16, 4, 24), (24, 6, 20), (40, 10, 20)]
    common = {"receiver": ["ep", "refined"], "seed": HELD_OUT_SEED}
    experiment.simulate(drops=8, **common)  # Loads the kernels.
    ratios = {}
    for users, pilots, dbm in loads:
        runs = experiment.simulate(users=users, pilots=pilots, power_dbm=dbm, drops=600, **common)
        costs = runs.set_index("receiver")[["ser", "bits_per_frame", "rounds_per_frame", "seconds"]]
        ratios[users, pilots, dbm] = costs.loc["refined"] / costs.loc["ep"]
    return pd.DataFrame(ratios).T.rename_axis(["users", "pilots", "power_dbm"])
