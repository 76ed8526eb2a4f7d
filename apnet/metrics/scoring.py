"""One AP's estimates against the truth. This happens outside the node."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.categorical import decide, likeliest
from apnet.core.arrays import Bools, Complexes, Floats, Ints
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import anywhere, load, power, where
from apnet.lanes.layout import RealLanes, VectorLanes
from apnet.plugins.requests import Estimate


class ChannelScore(NamedTuple):
    """An AP's channel errors, in the observations' units, which include each user's power."""

    error: Floats  # (F, K), squared
    power: Floats  # (F, K), of the true channel
    error_by_iteration: Floats  # (I, F)
    expected_power: Floats  # (F,), of all its channels under the prior


class SymbolScore(NamedTuple):
    decided: Ints  # (F, K): symbols that this AP decided
    wrong: Ints  # (F, K): how many of them wrongly
    wrong_bits: Ints  # (F, K)
    wrong_by_iteration: Ints  # (I, F), of the users that it serves


class Score(NamedTuple):
    """Parts are None where there is no truth, no such estimate, or no wish to keep it."""

    iterations: int
    channel: ChannelScore | None
    symbols: SymbolScore | None
    channel_estimate: Complexes | None  # (F, M, K)
    decisions: Ints | None  # (F, K, T)


class Scorer:
    def __init__(
        self,
        ap: int,
        observation: Observation,
        users: Ints | None,
        channel: Complexes | None,
        symbols: Ints | None,
        sent: RealLanes | None,
    ) -> None:
        """`users` (F, n) are those that the AP tracks, if not all. The truth is `channel`
        (F, M, K) and `symbols` (F, K, T); `sent` is the latter in lanes, which all APs share.
        """
        self.ap, self.observation, self.users = ap, observation, users
        self.channel, self.symbols, self.sent = channel, symbols, sent
        self.frames, self.user_count = observation.gain.shape
        self.errors: list[RealLanes] = []
        self.wrong: list[RealLanes] = []
        self.servers: Ints | None = None
        self.iterations = 0
        if channel is not None:
            self.truth = layout.pack(self._tracked(channel.mT), layout.vector(channel.shape[1]))
            self.error = layout.empty(self.truth.shape)
        if symbols is not None and users is not None:
            self.sent = layout.pack(self._tracked(symbols))

    def record(self, estimate: Estimate, servers: Ints) -> None:
        """Score an iteration. `servers` (F, K) are the APs whose decisions count."""
        channel, belief = self.estimate = estimate
        if servers is not self.servers:
            self.servers, self.serves = servers, layout.pack(self._tracked(servers == self.ap))
        self.iterations += 1
        if self.channel is not None:
            self.errors.append(np.empty(len(channel), layout.REAL))
            _channel_errors(channel, self.truth, self.error, self.errors[-1])
        if belief is not None and self.sent is not None:
            self.wrong.append(np.empty(len(channel), layout.REAL))
            _count_wrong(belief, self.sent, self.serves, self.wrong[-1])

    def finish(self, keep_estimates: bool) -> Score:
        channel, belief = self.estimate
        channel_score = symbol_score = estimate = decisions = None
        if self.channel is not None:
            channel_score = self._score_channel(self.channel)
        if keep_estimates:
            estimate = self._for_all(layout.unpack(channel, self.frames)).mT
        if belief is not None:
            decided = layout.unpack(decide(belief), self.frames).astype(np.int64)
            decisions = self._for_all(decided) if keep_estimates else None
            if self.symbols is not None:
                symbol_score = self._score_symbols(decided, self._tracked(self.symbols))
        return Score(self.iterations, channel_score, symbol_score, estimate, decisions)

    def _score_channel(self, truth: Complexes) -> ChannelScore:
        strength = (truth.real**2 + truth.imag**2).cumsum(1)[:, -1]
        missed = np.where(self._is_tracked(), 0, strength)  # Their estimate is zero.
        error = self._for_all(layout.unpack(self.error, self.frames)) + missed
        expected = truth.shape[1] * self.observation.gain.sum(1)
        by_iteration = self._by_iteration(self.errors) + missed.sum(1)
        return ChannelScore(error, strength, by_iteration, expected)

    def _score_symbols(self, decisions: Ints, sent: Ints) -> SymbolScore:
        labels, slots = self.observation.constellation.labels, decisions.shape[2]
        places = np.flatnonzero(decisions != sent)
        records = decisions.size // slots

        def by_user(weights: Ints | None) -> Ints:
            counts = np.bincount(places // slots, weights, records).astype(np.int64)
            return self._for_all(counts.reshape(self.frames, -1))

        flips = np.zeros(len(places), np.int64)
        if labels is not None:
            flips += np.bitwise_count(labels[decisions.flat[places]] ^ labels[sent.flat[places]])
        wrong_by_iteration = self._by_iteration(self.wrong).astype(np.int64)
        return SymbolScore(
            self._is_tracked() * slots, by_user(None), by_user(flips), wrong_by_iteration
        )

    def _by_iteration(self, rows: list[RealLanes]) -> Floats:
        return np.array([row.view(float) for row in rows])[:, : self.frames]

    def _is_tracked(self) -> Bools:
        return self._for_all(self._tracked(np.ones((self.frames, self.user_count), bool)))

    def _tracked(self, values: NDArray[Any]) -> NDArray[Any]:
        """From (F, K, ...) to the users that the AP tracks, with zeros in unused places."""
        if self.users is None:
            return values
        chosen = values[np.arange(self.frames)[:, None], self.users]
        chosen[self.users < 0] = 0
        return chosen

    def _for_all(self, values: NDArray[Any]) -> NDArray[Any]:
        """The reverse, with zeros for the users left out."""
        if self.users is None:
            return values
        padded = np.zeros((self.frames, self.user_count + 1, *values.shape[2:]), values.dtype)
        padded[np.arange(self.frames)[:, None], self.users] = values
        return padded[:, :-1]


@kernel
def _channel_errors(
    estimate: VectorLanes, truth: VectorLanes, error: RealLanes, sums: RealLanes
) -> None:
    for b in range(len(truth)):
        total = load(0.0)
        for k in range(truth.shape[1]):
            error[b, k] = power(estimate[b, k] - truth[b, k])
            total += error[b, k]
        sums[b] = total


@kernel
def _count_wrong(belief: RealLanes, sent: RealLanes, serves: RealLanes, counts: RealLanes) -> None:
    for b in range(len(sent)):
        count = load(0.0)
        for k in range(sent.shape[1]):
            if anywhere(serves[b, k] > 0):
                for t in range(sent.shape[2]):
                    count += where(likeliest(belief[b, k, t])[0] == sent[b, k, t], 0, serves[b, k])
        counts[b] = count
