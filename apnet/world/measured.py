"""Gains or channels from a user's file, for signals to be simulated over."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.core.arrays import Complexes, Floats
from apnet.errors import InputError
from apnet.files.arrays import select
from apnet.settings.model import ModelSettings
from apnet.world.consistency import Sizes, mismatch

_AXES = {"D": "drops", "F": "frames", "L": "APs", "M": "antennas", "K": "users"}
_FAR_BELOW_DB = -40  # With all other gains below this, a 0 dB is likely an entry never filled in.


@dataclass(frozen=True)
class Measured:
    gains: Floats  # (D, L, K); the channels' mean power if they come alone
    channels: Complexes | None  # (D, F, L, M, K)
    priors: Floats | None  # (D, F, L, K): what receivers are told, if the channels come alone
    notes: list[str]


def read_measured(s: ModelSettings, sizes: Sizes) -> Measured | None:
    gains, channels, priors, notes = None, None, None, []
    if s.gains is not None:
        values = _arrange(s.gains, "gains_axes", s.gains_axes, "DLK")
        gains = _as_ratios(values, s.gains, s.gains_unit)
        sizes.found(s.gains, aps=gains.shape[1], users=gains.shape[2])
        notes.append(f"{s.gains}: gains of {_count(gains, 'DLK')}")
    if s.channels is not None:
        values = _arrange(s.channels, "channels_axes", s.channels_axes, "DFLMK")
        channels = _as_channels(values, s.channels)
        _, frames, aps, antennas, users = channels.shape
        sizes.found(s.channels, aps=aps, antennas=antennas, users=users)
        if frames > 1:
            sizes.offered(frames=frames)
        notes.append(f"{s.channels}: channels of {_count(channels, 'DFLMK')}")
        if sizes.settled().frames > frames:
            notes.append("Frames beyond the file's use its channels again, with new data and noise")
        if gains is None:
            gains, priors = _mean_powers(channels, s.channels)
            notes.append("A frame's prior is the mean power of the other frames in its drop")
        elif len(gains) not in (1, len(channels)):
            raise InputError(
                f"{s.gains} has {len(gains)} drops, but {s.channels} has {len(channels)}. "
                "Check their axes: D for drops, each with its own gains, and F for frames."
            )
        elif gap := mismatch(_power(channels[0]).mean(axis=0), gains[0]):
            raise InputError(
                f"{s.channels} is {gap} than expected from {s.gains}. The channels must include "
                "the gains, and each gain must be its link's mean |h|² in the same units."
            )
        gains = np.broadcast_to(gains, (len(channels), aps, users))
    if gains is None:
        return None
    sizes.offered(drops=len(gains))
    if sizes.settled().drops > len(gains):
        raise InputError(
            f"drops is set to {s.drops}, but {s.channels or s.gains} has {len(gains)}. "
            "Leave drops out, and raise frames instead."
        )
    return Measured(gains, channels, priors, notes)


def _arrange(reference: str, setting: str, typed: str | None, order: str) -> NDArray[Any]:
    """The named array with its axes in `order`; one that the user does not name has length 1."""
    array = select(reference)
    shape, axes = array.shape, re.sub(r"[\s,X()]", "", (typed or "").upper())
    if not axes or len(set(axes)) < len(axes) or not set(axes) <= set(order):
        legend = ", ".join(f"{letter} for {_AXES[letter]}" for letter in order)
        raise InputError(
            f"{reference} has the shape {shape}. Set {setting} to one letter for each of its "
            f"axes, in order: {legend}."
        )
    if 0 in shape:
        raise InputError(f"{reference} is empty. Check the variable's name.")
    # MATLAB drops trailing axes of length 1, but stores a vector as a row or a column.
    lengths = [n for n in shape if n != 1] if len(axes) == 1 else list(shape)
    if any(n != 1 for n in lengths[len(axes) :]):
        raise InputError(
            f"{reference} has the shape {shape}, but {setting} names only {len(axes)} of its "
            f"axes. Give a letter for each, out of {order}."
        )
    axes += "".join(letter for letter in order if letter not in axes)
    values = np.asarray(array[...]).reshape((lengths + [1] * len(order))[: len(order)])
    return values.transpose([axes.index(letter) for letter in order])


def _as_ratios(values: NDArray[Any], reference: str, unit: str | None) -> Floats:
    if np.iscomplexobj(values) and values.imag.any():
        raise InputError(f"{reference} is complex, but gains are powers. Give it as channels.")
    gains = np.array(values.real, float, order="C")
    span = f"{reference} runs from {gains.min():.4g} to {gains.max():.4g}"
    if unit in ("db", "loss-db"):
        levels = gains if unit == "db" else -gains
        others = levels[np.isfinite(levels) & (levels != 0)]
        if (levels == 0).any() and others.size and others.max() < _FAR_BELOW_DB:
            raise InputError(
                f"{reference} holds 0 dB, which is no loss at all, beside losses of "
                f"{-others.max():.0f} dB and more. Where there is no link, give "
                f"{'-inf' if unit == 'db' else 'inf'}; if 0 dB is meant, give linear gains."
            )
        with np.errstate(over="ignore"):
            gains = 10 ** (levels / 10)
    if not np.isfinite(gains).all():
        raise InputError(
            f"{reference} holds NaN or an infinite gain. Where there is no link, give a gain of "
            "0, or of -inf dB."
        )
    if gains.min() < 0 or (unit is None and gains.max() > 1):
        raise InputError(
            f"{span}. Set gains_unit to db for gains in dB, to loss-db for losses in dB, or to "
            "linear for power ratios, which cannot be negative."
        )
    if not gains.any():
        raise InputError(f"{reference} holds no gain above zero. Check the variable's name.")
    # No passive channel amplifies: these are the other way round, or in some other unit.
    if unit == "loss-db" and gains.min() > 1:
        raise InputError(f"{span}, but losses in dB are positive. Set gains_unit to db.")
    if unit == "db" and gains.min() > 1e3:
        raise InputError(f"{span}, as losses in dB do. Set gains_unit to loss-db.")
    return gains


def _as_channels(values: NDArray[Any], reference: str) -> Complexes:
    if not np.iscomplexobj(values):
        raise InputError(
            f"{reference} is real, so it has no phases. Save complex channels, or give powers "
            "as gains."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{reference} holds NaN or infinity. Where there is no link, give 0.")
    if not values.any():
        raise InputError(f"{reference} holds only zeros. Check the variable's name.")
    return np.ascontiguousarray(values, complex)


def _mean_powers(channels: Complexes, reference: str) -> tuple[Floats, Floats]:
    """Each link's mean power over its drop, and for each frame over the drop's *other* frames."""
    if (count := channels.shape[1]) == 1:
        raise InputError(
            f"{reference} has one frame a drop, and a prior taken from that frame would tell "
            "the receivers its truth. Give gains as well, or two frames or more (axis F)."
        )
    powers = np.array([_power(drop) for drop in channels])
    means = np.array([drop.mean(axis=0) for drop in powers])
    return means, np.maximum(count * means[:, None] - powers, 0) / (count - 1)


def _power(channels: Complexes) -> Floats:
    """(F, L, K): the mean over antennas, summed in a fixed order."""
    antennas = np.moveaxis(channels, 2, 0)
    return np.asarray(sum(h.real**2 + h.imag**2 for h in antennas) / len(antennas))


def _count(values: NDArray[Any], order: str) -> str:
    sizes = zip(order, values.shape, strict=True)
    return ", ".join(f"{n} {_AXES[axis] if n > 1 else _AXES[axis][:-1]}" for axis, n in sizes)
