"""The bound on channel estimation: the exact posterior, given the data that were sent."""

from dataclasses import dataclass

import numpy as np

from apnet.core.arrays import Complexes
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.plugins.footprint import COMPLEX, Dimensions, Footprint
from apnet.plugins.requests import Estimate, Steps
from apnet.receivers.common.compiled import CompiledReceiver


@dataclass
class Genie(CompiledReceiver):
    needs_truth = "symbols"

    fuses_evidence = uses_links = False

    def memory_footprint(self, size: Dimensions) -> Footprint:
        slots = size.pilots + size.symbols
        unknowns = min(size.users, slots) * size.span
        sent = size.users * slots * (2 + size.correlated * size.span**2 * (size.users > slots))
        frame = COMPLEX * (sent + 3 * unknowns**2) + size.observation + 3 * size.vector * size.users
        return Footprint(0, size.frames * frame + COMPLEX * unknowns**2)  # LAPACK copies one.

    def run(self, observation: Observation) -> Steps:
        known = observation.true_symbols
        sent = np.concatenate([observation.pilots, observation.constellation.points[known]], axis=2)
        y = np.concatenate([observation.y_pilot, observation.y_data], axis=2)
        users, slots = sent.shape[1:]
        channel = (_by_users if users <= slots else _by_slots)(observation, sent, y)
        yield Estimate(layout.pack(channel, layout.vector(y.shape[1])), None)


def _by_users(observation: Observation, sent: Complexes, y: Complexes) -> Complexes:
    """The posterior mean (F, K, M), given X (F, K, slots) and Y (F, M, slots).

    It is (I + Ξ X* Xᵀ)⁻¹ Ξ X* Yᵀ, which needs no inverse of the prior.
    """
    gram, match = sent.conj() @ sent.mT, sent.conj() @ y.mT
    frames, users, antennas = match.shape
    if observation.correlation is None:  # The antennas then share one K x K system.
        root = np.sqrt(observation.gain)[..., None]
        system = np.eye(users) + root * gram * root.swapaxes(1, 2)
        return np.asarray(root * np.linalg.solve(system, root * match))
    size, prior = users * antennas, observation.covariance
    system = (prior[:, :, :, None] * gram[:, :, None, :, None]).reshape(frames, size, size)
    target = (prior @ match[..., None]).reshape(frames, size, 1)
    return np.asarray(np.linalg.solve(np.eye(size) + system, target)).reshape(match.shape)


def _by_slots(observation: Observation, sent: Complexes, y: Complexes) -> Complexes:
    """The same as Ξ X* (I + Xᵀ Ξ X*)⁻¹ Yᵀ, whose system has the size of the samples."""
    (frames, users, slots), antennas = sent.shape, y.shape[1]
    if observation.correlation is None:
        weighted = observation.gain[..., None] * sent.conj()
        return np.asarray(weighted @ np.linalg.solve(np.eye(slots) + sent.mT @ weighted, y.mT))
    size = slots * antennas
    weighted = observation.covariance[:, :, :, None] * sent.conj()[:, :, None, :, None]
    system = (sent.mT @ weighted.reshape(frames, users, -1)).reshape(frames, size, size)
    whitened = np.linalg.solve(np.eye(size) + system, y.mT.reshape(frames, size, 1))
    return np.asarray(weighted.reshape(frames, -1, size) @ whitened).reshape(frames, users, -1)
