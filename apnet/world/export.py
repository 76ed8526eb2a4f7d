"""A world's signals as the arrays of a capture file."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.world.capture.contents import run_lengths
from apnet.world.signals import Signals, World

_NUMBERS_IN_BATCH = 1 << 20


def capture_arrays(world: World) -> dict[str, NDArray[Any]]:
    """Every frame, in the user's units. A capture has one constellation for all, so any power
    that differs between users or drops is folded into the channels and their priors.

    >>> from apnet.settings.model import ModelSettings
    >>> from apnet.world.opening import open_world
    >>> capture_arrays(open_world(ModelSettings(frames=3)))["y_data"].shape  # (F, L, M, T)
    (3, 16, 2, 10)
    """
    lengths = world.drop_lengths
    total, drop = int(lengths.sum()), np.arange(world.drops).repeat(lengths)
    number = np.arange(total) - (lengths.cumsum() - lengths)[drop]
    slots = world.pilots + world.symbols + world.users * world.antennas
    step = 1 + _NUMBERS_IN_BATCH // (world.aps * world.antennas * slots)
    prior = "covariance" if world.correlated else "gain"
    arrays: dict[str, NDArray[Any]] = {}
    for start in range(0, total, step):
        rows = np.arange(start, min(start + step, total))
        signals = world.scatter(Frames(drop[rows], number[rows]), range(world.aps))()
        for name, values in _by_frame(world, signals, prior).items():
            if name not in arrays:
                arrays[name] = np.empty((total, *values.shape[1:]), values.dtype)
            arrays[name][rows] = values
    if not np.array_equal(run_lengths([arrays[prior]]), lengths):
        arrays["drop_index"] = drop  # Users who stay put, or priors that differ within a drop
    if world.period:
        arrays["wrap_around_m"] = np.array(world.period)
    for name in arrays.keys() & {"pilots", "gain", "covariance"}:
        if (arrays[name] == arrays[name][0]).all():
            arrays[name] = arrays[name][0].copy()
    return arrays | {
        "constellation": world.amplitude * world.constellation.points,
        "noise_power": np.array(world.noise_power),
        "ap_positions": world.ap_positions.copy(),
    }


def _by_frame(world: World, signals: Signals, prior: str) -> dict[str, NDArray[Any]]:
    sigma = math.sqrt(world.noise_power)
    unit, seen = sigma / world.amplitude, signals.observations
    arrays = {
        "y_pilot": sigma * signals.y_pilot.swapaxes(0, 1),
        "y_data": sigma * signals.y_data.swapaxes(0, 1),
        "pilots": world.amplitude * seen[0].pilots,
        prior: unit**2 * np.stack([getattr(one, prior) for one in seen.values()], axis=1),
    }
    if signals.h is not None:
        arrays["channel"] = unit * signals.h.swapaxes(0, 1)
    if signals.symbols is not None:
        arrays["symbols"] = world.amplitude * world.constellation.points[signals.symbols]
    return arrays
