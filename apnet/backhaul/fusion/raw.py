"""The rival to fusion: every AP forwards its samples, hop by hop, to the graph's centre."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from apnet.backhaul.bitstream import pack_table, unpack_table
from apnet.backhaul.spanning import gather
from apnet.core.arrays import Bytes, Complexes, Floats, Ints
from apnet.core.network import Network
from apnet.core.observation import Observation
from apnet.core.packet import Packet
from apnet.plugins.fusion import Fusion
from apnet.plugins.port import Port, Rounds, Service

# Gains and full scales take a byte each: zero, or steps of 0.75 dB from -60 dB up.
_POWER_BITS, _STEP_DB, _LOWEST_DB = 8, 0.75, -60.0


@dataclass
class Raw(Fusion):
    """Samples of up to 16 bits are uniform over a full scale for each frame; others are floats."""

    bits: int = 8

    uses_codec = False
    forwards_samples = sums_at_once = in_lanes = True
    takes_bits = (range(1, 17), 32, 64)

    def collect(self, port: Port, own: Observation) -> Rounds[dict[int, Observation]]:
        prior, prior_bits = self._write_prior(own, port.first_frames)
        priors = yield from _forward(port, prior, port.opens_drop * prior_bits, Service.SET_UP)
        samples = yield from _forward(port, *self._write_samples(own), Service.RELIABLE)
        return {
            ap: self._read_samples(samples[ap], self._read_prior(priors[ap], own, port))
            for ap in samples
        }

    def _write_samples(self, own: Observation) -> tuple[Bytes, int]:
        reals = (
            np.concatenate([own.y_pilot, own.y_data], axis=2).reshape(len(own.gain), -1).view(float)
        )
        bits = reals.shape[1] * self.bits
        if self.bits > 16:
            return _write_floats(reals, self.bits), bits
        # With few bits, clipping the peaks costs less than coarser steps for all.
        loading = (1.25 + 0.35 * self.bits) ** 2 * np.mean(reals**2, axis=1, keepdims=True)
        scale = _power_level(np.minimum(loading, np.max(reals**2, axis=1, keepdims=True)), np.ceil)
        half = 2 ** (self.bits - 1)
        levels = np.floor(reals / self._step(scale)).clip(-half, half - 1).astype(np.int64) + half
        payload = np.concatenate([scale.astype(np.uint8).ravel(), pack_table(levels, self.bits)])
        return payload, bits + _POWER_BITS

    def _read_samples(self, payload: Bytes, like: Observation) -> Observation:
        frames, antennas, pilots = like.y_pilot.shape
        shape = (frames, 2 * antennas * (pilots + like.y_data.shape[2]))
        if self.bits > 16:
            reals = _read_floats(payload, self.bits)
        else:
            levels = unpack_table(payload[frames:], shape, self.bits) - 2 ** (self.bits - 1)
            reals = (levels + 0.5) * self._step(payload[:frames, None].astype(np.int64))
        y = reals.view(complex).reshape(frames, antennas, -1)
        return replace(like, y_pilot=y[..., :pilots], y_data=y[..., pilots:])

    def _step(self, scale: Ints) -> Floats:
        return np.asarray(np.sqrt(_power(np.maximum(scale, 1))) / 2 ** (self.bits - 1))

    def _write_prior(self, own: Observation, first_frames: Ints) -> tuple[Bytes, int]:
        """The centre needs each AP's gains and correlations, once a drop."""
        gain = own.gain[first_frames]
        if self.bits > 16:
            payload = _write_floats(gain, self.bits)
        else:
            payload = _power_level(gain, np.rint).astype(np.uint8).ravel()
        if own.correlation is not None:
            factor = _write_floats(_factorise(own.correlation[first_frames]), max(16, self.bits))
            payload = np.concatenate([payload, factor])
        return payload, 8 * len(payload) // len(first_frames)

    def _read_prior(self, payload: Bytes, like: Observation, port: Port) -> Observation:
        shape = (len(port.first_frames), like.gain.shape[1])
        cut = shape[0] * shape[1] * (self.bits if self.bits > 16 else _POWER_BITS) // 8
        if self.bits > 16:
            gain = _read_floats(payload[:cut], self.bits)
        else:
            gain = _power(payload[:cut].astype(np.int64))
        correlation = None
        if like.correlation is not None:
            factor = _read_floats(payload[cut:], max(16, self.bits))
            correlation = _multiply_out(factor.reshape(*shape, *like.correlation.shape[2:]))
            correlation = correlation[port.drop_of]
        return replace(like, gain=gain.reshape(shape)[port.drop_of], correlation=correlation)


def _forward(
    port: Port, own: Bytes, bits: int | Ints, service: Service
) -> Rounds[dict[int, Bytes]]:
    """Every AP's payload has one size, so the order in which they are joined tells them apart."""
    order = _subtree(port.network, port.ap)
    packet = yield from gather(
        port, lambda below: Packet(np.concatenate([own, *below]), bits * len(order)), service
    )
    if port.network.depth(port.ap):
        return {}
    return dict(sorted(zip(order, np.split(packet.payload, len(order)), strict=True)))


def _subtree(network: Network, root: int) -> list[int]:
    order, waiting = [], [root]
    while waiting:
        order.append(waiting.pop())
        waiting += reversed(network.children(order[-1]))
    return order


def _power_level(power: Floats, rounding: Callable[[Floats], Floats]) -> Ints:
    steps = (10 * np.log10(np.maximum(power, 1e-300)) - _LOWEST_DB) / _STEP_DB
    return rounding(steps).clip(0, 2**_POWER_BITS - 1).astype(np.int64)


def _power(level: Ints) -> Floats:
    return np.where(level > 0, 10 ** ((_LOWEST_DB + _STEP_DB * level) / 10), 0)


def _write_floats(values: Floats, bits: int) -> Bytes:
    return values.astype(f"f{bits // 8}").ravel().view(np.uint8)


def _read_floats(payload: Bytes, bits: int) -> Floats:
    return np.frombuffer(payload, f"f{bits // 8}").astype(float)


def _factorise(correlation: Complexes) -> Floats:
    """The M² reals of a Cholesky factor: however they are rounded, they give a covariance."""
    factor = np.linalg.cholesky(correlation + 1e-11 * np.eye(correlation.shape[-1]))
    return np.asarray(factor.real + factor.imag.swapaxes(-1, -2))


def _multiply_out(reals: Floats) -> Complexes:
    factor = np.tril(reals) + 1j * np.tril(reals.swapaxes(-1, -2), -1)
    return np.asarray(factor @ factor.conj().swapaxes(-1, -2))
