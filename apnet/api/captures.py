"""`apnet.save_capture`: simulated signals as a capture file."""

import tempfile
from pathlib import Path
from typing import Any

from apnet.api.inputs import Inputs
from apnet.core.host import usable_memory
from apnet.errors import InputError
from apnet.files.access import PathLike
from apnet.files.arrays import check_writable, write_arrays
from apnet.study.plan import plan
from apnet.study.progress import Progress
from apnet.study.sweep import check
from apnet.transport.base import Transport
from apnet.world.export import capture_arrays
from apnet.world.signals import World


def save_capture(path: PathLike, scenario: PathLike | None = None, **settings: Any) -> None:
    """Write the signals that `simulate` would draw, with their truth, to .npz, .mat or .h5.

    >>> import numpy as np
    >>> save_capture("signals.npz", aps=4, frames=3)
    >>> np.load("signals.npz")["y_data"].shape  # (F, L, M, T)
    (3, 4, 2, 10)
    """
    file, notify = Path(path).expanduser(), Progress().notify
    check_writable(file)
    with tempfile.TemporaryDirectory(prefix="apnet-") as scratch:
        sweep, _ = check(Inputs(Path(scratch), notify).settings(scenario, settings))
        world, *others = {point.world for point in plan(sweep, Transport(), notify)}
        if others:
            raise InputError(
                f"These settings make {1 + len(others)} sets of signals, and a capture holds one."
                " Give one value for each setting of the model."
            )
        _check_size(world)
        write_arrays(file, capture_arrays(world))


def _check_size(world: World) -> None:
    priors = world.users * (world.antennas if world.correlated else 1)
    per_antenna = world.pilots + world.symbols + world.users + priors
    size = 16 * world.drops * world.frames * world.aps * world.antennas * per_antenna
    if size > usable_memory() / 2:
        raise InputError(
            f"This capture has about {size / 1e9:,.1f} GB, over half of the memory. Use fewer"
            " frames or drops, and another seed for each file."
        )
