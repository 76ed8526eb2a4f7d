"""Fusion rules, codecs and links: what they cost, and what they lose.

`loss_db` is by how much `nmse_frame_db` exceeds that of central fusion on the same frames.
"""

from typing import Any

import pandas as pd
from experiment import Experiment, Settings

SEEDS = [0, 1, 2]
COMPACT = {"fusion": "routed", "codec": "compact"}
QAM = {"modulation": "16qam", "power_dbm": 24}
LONG = {"antennas": 1, "pilots": 8, "symbols": 100, "drops": 48}
CLOSE_DB = 0.3


def compare(experiment: Experiment, variants: dict[str, Settings], **common: Any) -> pd.DataFrame:
    """A row for each variant, and one for central fusion: means over the seeds, and the worst."""
    variants = {"central": {"fusion": "central"}} | variants
    common = {"drops": 400, "seed": SEEDS} | common
    runs = {name: experiment.simulate(**common | own) for name, own in variants.items()}
    central, rows = runs["central"], {}
    for name, run in runs.items():
        loss = run.nmse_frame_db - central.nmse_frame_db
        rows[name] = {
            "bits": run.bits_per_frame.mean(),
            "loss_db": loss.mean(),
            "worst_loss_db": loss.max(),
            "ser": run.ser.mean(),
            "ser_ratio": run.ser.mean() / central.ser.mean(),
            "messages": run.messages_per_frame.mean(),
            "rounds": run.rounds_per_frame.mean(),
            "time_us": run.decode_time_us.mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def raw(*widths: int) -> dict[str, Settings]:
    return {f"raw, {bits} bits": {"fusion": "raw", "bits": bits} for bits in widths}


def against_raw(experiment: Experiment) -> pd.DataFrame:
    """Fusion rules and codecs against sending the samples."""
    variants = {
        "flood, as printed": {"fusion": "flood"},
        "consensus": {},
        "natural, 16 bits": {"codec": "natural", "bits": 16},
        "categorical, 2 bits": {"bits": 2},
        "tolerance 0.3": {"tolerance": 0.3},
        "hard": {"codec": "hard"},
        "routed, compact": COMPACT,
    }
    tables = {
        dbm: compare(experiment, variants | raw(4, 5, 6, 8, 10), power_dbm=dbm) for dbm in (14, 34)
    }
    figure = experiment.figure
    figure.set_size_inches(10, 4)
    for axes, (dbm, table) in zip(figure.subplots(1, 2, sharey=True), tables.items(), strict=True):
        samples = table.filter(like="raw", axis=0)
        axes.plot(samples.bits, samples.loss_db, "k.-", label="raw: 4, 5, 6, 8 and 10 bits")
        for marker, name in zip("Xos^vD*", variants, strict=True):
            axes.plot(table.bits[name], table.loss_db[name], marker, label=name, markersize=8)
        axes.set(xscale="log", xlabel="Bits a frame", title=f"{dbm} dBm", ylim=(-0.3, 4))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("NMSE above central fusion (dB)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return pd.concat(tables)


def sizes(experiment: Experiment) -> pd.DataFrame:
    """The bits of compact and raw as antennas, users and data slots grow."""
    sweeps = {
        "Antennas, M": {m: {"antennas": m, "drops": 400 // max(m, 2)} for m in (1, 2, 4, 8)},
        "Users, K": {
            k: {"users": k, "pilots": 3 * k // 4, "drops": 1600 // k} for k in (4, 8, 16, 24)
        },
        "Data slots, T": {t: {"symbols": t, "drops": 2000 // t} for t in (5, 10, 30, 100)},
    }
    figure = experiment.figure
    figure.set_size_inches(11, 3.8)
    tables = {}
    for axes, (label, sweep) in zip(figure.subplots(1, 3), sweeps.items(), strict=True):
        rows = {}
        for size, settings in sweep.items():
            table = compare(
                experiment, {"compact": COMPACT} | raw(4, 5, 6, 7, 8), seed=[0, 1], **settings
            )
            samples = table.filter(like="raw", axis=0)
            close = samples[samples.loss_db <= CLOSE_DB]
            rows[size] = {
                "routed, compact": table.bits["compact"],
                "raw, 8 bits": table.bits["raw, 8 bits"],
                f"cheapest raw within {CLOSE_DB} dB": close.bits.min(),
                "which": close.index[0] if len(close) else None,
                "compact_loss_db": table.loss_db["compact"],
            }
        tables[label] = pd.DataFrame.from_dict(rows, orient="index")
        curves = tables[label].iloc[:, :3]
        curves.plot(ax=axes, style=["o-", "k.-", "kx--"], loglog=True, legend=False, xlabel=label)
        axes.set_xticks(curves.index, map(str, curves.index))
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3, which="both")
    figure.axes[0].set_ylabel("Bits a frame")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return pd.concat(tables)


def compact(experiment: Experiment) -> pd.DataFrame:
    """Where compact loses, beside raw samples at 8 bits."""
    cases: dict[str, Settings] = {
        "16-QAM": QAM,
        "4 dBm": {"power_dbm": 4},
        "T = 100": LONG,
        "10% lost": {"loss": 0.1},
    }
    variants = {"compact": COMPACT, "slack 0.5": COMPACT | {"slack": 0.5}} | raw(8)
    return pd.concat({name: compare(experiment, variants, **own) for name, own in cases.items()})


def default_rule(experiment: Experiment) -> pd.DataFrame:
    """The default rule against the exact sum, on each topology."""
    shapes = {shape: {"topology": shape} for shape in ("grid", "tree", "ring")}
    cases: dict[str, Settings] = {
        "default": {},
        "34 dBm": {"power_dbm": 34},
        "16-QAM": QAM | {"codec": "natural"},
        "2 pilots": {"pilots": 2, "power_dbm": 24},
        "64 APs": {"aps": 64, "users": 32, "pilots": 16, "symbols": 20, "drops": 8},
    }
    return pd.concat({name: compare(experiment, shapes, **own) for name, own in cases.items()})


def rules(experiment: Experiment) -> pd.DataFrame:
    """Symbol error rates of the rules that go hop by hop, on each topology."""
    shapes = ["tree", "ring", "grid", "complete"]
    variants = {rule: {"fusion": rule} for rule in ("flood", "alpha", "consensus")}
    variants["alpha 0.5"] = {"fusion": "alpha", "alpha": 0.5}
    runs = {
        name: experiment.simulate(topology=shapes, drops=400, seed=SEEDS, **own)
        for name, own in variants.items()
    }
    return pd.DataFrame({name: run.groupby("topology").ser.mean() for name, run in runs.items()}).T


def faults(experiment: Experiment) -> pd.DataFrame:
    """Loss, delay and failures under the default rule. The NMSE is over the live APs."""
    links = {f"{loss:.0%} lost": {"loss": loss} for loss in (0.1, 0.3)}
    links |= {f"delay {delay}": {"delay": delay} for delay in (1, 3)}
    tables = {"all alive": compare(experiment, links)}
    for at in (1, 5):
        tables[f"AP 5 dead from {at}"] = compare(
            experiment, {"default": {}}, fail_aps="5", fail_at=at
        )
    return pd.concat(tables)


def clusters(experiment: Experiment) -> pd.DataFrame:
    """What clusters save and lose on 64 APs."""
    network = {"aps": 64, "users": 32, "pilots": 16, "symbols": 20, "pilot_assignment": "greedy"}
    runs = experiment.simulate(drops=128, clusters=[False, True], max_hops=6, **network)
    return runs.set_axis(["all users", "clusters"])[["nmse_frame_db", "ser", "bits_per_frame"]]
