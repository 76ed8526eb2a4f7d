"""Restarts of `ep` from random symbols. Those that run side by side are a *wave*."""

import numpy as np

from apnet.algebra.categorical import ratios_of_table
from apnet.core.arrays import Bools
from apnet.core.observation import Observation
from apnet.lanes.layout import RealLanes
from apnet.plugins.requests import LaneEvidence
from apnet.receivers import ep
from apnet.receivers.common.message_passing import advance, no_belief
from apnet.receivers.refined.sums import Sums, fuse_exactly

ITERATIONS = 16
_GUESS_WEIGHT = 0.8  # the weight of the random symbols in the first belief
_WAVE_BYTES = 2**20  # for one frame at one AP


def waves(observation: Observation, restarts: int) -> list[range]:
    users, (_, antennas, slots) = observation.gain.shape[1], observation.y_data.shape
    size = wave_size(users * slots, antennas, len(observation.constellation))
    return [range(restarts)[first : first + size] for first in range(0, restarts, size)]


def wave_size(symbols: float, antennas: int, points: int) -> int:
    """The restarts that may run side by side: many, if frames are small, and as few as one."""
    symbol_bytes = 16 * antennas * (antennas + 2) + 32 * points
    return max(1, int(_WAVE_BYTES // (symbols * symbol_bytes)))


def run_wave(copies: Observation, chosen: Bools, wave: range, damping: float) -> Sums[RealLanes]:
    """The last beliefs. `copies` holds each chosen frame once for every restart of the wave."""
    constellation, form = copies.constellation, ep.Ep.form_for(copies.constellation)
    state, belief = ep.start(copies, form), _first_beliefs(copies, wave)
    advance(ep.iterate, state, no_belief(constellation, form), damping)
    for _ in range(ITERATIONS):
        evidence = LaneEvidence(advance(ep.iterate, state, belief, damping), form)
        belief = yield from fuse_exactly(evidence, constellation, chosen, len(wave))
    return belief


def _first_beliefs(copies: Observation, wave: range) -> RealLanes:
    """Log-ratios that favour random symbols.

    One table serves all APs and frames, so they agree on it without a message.
    """
    (rows, users), order = copies.gain.shape, len(copies.constellation)
    shape = (wave.stop, users, copies.y_data.shape[2], 1)
    guesses = np.random.default_rng(0).integers(order, size=shape)[wave.start :]
    table = np.log(_GUESS_WEIGHT * (guesses == np.arange(order)) + (1 - _GUESS_WEIGHT) / order)
    return ratios_of_table(np.tile(table, (rows // len(wave), 1, 1, 1)))
