"""What `--save-estimates` keeps of a batch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.engine.emulation import Report
from apnet.world.signals import World


def kept_arrays(world: World, frames: Frames, reports: Sequence[Report]) -> dict[str, NDArray[Any]]:
    """Arrays with a row for each frame, on the scale of an exported capture.

    What the receiver does not estimate, or the world does not know, is left out.
    """
    aps, unit = range(world.aps), math.sqrt(world.noise_power) / world.amplitude
    points = world.amplitude * world.constellation.points
    scores = {ap: score for report in reports for ap, score in report.scores.items()}
    truths = [report.truth for report in reports if report.truth]
    kept: dict[str, NDArray[Any]] = {"drop": frames.drop, "frame": frames.number}
    kept["channel"] = unit * np.array([scores[ap].channel_estimate for ap in aps]).swapaxes(0, 1)
    if scores[0].decisions is not None:
        decisions = np.array([scores[ap].decisions for ap in aps])
        served = np.take_along_axis(decisions, reports[0].servers[None, ..., None], 0)[0]
        kept["symbols"] = points[served]
    if channels := {ap: h for truth in truths for ap, h in (truth.channels or {}).items()}:
        kept["true_channel"] = unit * np.stack([channels[ap] for ap in aps], 1)
    if truths[0].symbols is not None:
        kept["true_symbols"] = points[truths[0].symbols]
    return kept | {"power": (unit * truths[0].scale) ** 2}
