"""What the usual designs would send, in Gbit/s, if each AP had its own link to a central unit.

The splits and the carrier are those of Demir, Masoudi, Björnson and Cavdar, "Cell-Free Massive
MIMO in O-RAN" (IEEE JSAC, 2024). Local combining is levels 2 and 3 of Björnson and Sanguinetti,
"Making Cell-Free Massive MIMO Competitive With MMSE Processing and Centralized Implementation".
"""

from collections.abc import Mapping
from typing import Any

_BITS_IN_SAMPLE = 2 * 12
# Complex samples a second for each hertz, from a 20 MHz carrier: 30.72 MHz before the FFT, and
# 1,200 subcarriers every 71.4 µs after it.
_BEFORE_FFT = 30.72e6 / 20e6
_AFTER_FFT = 1200 / 71.4e-6 / 20e6


def fronthaul_gbps(settings: Mapping[str, Any]) -> dict[str, float]:
    """Summed over the APs, by the name of its column."""
    data_share = settings["symbols"] / (settings["pilots"] + settings["symbols"])
    samples_per_hertz = {
        "split_8_gbps": settings["antennas"] * _BEFORE_FFT,
        "split_7_2_gbps": settings["antennas"] * _AFTER_FFT,
        "local_combining_gbps": settings["users"] * data_share * _AFTER_FFT,
    }
    stream_gbps = _BITS_IN_SAMPLE * (settings["bandwidth_mhz"] or 0) / 1e3
    aps = settings["aps"]
    return {name: aps * samples * stream_gbps for name, samples in samples_per_hertz.items()}
