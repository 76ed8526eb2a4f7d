"""A world that plays a capture back."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from apnet.algebra.draws import Frames
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.errors import InputError
from apnet.files.positions import read_positions
from apnet.settings.model import ModelSettings
from apnet.world.capture.contents import Contents
from apnet.world.capture.priors import check_prior, correlations_of, gains_of
from apnet.world.capture.sent import (
    distinct_pilots,
    pilot_indices,
    read_constellation,
    symbol_indices,
)
from apnet.world.consistency import Sizes, check_units
from apnet.world.layout import default_layout
from apnet.world.signals import Signals, World, snr_note

_SIZES = {"aps": "L", "antennas": "M", "users": "K", "pilots": "P", "symbols": "T"}
_NOISE_FIX = "Give the noise's variance in linear units, not in dB; it must be above zero."
_SIDE_FIX = "Give the area's side, or leave it out."
_SAMPLED_FRAMES, _SAMPLED_NUMBERS = 100, 250_000


class Capture(World):
    def __init__(self, settings: ModelSettings, given: Collection[str]) -> None:
        self._path = str(settings.capture)
        contents = Contents(self._path)
        self._fields, size = contents.fields, contents.sizes
        sizes = Sizes(settings, given)
        sizes.found(self._path, **{name: size[axis] for name, axis in _SIZES.items()})
        self.aps, self.antennas, self.users, self.pilots, self.symbols = (size[a] for a in "LMKPT")
        self.correlated = "covariance" in self._fields
        self._prior = self._fields["covariance" if self.correlated else "gain"]
        self.drop_lengths, self.priors_vary = self._find_drops(size["F"])
        self.drops, self.frames = len(self.drop_lengths), int(self.drop_lengths.max())
        self._first_rows = self.drop_lengths.cumsum() - self.drop_lengths
        self.knows_channels = "channel" in self._fields
        self.knows_symbols = "symbols" in self._fields

        self.constellation, self.amplitude = read_constellation(self._fields["constellation"])
        self.noise_power = self._read_positive("noise_power", _NOISE_FIX)
        self.period = None
        if "wrap_around_m" in self._fields:
            self.period = self._read_positive("wrap_around_m", _SIDE_FIX)
        self._scale = self.amplitude / math.sqrt(self.noise_power)
        self._sequences = distinct_pilots(self._fields["pilots"]) / self.amplitude
        self._check_values()
        # A batch is scattered to one rank after another, and read only once.
        self._batch = lru_cache(maxsize=1)(self._read_batch)
        self._fixed_prior = None if self._prior.varies else self._read_prior(np.zeros(1, np.int64))
        numbers = sum(math.prod(field.shape[1:]) for field in self._fields.values())
        sampled = min(size["F"], _SAMPLED_FRAMES, 1 + _SAMPLED_NUMBERS // numbers)
        sample = self._batch(tuple(range(sampled)))
        check_units(sample, self._path)

        positions = read_positions(settings.ap_positions, None)
        if positions.aps is not None:
            sizes.found(str(settings.ap_positions), aps=len(positions.aps))
            self.ap_positions = positions.aps[:, :2]
        elif own := self._fields.get("ap_positions"):
            self.ap_positions = own.read()[0, :, :2]
        else:
            self.ap_positions = default_layout(self.aps)
        self.ap_names = positions.ap_names
        is_partial = self._prior.varies and sampled < size["F"]
        levels = snr_note(sample.snr) + f" (first {sampled} frames)" * is_partial
        self.notes = [*self._describe(contents.unused), *positions.notes, levels]

    def scatter(self, frames: Frames, aps: Sequence[int]) -> Signals:
        rows = self._first_rows[frames.drop] + frames.number
        whole = self._batch(tuple(rows.tolist()))
        by_ap = {name: getattr(whole, name) for name in ("y_pilot", "y_data", "h", "correlation")}
        chosen = {name: part[list(aps)] for name, part in by_ap.items() if part is not None}
        return replace(whole, aps=aps, **chosen)

    def _read_batch(self, numbers: tuple[int, ...]) -> Signals:
        rows, sigma = np.array(numbers), math.sqrt(self.noise_power)
        snr, correlation = self._fixed_prior or self._read_prior(rows)
        index = pilot_indices(self._fields["pilots"].rows(rows), self._sequences)
        sent = self._fields.get("symbols")

        def by_ap(name: str, factor: float) -> Complexes:
            values = self._fields[name].rows(rows).swapaxes(0, 1)
            return np.asarray(np.multiply(values, factor, order="C"))

        return Signals(
            aps=range(self.aps),
            y_pilot=by_ap("y_pilot", 1 / sigma),
            y_data=by_ap("y_data", 1 / sigma),
            h=by_ap("channel", self._scale) if self.knows_channels else None,
            symbols=None if sent is None else self._indices(sent.rows(rows)),
            sequences=self._sequences,
            pilot_index=np.broadcast_to(index, (len(rows), self.users)).copy(),
            scale=np.full((len(rows), self.users), self._scale),
            constellation=self.constellation,
            snr=snr,
            correlation=correlation,
            priors_vary=self.priors_vary,
        )

    def _read_prior(self, rows: Ints) -> tuple[Floats, Complexes | None]:
        prior = self._prior.rows(rows)
        correlation = correlations_of(prior.swapaxes(0, 1)) if self.correlated else None
        return np.multiply(gains_of(prior), self._scale**2, order="C"), correlation

    def _indices(self, symbols: Complexes) -> Ints:
        points = self.amplitude * self.constellation.points
        return symbol_indices(symbols, points, self._fields["symbols"].title)

    def _find_drops(self, frames: int) -> tuple[Ints, bool]:
        """The drops' lengths, and whether the prior changes within any of them.

        Consecutive frames with one prior are one drop, unless the file numbers its drops.
        """
        drops = by_prior = self._prior.runs(frames)
        if numbers := self._fields.get("drop_index"):
            drops = numbers.runs(frames)
        return drops, not np.isin(by_prior.cumsum(), drops.cumsum()).all()

    def _read_positive(self, name: str, fix: str) -> float:
        field = self._fields[name]
        if (value := float(next(field.chunks())[0])) <= 0:
            raise InputError(f"{field.title} is {value:g}. {fix}")
        return value

    def _check_values(self) -> None:
        """Every frame is checked now, so that no run fails when it is half done."""
        for name, field in self._fields.items():
            for chunk in field.chunks():
                if field is self._prior:
                    check_prior(chunk, field.title)
                elif name == "symbols":
                    self._indices(chunk)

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
