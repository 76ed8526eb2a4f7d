"""Draws a batch's signals, on the rank that hosts its APs."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from apnet.algebra.draws import Frames, Purpose, normal, shared
from apnet.constellation import Constellation
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.lanes.compiler import kernel
from apnet.world.access import Pilots, Power
from apnet.world.layout import Site
from apnet.world.propagation import Propagation, add_product
from apnet.world.scattering import Scattering
from apnet.world.signals import Signals

_unpack: Callable[[bytes], Model] = lru_cache(maxsize=2)(pickle.loads)


@dataclass(frozen=True, eq=False)
class Model:
    """All that is the same in every drop."""

    seed: int
    antennas: int
    symbols: int
    constellation: Constellation
    site: Site
    propagation: Propagation
    scattering: Scattering | None
    pilots: Pilots
    power: Power


class _Drops(NamedTuple):
    """All that is the same in every frame of a drop."""

    snr: Floats  # (D, L, K)
    power: Floats  # (D, K), over the noise power
    pilot_index: Ints  # (D, K)
    correlation: Complexes | None  # (A, D, K, M, M)
    roots: Complexes | None  # its Cholesky factors


@dataclass(frozen=True)
class Recipe:
    """What a rank needs to draw a batch's signals; call it for them. Bytes can key a cache."""

    model: bytes  # a pickled Model
    frames: Frames
    aps: tuple[int, ...]
    gains: bytes | None = None  # (D, L, K) for the batch's drops, instead of the model's
    channels: Complexes | None = None  # (A, F, M, K), instead of fading
    prior: Floats | None = None  # (F, L, K): the gains that receivers are told, if not `gains`
    priors_vary: bool = False

    def __call__(self) -> Signals:
        model, frames, aps = _unpack(self.model), self.frames, np.array(self.aps, np.int64)
        distinct, drop = np.unique(frames.drop, return_inverse=True)
        drops = _place_users(model, tuple(distinct.tolist()), self.aps, self.gains)
        scale, pilot_index = np.sqrt(drops.power)[drop], drops.pilot_index[drop]
        if self.channels is None:
            channels = _fade(model, drops, drop, frames, aps)
        else:
            channels = np.ascontiguousarray(self.channels * scale[:, None])

        def receive(sent: Complexes, purpose: Purpose) -> Complexes:
            noise = normal(model.seed, purpose, aps, frames, model.antennas * sent.shape[2])
            received = noise.reshape(*channels.shape[:3], sent.shape[2])
            add_product(received, channels, sent)
            return received

        draws = shared(model.seed, Purpose.SYMBOLS, frames, scale.shape[1] * model.symbols)
        symbols = (len(model.constellation) * draws).astype(np.int64).reshape(*scale.shape, -1)
        return Signals(
            aps=self.aps,
            y_pilot=receive(model.pilots.sequences[pilot_index], Purpose.PILOT_NOISE),
            y_data=receive(model.constellation.points[symbols], Purpose.NOISE),
            h=channels,
            symbols=symbols,
            sequences=model.pilots.sequences,
            pilot_index=pilot_index,
            scale=scale,
            constellation=model.constellation,
            snr=drops.snr if self.prior is None else self.prior * drops.power[drop, None],
            correlation=drops.correlation,
            priors_vary=self.priors_vary,
            prior_row=drop if self.prior is None else None,
        )


@lru_cache(maxsize=1)
def _place_users(
    model: Model, numbers: tuple[int, ...], aps: tuple[int, ...], given: bytes | None
) -> _Drops:
    site, drops = model.site, np.array(numbers)
    users = site.users(model.seed, drops)
    if given is None:
        snr = model.propagation.gains(site, users, model.seed, drops)
    else:
        snr = np.frombuffer(given).reshape(len(drops), len(site.aps), -1).copy()
    power = model.power.over_noise(snr)
    snr *= power[:, None]
    correlation = roots = None
    if model.scattering is not None:
        correlation = model.scattering.between(site.aps[list(aps)], users, site.period)
        roots = np.linalg.cholesky(correlation, upper=True)
    return _Drops(snr, power, model.pilots.assign(snr, model.seed, drops), correlation, roots)


def _fade(model: Model, drops: _Drops, drop: Ints, frames: Frames, aps: Ints) -> Complexes:
    """(A, F, M, K): Rayleigh channels with the drops' gains and correlations."""
    users = drops.snr.shape[2]
    channels = normal(model.seed, Purpose.CHANNEL, aps, frames, model.antennas * users)
    channels = channels.reshape(len(aps), len(drop), model.antennas, users)
    if drops.roots is not None:
        _colour(channels, drops.roots, drop)
    channels *= np.sqrt(drops.snr.swapaxes(0, 1)[aps])[:, drop, None]
    return channels


@kernel
def _colour(channels: Complexes, roots: Complexes, drop: Ints) -> None:
    """h ← Uᴴh in place, from the last antenna back."""
    for a in range(len(channels)):
        for f in range(len(drop)):
            for k in range(channels.shape[3]):
                for m in range(channels.shape[2] - 1, -1, -1):
                    total = 0j
                    for n in range(m + 1):
                        total += np.conj(roots[a, drop[f], k, n, m]) * channels[a, f, n, k]
                    channels[a, f, m, k] = total
