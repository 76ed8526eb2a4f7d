"""Whether a user's arrays agree with each other and with the settings, in size and in power."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from annotated_types import Le

from apnet.core.arrays import Complexes, Floats
from apnet.errors import InputError
from apnet.settings.model import ModelSettings
from apnet.settings.validation import DECLARED
from apnet.world.signals import Signals

_PRIOR_MARGIN_DB = 20
_PILOT_MARGIN_DB = 6  # Pilots and data share their channels, so fading cancels between them.
_ENOUGH = 8


class Sizes:
    """Settles `aps`, `users` and the like, remembering where each came from."""

    def __init__(self, settings: ModelSettings, given: Collection[str]) -> None:
        self._settings, self._given = settings, given
        self._found: dict[str, Any] = {}
        self._sources: dict[str, str] = {}

    def found(self, source: str, **sizes: int) -> None:
        for name, size in sizes.items():
            limit = next(bound.le for bound in DECLARED[name].metadata if isinstance(bound, Le))
            if size > limit:  # type: ignore[operator]
                raise InputError(
                    f"{source} has {name} = {size}, and the limit is {limit}. Check its axes."
                )
            if name in self._given and getattr(self._settings, name) != size:
                raise InputError(
                    f"{source} has {name} = {size}, but {name} is set to "
                    f"{getattr(self._settings, name)}. Leave that setting out."
                )
            if self._found.setdefault(name, size) != size:
                raise InputError(
                    f"{source} has {name} = {size}, but {self._sources[name]} has "
                    f"{self._found[name]}. Check their axes, and that they are of one network."
                )
            self._sources[name] = source

    def offered(self, **sizes: int) -> None:
        """Sizes that hold only where the user has not chosen."""
        self._found |= {name: size for name, size in sizes.items() if name not in self._given}

    def settled(self) -> ModelSettings:
        """The settings, with the sizes that were found."""
        return replace(self._settings, **self._found)


def mismatch(power: Floats, expected: Floats, margin_db: float = _PRIOR_MARGIN_DB) -> str | None:
    """How far `power` is from `expected`, as in "30 dB weaker", or None if within the margin.

    A median and a wide margin leave room for fading and poor priors.
    """
    usable = (power > 0) & (expected > 0)
    if usable.sum() < _ENOUGH:
        return None
    gap = 10 * np.median(np.log10(power[usable]) - np.log10(expected[usable]))
    if abs(gap) <= margin_db:
        return None
    return f"{abs(gap):.0f} dB {'stronger' if gap > 0 else 'weaker'}"


def check_units(sample: Signals, path: str) -> None:
    """Refuse a capture in mixed units, as judged by the powers in its first frames."""

    def refuse(name: str, gap: str | None, basis: str) -> None:
        if gap:
            raise InputError(
                f"{path}: {name} is {gap} than expected from {basis}. Give all arrays in the same "
                "linear units, with pilots and constellation as they were sent."
            )

    _, frames, _, slots = sample.y_data.shape
    gain, data = sample.gain, _power(sample.y_data)
    total = gain.sum(axis=2)
    refuse("y_data", mismatch(data, 1 + total), "the prior, constellation and noise_power")
    if sample.h is not None:
        refuse("channel", mismatch(_power(sample.h), gain.mean(axis=2)), "the prior")
    if frames * slots >= 2 * _ENOUGH and data.size >= 4 * _ENOUGH:
        sent = (abs(sample.sequences) ** 2).mean(axis=1)[sample.pilot_index]
        expected = data * (1 + (gain * sent[:, None]).sum(axis=2)) / (1 + total)
        gap = mismatch(_power(sample.y_pilot), expected, _PILOT_MARGIN_DB)
        refuse("y_pilot", gap, "y_data, pilots and constellation")


def _power(values: Complexes) -> Floats:
    """(F, L), from (L, F, M, ·)."""
    return np.asarray((abs(values) ** 2).mean(axis=(2, 3)).T)
