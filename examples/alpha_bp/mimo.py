"""Symbol error rates of α-BP in 4 x 4 MIMO detection, without and with the MMSE prior.

Channel entries are CN(0, 1/4), symbols ±1 ± j, and the noise variance is 1/SNR per real entry.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from apnet.graphical import LinearModel

ANTENNAS = 4
ALPHABET = np.array([-1 - 1j, -1 + 1j, 1 - 1j, 1 + 1j])
ALPHAS = (0.2, 0.4, 0.6, 0.8)


def error_rates(rng: np.random.Generator, trials: int, snr: float, sweeps: int) -> dict[str, float]:
    def gaussian(variance: float, *shape: int) -> np.ndarray:
        return rng.normal(scale=np.sqrt(variance / 2), size=(trials, *shape, 2)) @ [1, 1j]

    channel, sent = (
        gaussian(1 / ANTENNAS, ANTENNAS, ANTENNAS),
        rng.choice(ALPHABET, (trials, ANTENNAS)),
    )
    received = np.einsum("bmn,bn->bm", channel, sent) + gaussian(2 / snr, ANTENNAS)
    model = LinearModel(channel, received, 2 / snr, ALPHABET)
    decided = {
        "BP": model.detect(1, iterations=sweeps).symbols,
        "MMSE": model.detect_mmse(),
        "MAP": model.detect_map(),
    }
    for suffix, prior in (("", False), (" + MMSE", True)):
        for alpha in ALPHAS:
            detection = model.detect(alpha, mmse_prior=prior, iterations=sweeps)
            decided[f"α = {alpha}{suffix}"] = detection.symbols
    return {name: float(np.mean(symbols != sent)) for name, symbols in decided.items()}


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    panels = {"Without a prior": "", "With the MMSE prior": " + MMSE"}
    for axes, (title, suffix) in zip(
        figure.subplots(1, 2, sharey=True), panels.items(), strict=True
    ):
        curves = table[[*(f"α = {alpha}{suffix}" for alpha in ALPHAS), "BP", "MMSE", "MAP"]]
        styles = ["o-", "s-", "^-", "v-", "kx-", "k--", "k:"]
        curves.where(curves > 0).plot(ax=axes, style=styles, logy=True, grid=True, title=title)
        axes.set_ylabel("Symbol error rate")
        axes.legend(loc="lower left", fontsize="small")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10000, help="for each point")
    parser.add_argument("--sweeps", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("results/alpha-bp-mimo.png"))
    options = parser.parse_args()
    if min(options.trials, options.sweeps) < 1 or options.seed < 0:
        parser.error("--trials and --sweeps must be at least 1, and --seed at least 0")

    rng = np.random.default_rng(options.seed)
    rows = {
        round(snr, 2): error_rates(rng, options.trials, snr, options.sweeps)
        for snr in np.linspace(1, 40, 10)
    }
    table = pd.DataFrame(rows).T.rename_axis("SNR (linear)")
    print(table.T.to_string(float_format="{:.4f}".format))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    draw(table).savefig(options.out)
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
