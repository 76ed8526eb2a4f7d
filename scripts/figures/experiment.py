"""What the experiments share. Each is a function from an Experiment to a table."""

from math import ceil
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import apnet

ROOT = Path(__file__).parents[2]

type Settings = dict[str, Any]


class Experiment:
    """Runs a share of the full work, and holds a figure that is saved if anything is drawn."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.figure = Figure(layout="constrained")

    def scaled(self, count: int) -> int:
        return ceil(count * self.share)

    def simulate(self, *scenario: Path, drops: int, **settings: Any) -> pd.DataFrame:
        """The summary. By default a drop has one frame, which pays all of any set-up."""
        settings = {"receiver": "vbep", "frames": 1, "drops": self.scaled(drops)} | settings
        return apnet.simulate(*scenario, quiet=True, **settings).summary
