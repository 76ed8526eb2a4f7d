"""Whether a capture's arrays are in the same units, judged by the powers in its first frames."""

import numpy as np

from apnet.core.arrays import Complexes, Floats
from apnet.errors import InputError
from apnet.world.levels import ENOUGH, PRIOR_MARGIN_DB, mismatch
from apnet.world.signals import Stack

_PILOT_MARGIN_DB = 6  # Pilots and data share their channels, so fading cancels between them.


def check_units(sample: Stack, path: str) -> None:
    def compare(name: str, power: Floats, expected: Floats, margin_db: float, basis: str) -> None:
        if gap := mismatch(power, expected, margin_db):
            raise InputError(
                f"{path}: {name} is {gap} than expected from {basis}. Give all arrays in the same "
                "linear units, with pilots and constellation as they were sent."
            )

    _, frames, _, slots = sample.y_data.shape
    gain = np.broadcast_to(sample.gain, (frames, *sample.gain.shape[1:]))
    total, data = gain.sum(axis=2), _power(sample.y_data)
    compare("y_data", data, 1 + total, PRIOR_MARGIN_DB, "the prior, constellation and noise_power")
    if sample.channels is not None:
        compare("channel", _power(sample.channels), gain.mean(axis=2), PRIOR_MARGIN_DB, "the prior")
    if frames * slots >= 2 * ENOUGH and data.size >= 4 * ENOUGH:
        sent = (abs(sample.sequences) ** 2).mean(axis=1)[sample.pilot_index]
        expected = data * (1 + (gain * sent[:, None]).sum(axis=2)) / (1 + total)
        basis = "y_data, pilots and constellation"
        compare("y_pilot", _power(sample.y_pilot), expected, _PILOT_MARGIN_DB, basis)


def _power(values: Complexes) -> Floats:
    """(F, L), from (L, F, M, ·)."""
    return np.asarray((abs(values) ** 2).mean(axis=(2, 3)).T)
