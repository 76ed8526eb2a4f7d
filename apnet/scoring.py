"""One AP's estimates against the truth. This happens outside the node."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apnet.algebra import layout
from apnet.algebra.categorical import decide, likeliest
from apnet.algebra.compiler import kernel
from apnet.algebra.functions import anywhere, load, power, where
from apnet.algebra.layout import Lanes
from apnet.arrays import Bools, Complexes, Floats, Ints
from apnet.node import Result
from apnet.world.signals import Signals


class ChannelScore(NamedTuple):
    """In the observations' units, so a user counts by its power as well as its gain."""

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
    def __init__(self, ap: int, signals: Signals, sent: Lanes | None) -> None:
        """`sent` is the true symbols in lanes, which all APs share."""
        self.ap, self.signals, self.sent = ap, signals, sent
        self.frames, self.users = signals.scale.shape
        self.errors: list[Lanes] = []
        self.wrong: list[Lanes] = []
        self.servers: Ints | None = None
        self.iterations = 0

    def record(self, result: Result, servers: Ints) -> None:
        """Score an iteration. `servers` (F, K) are the APs whose decisions count."""
        self.result, (channel, belief) = result, result.estimate
        if not self.iterations:
            self._lay_out_truth()
        if servers is not self.servers:
            self.servers, self.serves = servers, layout.pack(self._tracked(servers == self.ap))
        self.iterations += 1
        if self.signals.channels is not None:
            self.errors.append(np.empty(len(channel), layout.REAL))
            _channel_errors(channel, self.channel, self.error, self.errors[-1])
        if belief is not None and self.sent is not None:
            self.wrong.append(np.empty(len(channel), layout.REAL))
            _count_wrong(belief, self.sent, self.serves, self.wrong[-1])

    def finish(self, labels: Ints | None, keep_estimates: bool) -> Score:
        channel, belief = self.result.estimate
        decisions = estimate = None
        if belief is not None:
            decisions = layout.unpack(decide(belief), self.frames).astype(np.int64)
        if keep_estimates:
            estimate = self._for_all(layout.unpack(channel, self.frames)).swapaxes(1, 2)
        return Score(
            self.iterations,
            self._score_channel() if self.errors else None,
            self._score_symbols(decisions, labels)
            if self.wrong and decisions is not None
            else None,
            estimate,
            self._for_all(decisions) if keep_estimates and decisions is not None else None,
        )

    def _lay_out_truth(self) -> None:
        signals, estimate = self.signals, self.result.estimate.channel
        if signals.channels is not None:
            truth = signals.channels[self.ap].swapaxes(1, 2)
            self.channel = layout.pack(self._tracked(truth), estimate.dtype)
            self.error = layout.empty(estimate.shape)
        if signals.symbols is not None and self.result.users is not None:
            self.sent = layout.pack(self._tracked(signals.symbols))

    def _score_channel(self) -> ChannelScore:
        assert self.signals.channels is not None
        truth = self.signals.channels[self.ap]
        strength = (truth.real**2 + truth.imag**2).cumsum(1)[:, -1]
        missed = np.where(self._is_tracked(), 0, strength)  # Their estimate is zero.
        error = self._for_all(layout.unpack(self.error, self.frames)) + missed
        expected = truth.shape[1] * self.signals.observations[self.ap].gain.sum(1)
        by_iteration = self._by_iteration(self.errors) + missed.sum(1)
        return ChannelScore(error, strength, by_iteration, expected)

    def _score_symbols(self, decisions: Ints, labels: Ints | None) -> SymbolScore:
        assert self.signals.symbols is not None
        sent, slots = self._tracked(self.signals.symbols), decisions.shape[2]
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

    def _by_iteration(self, rows: list[Lanes]) -> Floats:
        return np.array([row.view(float) for row in rows])[:, : self.frames]

    def _is_tracked(self) -> Bools:
        return self._for_all(self._tracked(np.ones((self.frames, self.users), bool)))

    def _tracked(self, values: NDArray[Any]) -> NDArray[Any]:
        """From (F, K, ...) to the users that the AP tracks, with zeros for nobody."""
        users = self.result.users
        if users is None:
            return values
        chosen = values[np.arange(self.frames)[:, None], users]
        chosen[users < 0] = 0
        return chosen

    def _for_all(self, values: NDArray[Any]) -> NDArray[Any]:
        """The reverse, with zeros for the users left out."""
        users = self.result.users
        if users is None:
            return values
        spread = np.zeros((self.frames, self.users + 1, *values.shape[2:]), values.dtype)
        spread[np.arange(self.frames)[:, None], users] = values
        return spread[:, :-1]


@kernel
def _channel_errors(estimate: Lanes, truth: Lanes, error: Lanes, sums: Lanes) -> None:
    for b in range(len(truth)):
        total = load(0.0)
        for k in range(truth.shape[1]):
            error[b, k] = power(estimate[b, k] - truth[b, k])
            total += error[b, k]
        sums[b] = total


@kernel
def _count_wrong(belief: Lanes, sent: Lanes, serves: Lanes, counts: Lanes) -> None:
    for b in range(len(sent)):
        count = load(0.0)
        for k in range(sent.shape[1]):
            if anywhere(serves[b, k] > 0):
                for t in range(sent.shape[2]):
                    count += where(likeliest(belief[b, k, t])[0] == sent[b, k, t], 0, serves[b, k])
        counts[b] = count
