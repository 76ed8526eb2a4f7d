"""How often α-BP's decisions agree with the MAP assignment, on random binary fields.

p(x) ∝ exp(-xᵀJx - bᵀx) on 9 variables of ±1. Each pair is linked with the edge probability, by
a symmetric J ~ N(0, 1); b ~ N(0, 1/16).
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from apnet.graphical import PairwiseMRF, alpha_bp, exact_map, exact_marginals

VARIABLES = 9
SPINS = np.array([-1.0, 1.0])
ALPHAS = {f"α = {alpha}": alpha for alpha in (0.2, 0.4, 0.6, 0.8, 1.2)} | {"BP": 1.0}


def draw_fields(rng: np.random.Generator, graphs: int, edge_probability: float) -> PairwiseMRF:
    """A missing edge is a coupling of zero, so all graphs fit one batch on the complete graph."""
    pairs = list(combinations(range(VARIABLES), 2))
    shape = (len(pairs), graphs)
    couplings = rng.normal(size=shape) * (rng.random(shape) < edge_probability)
    bias = rng.normal(scale=1 / 4, size=(graphs, VARIABLES))
    # xᵀJx counts each pair twice.
    tables = -2 * couplings[..., None, None] * np.outer(SPINS, SPINS)
    return PairwiseMRF(-bias[..., None] * SPINS, dict(zip(pairs, tables, strict=True)))


def agreement(fields: PairwiseMRF, sweeps: int) -> dict[str, float]:
    decisions = {name: alpha_bp(fields, alpha, sweeps).decisions for name, alpha in ALPHAS.items()}
    decisions["exact marginals"] = exact_marginals(fields).argmax(-1)
    best = exact_map(fields)
    return {name: float(np.mean(decided == best)) for name, decided in decisions.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=5000, help="for each point")
    parser.add_argument("--sweeps", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("results/alpha-bp-fields.png"))
    options = parser.parse_args()
    if min(options.graphs, options.sweeps) < 1 or options.seed < 0:
        parser.error("--graphs and --sweeps must be at least 1, and --seed at least 0")

    rng = np.random.default_rng(options.seed)
    rows = {
        probability: agreement(draw_fields(rng, options.graphs, probability), options.sweeps)
        for probability in np.arange(10) / 10
    }
    table = pd.DataFrame(rows).T.rename_axis("Edge probability")
    print(table.to_string(float_format="{:.3f}".format))

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    styles = ["o-", "s-", "^-", "v-", "d-", "kx-", "k:"]
    table.plot(
        ax=figure.subplots(), style=styles, grid=True, ylabel="Variables that agree with MAP"
    )
    options.out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.out)
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
