"""Remake the tables and figures of docs/measurements.md. Tables are printed."""

import argparse
from pathlib import Path

import backhaul
import intervals
import receivers
import resources
import wire
from experiment import Experiment

import apnet

EXPERIMENTS = {
    "receivers": receivers.curves,
    "paper": receivers.paper_figure,
    "as-printed": receivers.as_printed,
    "long-frames": receivers.long_frames,
    "refined": receivers.refined_against_ep,
    "backhaul": backhaul.against_raw,
    "sizes": backhaul.sizes,
    "compact": backhaul.compact,
    "default-rule": backhaul.default_rule,
    "rules": backhaul.rules,
    "faults": backhaul.faults,
    "clusters": backhaul.clusters,
    "wire": wire.count,
    "coverage": intervals.coverage,
    "codec-speed": resources.codec_speed,
    "scale": resources.scale,
    "memory": resources.memory,
}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"


def main() -> None:
    listed = (f"  {name:14}{run.__doc__.splitlines()[0]}" for name, run in EXPERIMENTS.items())
    parser = argparse.ArgumentParser(
        prog="python scripts/figures",
        description=__doc__,
        epilog="\n".join(["names:", *listed]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="+", choices=EXPERIMENTS, metavar="NAME")
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder for figures")
    parser.add_argument("--share", type=float, default=1, help="of the work, for a quick look")
    options = parser.parse_args()
    if not 0 < options.share <= 1:
        parser.error("--share must be above 0, and at most 1")

    for name in options.names:
        experiment = Experiment(options.share)
        try:
            table = EXPERIMENTS[name](experiment)
        except apnet.InputError as error:
            parser.error(str(error))
        print(name, table.to_string(float_format=number), "", sep="\n", flush=True)
        if experiment.figure.axes:
            options.out.mkdir(parents=True, exist_ok=True)
            experiment.figure.savefig(file := options.out / f"{name}.png")
            print(f"Wrote {file}")


if __name__ == "__main__":
    main()
