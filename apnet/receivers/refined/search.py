"""The search for likelier symbols, as one AP takes part in it.

Every branch depends only on exact totals of the frame itself, and every step keeps its place in
the schedule even if no frame needs it. So a frame meets the same rounds in any batch, and the
parts of a broken network stay in step although their totals differ.
"""

from dataclasses import replace

import numpy as np

from apnet.core.arrays import Bools, Floats, Ints
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.layout import RealLanes, VectorLanes
from apnet.plugins.requests import Estimate
from apnet.receivers.refined.likelihood import fit
from apnet.receivers.refined.restarts import ITERATIONS, run_wave
from apnet.receivers.refined.sums import Sums, skip_sums, sum_frames

# By how many standard deviations the misfit, and its unevenness, may exceed their means.
_MISFIT_DEVIATIONS, _UNEVEN_DEVIATIONS = 4, 2
# A frame is overloaded if its beliefs expect so many wrong symbols a slot, and their product with
# the share by which the misfit exceeds its limit is so large.
_OVERLOAD_ERRORS, _OVERLOAD_PRODUCT = 0.25, 0.125


class Search:
    """The best answer so far in each frame. All but `channel` is the same at every AP."""

    def __init__(self, observation: Observation, belief: RealLanes) -> None:
        frames, users = observation.gain.shape
        self.observation, self.pairs = observation, co_pilot_pairs(observation)
        self.samples = observation.y_pilot[0].size + observation.y_data[0].size
        self.belief = layout.unpack(belief, frames)
        self.channel = np.zeros((frames, users, observation.y_data.shape[1]), complex)
        self.aps = 1.0  # those that this one can reach
        self.misfit, self.log_misfit = np.zeros((2, frames))  # each summed over them
        self.pair, self.gain = np.zeros((frames, 2), np.int64), np.zeros(frames)  # the best swap

    @property
    def limit(self) -> float:
        """The largest misfit that noise explains."""
        return _gamma_bound(self.aps * self.samples, _MISFIT_DEVIATIONS)

    @property
    def fits(self) -> Bools:
        """The frames whose symbols explain the samples."""
        return self.misfit < self.limit

    def assess(self, chosen: Bools) -> Sums[None]:
        """Fit the channels to the beliefs, and learn the network's misfit and best swap."""
        if not chosen.any():
            return (yield from skip_sums(1, len(chosen)))
        pairs = self.pairs[chosen]
        own = fit(_of_frames(self.observation, chosen), layout.pack(self.belief[chosen]), pairs)
        log_misfit = np.log(np.maximum(own.misfit / self.samples, 1e-30))
        terms = np.column_stack([np.ones(len(pairs)), own.misfit, log_misfit, own.gains])
        total = yield from sum_frames(terms, chosen)
        self.aps, self.misfit[chosen], self.log_misfit[chosen] = total[0, 0], *total[:, 1:3].T
        possible = (pairs[..., 0] < pairs[..., 1]) & np.isfinite(total[:, 3:])
        gains = np.where(possible, total[:, 3:], -np.inf)
        best = np.arange(len(pairs)), gains.argmax(1)
        self.pair[chosen], self.gain[chosen] = pairs[best], gains[best]
        self.channel[chosen] = own.channel

    def restart(self, wave: range, damping: float) -> Sums[None]:
        """Run `ep` anew where that may help, and take the best result if it fits."""
        chosen = ~self.fits
        chosen[chosen] = ~(self._overloaded(chosen) | self._evenly_noisy(chosen))
        if not chosen.any():
            return (yield from skip_sums(ITERATIONS + 2, len(chosen)))
        frames = np.flatnonzero(chosen)
        copies = _of_frames(self.observation, frames.repeat(len(wave)))
        beliefs = yield from run_wave(copies, chosen, wave, damping)
        misfit = yield from sum_frames(fit(copies, beliefs).misfit.reshape(len(frames), -1), chosen)
        passed = misfit < self.limit
        best = np.where(passed, misfit, np.inf).argmin(1) + len(wave) * np.arange(len(frames))
        cured = chosen.copy()
        cured[frames] = passed.any(1)
        self.belief[cured] = layout.unpack(beliefs, misfit.size)[best[passed.any(1)]]
        yield from self.assess(cured)

    def swap(self) -> Sums[None]:
        """Make each frame's best swap of two users' symbols, if that raises the likelihood."""
        chosen = self.fits & (self.gain > 0)
        self.belief[chosen] = self._swapped(chosen)
        yield from self.assess(chosen)

    def hedge(self, window: float) -> None:
        """Where a swap is nearly a tie, average the two fits by their posterior probabilities."""
        tied = self.fits & (abs(self.gain) < window)
        if tied.any():
            other = fit(_of_frames(self.observation, tied), layout.pack(self._swapped(tied)))
            odds_against = np.exp(-self.gain[tied, None, None])
            self.channel[tied] += (other.channel - self.channel[tied]) / (1 + odds_against)

    def estimate(self, ep_channel: VectorLanes) -> Estimate:
        """The result. Frames that do not fit keep `ep`'s channel, which suffers far less."""
        channel = layout.unpack(ep_channel, len(self.channel))
        channel = np.where(self.fits[:, None, None], self.channel, channel)
        return Estimate(layout.pack(channel, ep_channel.dtype), layout.pack(self.belief))

    def _overloaded(self, frames: Bools) -> Bools:
        """Where the beliefs are both uncertain and far off. Restarts cure only confident errors."""
        ratios = self.belief[frames]
        top = ratios.max(-1, initial=0)
        wrong = 1 - 1 / (np.exp(-top) + np.exp(ratios - top[..., None]).sum(-1))
        errors, excess = wrong.mean(2).sum(1), self.misfit[frames] / self.limit - 1
        return np.asarray((errors > _OVERLOAD_ERRORS) & (errors * excess > _OVERLOAD_PRODUCT))

    def _evenly_noisy(self, frames: Bools) -> Bools:
        """Where all APs misfit alike, which points to understated noise and not to wrong symbols.

        If it is noise, the log-ratio of the misfits' two means below is Gamma((L - 1) / 2).
        """
        mean = self.misfit[frames] / (self.aps * self.samples)
        unevenness = self.samples * (self.aps * np.log(mean) - self.log_misfit[frames])
        bound = _gamma_bound((self.aps - 1) / 2, _UNEVEN_DEVIATIONS)
        return np.asarray((unevenness < bound) & (self.aps > 1))

    def _swapped(self, chosen: Bools) -> Floats:
        belief, pair = self.belief[chosen], self.pair[chosen]
        frame = np.arange(len(pair))[:, None]
        belief[frame, pair] = belief[frame, pair[:, ::-1]]
        return belief


def co_pilot_pairs(observation: Observation) -> Ints:
    """(F, pairs, 2): the users j < k that share a pilot, and then (0, 0) as filling.

    A message's size must not depend on other frames, so there is room for twice the pairs that
    random pilots give on average. Any beyond that are left out.
    """
    index = observation.pilot_index
    frames, users = index.shape
    ordered = users * (users - 1)
    room = max(1, ordered // max(2, len(observation.sequences)))
    frame, j, k = np.nonzero(np.triu(index[:, :, None] == index[:, None], 1))
    place = np.arange(len(frame)) - np.searchsorted(frame, frame)
    pairs, fits = np.zeros((frames, room, 2), np.int64), place < room
    pairs[frame[fits], place[fits]] = np.column_stack([j, k])[fits]
    return pairs


def _gamma_bound(shape: float, deviations: float) -> float:
    return float(shape + deviations * shape**0.5)


def _of_frames(observation: Observation, frames: Bools | Ints) -> Observation:
    names = "y_pilot", "y_data", "pilot_index", "gain", "correlation"
    arrays = {name: getattr(observation, name) for name in names}
    return replace(observation, **{n: a[frames] for n, a in arrays.items() if a is not None})
