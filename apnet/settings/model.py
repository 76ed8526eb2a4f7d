"""The settings that decide which signals the APs receive."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

from apnet.settings.declare import File, setting

type Decibels = Annotated[float, Ge(-300), Le(300)]
type Degrees = Annotated[float, Ge(0), Le(90)]
type Fraction = Annotated[float, Ge(0), Le(1)]
type Metres = Annotated[float, Ge(0), Le(1e6)]


def _simulated(s: ModelSettings) -> bool:
    return s.capture is None


def _powered(s: ModelSettings) -> bool:
    return _simulated(s) and s.snr_db is None


def _faded(s: ModelSettings) -> bool:
    return _simulated(s) and s.channels is None


def _modelled(s: ModelSettings) -> bool:
    """Whether the gains come from the path-loss model."""
    return _faded(s) and s.gains is None


def _scattered(s: ModelSettings) -> bool:
    return _faded(s) and s.correlation == "local-scattering"


def _geometric(s: ModelSettings) -> bool:
    return _modelled(s) or _scattered(s)


def _reads_gains(s: ModelSettings) -> bool:
    return _simulated(s) and s.gains is not None


def _reads_channels(s: ModelSettings) -> bool:
    return _simulated(s) and s.channels is not None


@dataclass(frozen=True)
class ModelSettings:
    """The network and its signals."""

    aps: Annotated[int, Ge(1), Le(100_000)] = setting(16, "Access points, L.", when=_simulated)
    antennas: Annotated[int, Ge(1), Le(64)] = setting(2, "Antennas per AP, M.", when=_simulated)
    users: Annotated[int, Ge(1), Le(20_000)] = setting(
        8, "Single-antenna users, K.", when=_simulated
    )
    pilots: Annotated[int, Ge(1), Le(2048)] = setting(
        6, "Pilot slots in a frame, P.", when=_simulated
    )
    symbols: Annotated[int, Ge(1), Le(100_000)] = setting(
        10, "Data slots in a frame, T.", when=_simulated
    )
    modulation: Literal["bpsk", "qpsk", "8psk", "16qam", "64qam", "256qam"] = setting(
        "qpsk", "The users' constellation, with Gray labels.", when=_simulated
    )
    power_dbm: Decibels = setting(
        14.0, "Each user's power in dBm; the highest, under power control.", when=_powered
    )
    noise_dbm: Decibels = setting(-96.0, "Noise power per antenna in dBm.", when=_powered)
    snr_db: Decibels | None = setting(
        None,
        "Instead of power_dbm: set each drop's power so that the users' mean SNR per antenna at"
        " their strongest AP is this, in dB.",
        when=_simulated,
    )
    drops: Annotated[int, Ge(1), Le(10**9)] = setting(
        1, "Placements of the users, each with its own gains.", when=_simulated
    )
    frames: Annotated[int, Ge(1), Le(10**9)] = setting(50, "Frames per drop.", when=_simulated)
    seed: Annotated[int, Ge(0), Le(2**63 - 1)] = setting(0, "Fixes every random draw.")
    capture: File = setting(None, "Received signals (.npz, .mat or .h5), instead of simulated.")

    layout: Literal["grid", "stripe", "random"] = setting(
        "grid",
        "Where the APs stand: on a grid, on a stripe around the area's edge, or at random.",
        when=lambda s: _simulated(s) and s.ap_positions is None,
    )
    area_m: Annotated[float, Gt(0), Le(1e6)] | None = setting(
        None,
        "Side of the square area in metres. By default it fits a grid of APs 400/3 m apart, or"
        " the positions given.",
        when=_simulated,
    )
    wrap_around: bool = setting(
        False, "Join the area's opposite edges, so that no user is on a border.", when=_simulated
    )
    ap_positions: File = setting(None, "A file of AP positions, instead of the layout.")
    user_positions: File = setting(
        None, "A file of user positions, kept in every drop.", when=_simulated
    )
    ap_height_m: Metres = setting(
        10.0, "Height of the APs in metres, unless their file gives it.", when=_geometric
    )
    user_height_m: Metres = setting(
        0.0, "Height of the users in metres, unless their file gives it.", when=_geometric
    )

    path_loss_db: Annotated[float, Ge(0), Le(300)] = setting(
        30.5, "Path loss at 1 m, in dB.", when=_modelled
    )
    path_loss_exponent: Annotated[float, Ge(0), Le(10)] = setting(
        3.67, "The gain falls as distance to this power.", when=_modelled
    )
    shadowing_db: Annotated[float, Ge(0), Le(30)] = setting(
        0.0, "Standard deviation of log-normal shadowing, in dB.", when=_modelled
    )
    shadowing_distance_m: Metres = setting(
        9.0,
        "Distance in metres over which two users' shadowing correlation halves; 0 for none.",
        when=lambda s: _modelled(s) and s.shadowing_db > 0,
    )
    correlation: Literal["none", "local-scattering"] = setting(
        "none", "Spatial correlation between an AP's antennas.", when=_faded
    )
    azimuth_spread_deg: Degrees = setting(
        15.0, "Standard deviation of the paths' azimuth, in degrees.", when=_scattered
    )
    elevation_spread_deg: Degrees = setting(
        15.0, "Standard deviation of the paths' elevation, in degrees.", when=_scattered
    )
    antenna_spacing: Annotated[float, Gt(0), Le(2)] = setting(
        0.5, "Distance between neighbouring antennas, in wavelengths.", when=_scattered
    )

    pilot_assignment: Literal["in-turn", "random", "greedy"] = setting(
        "in-turn",
        "User k gets pilot k mod P, a random one, or the least contaminated at its strongest AP.",
        when=_simulated,
    )
    power_control: Fraction = setting(
        0.0,
        "Fractional power control: 0 is full power for all, 1 evens out the users' total gains.",
        when=_simulated,
    )

    gains: File = setting(
        None, "Large-scale gains, as FILE or FILE:VARIABLE, instead of path loss.", when=_simulated
    )
    gains_axes: str | None = setting(
        None,
        "The order of their axes, such as LK or KLD: L APs, K users, D drops.",
        when=_reads_gains,
    )
    gains_unit: Literal["linear", "db", "loss-db"] | None = setting(
        None,
        "Whether they are power ratios, gains in dB or losses in dB. Needed unless all lie"
        " between 0 and 1.",
        when=_reads_gains,
    )
    channels: File = setting(
        None, "Complex channels, as FILE or FILE:VARIABLE, instead of fading.", when=_simulated
    )
    channels_axes: str | None = setting(
        None,
        "The order of their axes, such as FLMK: F frames, L APs, M antennas, K users, D drops.",
        when=_reads_channels,
    )
