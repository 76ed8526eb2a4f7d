"""Adds a batch's scores and traffic to a point's tally.

Sums run in the order of APs and of frames, one term at a time, so neither the size of the
batches nor the number of ranks changes a digit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.backhaul.meter import Meter
from apnet.core.arrays import Floats, Ints
from apnet.engine.emulation import Report
from apnet.engine.setup import Setup
from apnet.metrics.scoring import ChannelScore, SymbolScore
from apnet.metrics.tally import DIVERGED, GROUPS, LINK_FIGURES, NMSE_EDGES_DB, Tally


def add_batch(
    tally: Tally, setup: Setup, frames: Frames, reports: Sequence[Report], seconds: float
) -> Tally:
    """A new tally, so that an interruption can never leave half a batch in one."""
    batch = _Addition(dict(tally.sums), frames)
    by_ap = {ap: score for report in reports for ap, score in report.scores.items()}
    scores = [by_ap[ap] for ap in range(len(by_ap))]
    live = np.array([setup.network_at(i).live for i in range(scores[0].iterations)])
    servers, snr = reports[0].servers, reports[0].snr
    batch.by_group(frames=np.ones(len(snr)))
    batch.add_snr(snr)
    if scores[0].channel is not None:
        batch.add_channels(ChannelScore(*_stack([s.channel for s in scores])), live)
    if scores[0].symbols is not None:
        batch.add_symbols(SymbolScore(*_stack([s.symbols for s in scores])), live, servers)
    meter = Meter.merge([report.meter for report in reports])
    batch.add_traffic(meter, setup.networks[0].links, len(live))
    done = tally.done.copy()
    np.add.at(done, frames.drop, 1)
    return Tally(done, batch.sums, tally.seconds + seconds)


def _stack(scores: list[Any]) -> list[NDArray[Any]]:
    """Each part of the scores, with the APs as its first axis."""
    return [np.array(parts) for parts in zip(*scores, strict=True)]


def _in_order(terms: NDArray[Any], start: Any = 0.0) -> NDArray[Any]:
    """The sum over the first axis. NumPy's own may add in pairs, depending on the shape."""
    if len(terms) > terms[0].size:  # The two ways give the same; each is quick for one shape.
        return np.asarray(np.insert(terms.astype(float), 0, start, 0).cumsum(0)[-1])
    return np.asarray(sum(terms, start))


def _decibels(power: Floats, reference: Floats | float = 1.0) -> Floats:
    """Finite even where a channel is zero: no error there is the least ratio of all."""
    return 10 * np.log10(np.maximum(power / np.maximum(reference, 1e-300), 1e-30))


class _Addition:
    def __init__(self, sums: dict[str, NDArray[Any]], frames: Frames) -> None:
        self.sums = sums
        self.groups = {"frame": frames.number % GROUPS, "drop": frames.drop % GROUPS}

    def by_group(self, **rows: NDArray[Any]) -> None:
        for name, row in rows.items():
            for axis, groups in self.groups.items():
                sums = self.sums.get(f"{axis}.{name}", np.zeros(GROUPS)).copy()
                np.add.at(sums, groups, row.astype(float))
                self.sums[f"{axis}.{name}"] = sums

    def by(self, axis: str, **tables: NDArray[Any]) -> None:
        """Add the rows of (frames, axis) tables."""
        for name, table in tables.items():
            key = f"{axis}.{name}"
            self.sums[key] = _in_order(table, self.sums.get(key, 0.0))

    def add_snr(self, snr: Floats) -> None:
        heard = snr > 0  # by any AP
        snr_db = np.where(heard, _decibels(snr), 0)
        self.by_group(heard=heard.sum(1), snr_db=snr_db.sum(1))
        self.by("user", heard=heard, snr_db=snr_db)

    def add_channels(self, score: ChannelScore, live: NDArray[np.bool_]) -> None:
        """`live` is (I, L). A dead AP's channels count for nothing."""
        alive = live[-1, :, None, None]
        error, power = (np.where(alive, part, 0) for part in (score.error, score.power))
        expected = _in_order(score.expected_power * live[-1, :, None])
        user_error, user_power = _in_order(error), _in_order(power)
        frame_error, frame_power = user_error.sum(1), user_power.sum(1)
        frame_db, user_db = _decibels(frame_error, frame_power), _decibels(user_error, user_power)
        self.by_group(error=frame_error, power=frame_power, frame_db=frame_db)
        # A deep fade may leave a sound estimate far above the channel, but not above its prior.
        self.by_group(diverged=~(frame_error <= DIVERGED * np.maximum(frame_power, expected)))
        self.by("user", error=user_error, power=user_power)
        self.by("ap", error=error.sum(2).T, power=power.sum(2).T)
        bins = np.searchsorted(NMSE_EDGES_DB[1:-1], user_db[user_power > 0])
        self.by("bin", users=np.bincount(bins, minlength=len(NMSE_EDGES_DB) - 1)[None])

        alive = live.T[..., None]
        errors = _in_order(score.error_by_iteration * alive).T
        powers = _in_order(score.power.sum(2)[:, None] * alive).T
        self.by("iteration", error=errors, power=powers, frame_db=_decibels(errors, powers))

    def add_symbols(self, score: SymbolScore, live: NDArray[np.bool_], servers: Ints) -> None:
        decided, wrong, wrong_bits = (
            np.take_along_axis(part, servers[None], 0)[0]
            for part in (score.decided, score.wrong, score.wrong_bits)
        )
        ap_decided, ap_wrong = (p.sum(2).T * live[-1] for p in (score.decided, score.wrong))
        self.by_group(symbols=decided.sum(1), wrong=wrong.sum(1), wrong_bits=wrong_bits.sum(1))
        self.by_group(ap_symbols=ap_decided.sum(1), ap_wrong=ap_wrong.sum(1))
        self.by("user", symbols=decided, wrong=wrong, wrong_bits=wrong_bits)
        self.by("ap", symbols=ap_decided, wrong=ap_wrong)
        self.by("iteration", wrong=score.wrong_by_iteration.sum(0).T)

    def add_traffic(self, meter: Meter, links: list[tuple[int, int]], iterations: int) -> None:
        nothing = [0] * len(LINK_FIGURES)
        table = np.array([meter.links.get(link, nothing) for link in links]).reshape(-1, 1, 5)
        self.by("link", **dict(zip(LINK_FIGURES, table.T, strict=True)))
        self.by(
            "iteration", bits=np.array([[meter.bits_by_iteration[i] for i in range(iterations)]])
        )
        rounds, microseconds = meter.time_frames()
        self.by("all", rounds=rounds, microseconds=microseconds)
