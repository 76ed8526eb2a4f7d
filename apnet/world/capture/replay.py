"""A world that plays a capture back."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.errors import InputError
from apnet.files.positions import read_positions
from apnet.settings.model import ModelSettings
from apnet.world.capture.contents import Contents
from apnet.world.capture.drops import run_lengths
from apnet.world.capture.priors import check_prior, correlations_of, gains_of
from apnet.world.capture.sent import (
    distinct_pilots,
    pilot_indices,
    read_constellation,
    symbol_indices,
)
from apnet.world.capture.units import check_units
from apnet.world.layout import default_layout
from apnet.world.signals import Signals, Stack, snr_note
from apnet.world.sizes import Sizes

_SIZES = {"aps": "L", "antennas": "M", "users": "K", "pilots": "P", "symbols": "T"}
_SAMPLED_FRAMES = 100


class Capture:
    def __init__(self, settings: ModelSettings, given: Collection[str]) -> None:
        self._path = str(settings.capture)
        contents = Contents(self._path)
        self._fields, size = contents.fields, contents.sizes
        sizes = Sizes(settings, given)
        sizes.found(self._path, **{name: size[axis] for name, axis in _SIZES.items()})
        self.aps, self.antennas, self.users, self.pilots, self.symbols = (size[a] for a in "LMKPT")
        self.correlated = "covariance" in self._fields
        self._prior = self._fields["covariance" if self.correlated else "gain"]
        self.drop_lengths = self._count_drops(size["F"])
        self.drops, self.frames = len(self.drop_lengths), int(self.drop_lengths.max())
        self._first_rows = self.drop_lengths.cumsum() - self.drop_lengths
        self.knows_channels = "channel" in self._fields
        self.knows_symbols = "symbols" in self._fields

        self.constellation, self.amplitude = read_constellation(self._fields["constellation"])
        self.noise_power = self._read_noise_power()
        self.period = self._read_period()
        self._scale = self.amplitude / math.sqrt(self.noise_power)
        self._sequences = distinct_pilots(self._fields["pilots"]) / self.amplitude
        self._check_values()
        # A batch is scattered to one rank after another, and read only once.
        self._batch = lru_cache(maxsize=1)(self._read_batch)
        self._fixed_prior = None if self._prior.varies else self._read_prior(np.zeros(1, np.int64))
        sample = self._batch(tuple(range(min(size["F"], self._frames_to_sample()))))
        check_units(sample, self._path)

        positions = read_positions(settings.ap_positions, None)
        if positions.aps is not None:
            sizes.found(str(settings.ap_positions), aps=len(positions.aps))
        self.ap_positions = self._own_positions() if positions.aps is None else positions.aps[:, :2]
        self.ap_names: Sequence[str] | None = positions.ap_names
        is_partial = self._prior.varies and len(sample.gain) < size["F"]
        self.notes: Sequence[str] = [
            *self._describe(contents.unused),
            *positions.notes,
            snr_note(sample.gain) + f" (first {len(sample.gain)} frames)" * is_partial,
        ]

    def user_positions(self, drop: int) -> Floats | None:
        return None

    def scatter(self, frames: Frames, aps: Sequence[int]) -> Callable[[], Signals]:
        rows = self._first_rows[frames.drop] + frames.number
        return self._batch(tuple(rows.tolist())).only(aps).signals

    def _read_batch(self, numbers: tuple[int, ...]) -> Stack:
        rows, sigma = np.array(numbers), math.sqrt(self.noise_power)
        gain, correlation = self._fixed_prior or self._read_prior(rows)
        index = pilot_indices(self._fields["pilots"].rows(rows), self._sequences)

        def by_ap(name: str, factor: float) -> Complexes:
            values = self._fields[name].rows(rows).swapaxes(0, 1)
            return np.asarray(np.multiply(values, factor, order="C"))

        return Stack(
            aps=range(self.aps),
            y_pilot=by_ap("y_pilot", 1 / sigma),
            y_data=by_ap("y_data", 1 / sigma),
            channels=by_ap("channel", self._scale) if self.knows_channels else None,
            symbols=self._indices(self._fields["symbols"].rows(rows))
            if self.knows_symbols
            else None,
            sequences=self._sequences,
            pilot_index=np.broadcast_to(index, (len(rows), self.users)).copy(),
            scale=np.full((len(rows), self.users), self._scale),
            constellation=self.constellation,
            gain=gain,
            correlation=correlation,
            drop=np.arange(len(rows)) * self._prior.varies,
        )

    def _read_prior(self, rows: Ints) -> tuple[Floats, Complexes | None]:
        prior = self._prior.rows(rows)
        correlation = correlations_of(prior.swapaxes(0, 1)) if self.correlated else None
        return np.multiply(gains_of(prior), self._scale**2, order="C"), correlation

    def _indices(self, symbols: NDArray[Any]) -> Ints:
        points = self.amplitude * self.constellation.points
        return symbol_indices(symbols, points, self._fields["symbols"].title)

    def _count_drops(self, frames: int) -> Ints:
        """Consecutive frames with one prior are one drop, unless the file numbers its drops."""
        field = self._fields.get("drop_index", self._prior)
        return run_lengths(field.chunks()) if field.varies else np.array([frames])

    def _read_period(self) -> float | None:
        if (field := self._fields.get("wrap_around_m")) is None:
            return None
        if (side := float(next(field.chunks())[0])) <= 0:
            raise InputError(f"{field.title} is {side:g}. Give the area's side, or leave it out.")
        return side

    def _read_noise_power(self) -> float:
        field = self._fields["noise_power"]
        power = float(next(field.chunks())[0])
        if power <= 0:
            raise InputError(
                f"{field.title} is {power:g}. Give the noise's variance in linear units, not in "
                "dB; it must be above zero."
            )
        return power

    def _check_values(self) -> None:
        """Every frame is checked now, so that no run fails when it is half done."""
        for name, field in self._fields.items():
            for chunk in field.chunks():
                if field is self._prior:
                    check_prior(chunk, field.title)
                elif name == "symbols":
                    self._indices(chunk)

    def _frames_to_sample(self) -> int:
        numbers = sum(math.prod(field.shape[1:]) for field in self._fields.values())
        return min(_SAMPLED_FRAMES, 1 + 250_000 // numbers)

    def _own_positions(self) -> Floats:
        field = self._fields.get("ap_positions")
        return default_layout(self.aps) if field is None else field.read()[0, :, :2]

    def _describe(self, unused: list[str]) -> list[str]:
        truth = [name for name in ("channel", "symbols") if name in self._fields]
        notes = [
            f"{self._path}: F = {self.drop_lengths.sum()}, L = {self.aps}, M = {self.antennas}, "
            f"K = {self.users}, P = {self.pilots}, T = {self.symbols}; "
            f"{len(self.constellation)} constellation points; "
            f"{self.drops:,} drop{'s' * (self.drops > 1)}; "
            f"truth: {' and '.join(truth) or 'none'}"
        ]
        if unused:
            notes.append(f"Arrays not used: {', '.join(unused[:20])}{', ...' * (len(unused) > 20)}")
        return notes
