"""A world whose signals are simulated, over modelled channels or over a user's own."""

import math
import pickle
from collections.abc import Collection, Sequence

import numpy as np

from apnet.algebra.draws import Frames
from apnet.constellation import Constellation
from apnet.core.arrays import Floats
from apnet.errors import InputError
from apnet.files.positions import read_positions
from apnet.settings.model import ModelSettings
from apnet.world.access import Pilots, Power
from apnet.world.consistency import Sizes
from apnet.world.generator import Model, Recipe
from apnet.world.layout import Site, build_site
from apnet.world.measured import Measured, read_measured
from apnet.world.propagation import Propagation
from apnet.world.scattering import Scattering
from apnet.world.signals import World, snr_note

# Correlated shadowing factorises a K x K matrix for every drop.
MAX_SHADOWED_USERS = 4096
_LINKS_IN_NOTE = 1_000_000


class Simulation(World):
    def __init__(self, settings: ModelSettings, given: Collection[str]) -> None:
        sizes = Sizes(settings, given)
        positions = read_positions(settings.ap_positions, settings.user_positions)
        if positions.aps is not None:
            sizes.found(str(settings.ap_positions), aps=len(positions.aps))
        if positions.users is not None:
            sizes.found(str(settings.user_positions), users=len(positions.users))
        self._measured = measured = read_measured(settings, sizes)
        s = sizes.settled()
        _refuse_conflicts(s, measured)
        self._model = _build_model(s, build_site(s, positions.aps, positions.users))
        self._packed = pickle.dumps(self._model)
        self._knows_users = measured is None or positions.users is not None
        priors = measured.priors if measured else None
        self.priors_vary = priors is not None and bool(np.ptp(priors, axis=1).any())

        self.aps, self.antennas, self.users = s.aps, s.antennas, s.users
        self.pilots, self.symbols, self.drops, self.frames = s.pilots, s.symbols, s.drops, s.frames
        self.drop_lengths = np.broadcast_to(np.int64(s.frames), s.drops)
        self.constellation = self._model.constellation
        # Under snr_db each drop has its own power, which goes into the channel's scale.
        self.amplitude = math.sqrt(_watts(s.power_dbm)) if s.snr_db is None else 1.0
        self.noise_power = _watts(s.noise_dbm)
        self.ap_positions = self._model.site.aps[:, :2]
        self.ap_names = positions.ap_names
        self.period = self._model.site.period or None
        self.correlated = self._model.scattering is not None
        self.notes = positions.notes + (measured.notes if measured else [])
        if measured or s.ap_positions or s.user_positions:
            self.notes = [*self.notes, self._snr_note()]

    def user_positions(self, drop: int) -> Floats | None:
        if not self._knows_users:
            return None
        return self._model.site.users(self._model.seed, np.array([drop]))[0, :, :2]

    def scatter(self, frames: Frames, aps: Sequence[int]) -> Recipe:
        aps, measured = tuple(map(int, aps)), self._measured
        gains = channels = prior = None
        if measured:
            gains = measured.gains[np.unique(frames.drop)].tobytes()
        if measured and measured.channels is not None:
            rows = frames.drop, frames.number % measured.channels.shape[1]
            channels = measured.channels[*rows, np.array(aps)[:, None]]
            prior = None if measured.priors is None else measured.priors[rows]
        return Recipe(self._packed, frames, aps, gains, channels, prior, self.priors_vary)

    def _snr_note(self) -> str:
        model = self._model
        drops = np.arange(min(self.drops, 100, 1 + _LINKS_IN_NOTE // (self.aps * self.users)))
        if self._measured:
            gains = self._measured.gains[drops]
        else:
            users = model.site.users(model.seed, drops)
            gains = model.propagation.gains(model.site, users, model.seed, drops)
        note = snr_note(gains * model.power.over_noise(gains)[:, None])
        return note if len(drops) == self.drops else f"{note} (first {len(drops)} drops)"


def _watts(dbm: float) -> float:
    return float(10 ** ((dbm - 30) / 10))


def _refuse_conflicts(s: ModelSettings, measured: Measured | None) -> None:
    scattered = s.correlation == "local-scattering" and s.channels is None
    if scattered and s.gains is not None and not (s.ap_positions and s.user_positions):
        raise InputError(
            "Local scattering needs each link's direction, which a file of gains does not give. "
            "Give ap_positions and user_positions too, or set correlation to none."
        )
    shadowed = s.shadowing_db and s.shadowing_distance_m and not measured
    if shadowed and s.users > MAX_SHADOWED_USERS:
        raise InputError(
            f"Shadowing can be correlated between at most {MAX_SHADOWED_USERS} users, not "
            f"{s.users}. Set shadowing_distance_m to 0."
        )
    # No radio link loses under 10 dB, so powers meant for real path losses cannot suit it.
    largest = measured.gains.max() if measured else 0
    if s.snr_db is None and largest > 0.1 and s.power_dbm - s.noise_dbm > 80:
        raise InputError(
            f"{s.gains or s.channels} has gains of up to {10 * math.log10(largest):.0f} dB, "
            "so they seem normalised. Set snr_db; or, for gains over the noise power in mW, set "
            "noise_dbm to 0."
        )


def _build_model(s: ModelSettings, site: Site) -> Model:
    scattering = None
    if s.correlation == "local-scattering" and s.channels is None and s.antennas > 1:
        spreads = math.radians(s.azimuth_spread_deg), math.radians(s.elevation_spread_deg)
        scattering = Scattering(s.antennas, s.antenna_spacing, *spreads)
    level_db = s.power_dbm - s.noise_dbm if s.snr_db is None else s.snr_db
    # Integers here would have the kernels compiled a second time.
    path = (s.path_loss_db, s.path_loss_exponent, s.shadowing_db, s.shadowing_distance_m)
    return Model(
        seed=s.seed,
        antennas=s.antennas,
        symbols=s.symbols,
        constellation=Constellation.named(s.modulation),
        site=site,
        propagation=Propagation(*map(float, path)),
        scattering=scattering,
        pilots=Pilots(s.pilots, s.users, s.pilot_assignment),
        power=Power(10 ** (level_db / 10), s.snr_db is not None, float(s.power_control)),
    )
