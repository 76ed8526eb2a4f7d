"""All that one AP knows of a batch of frames.

Axes: F frames, M antennas, K users, P pilot slots, T data slots, G distinct pilots.
"""

from dataclasses import dataclass, replace

import numpy as np

from apnet.arrays import Complexes, Floats, Ints
from apnet.constellation import Constellation


@dataclass(frozen=True)
class Observation:
    """One AP's signals and priors, in units where noise and symbols have unit power."""

    y_pilot: Complexes  # (F, M, P)
    y_data: Complexes  # (F, M, T)
    sequences: Complexes  # (G, P): the distinct pilots, orthogonal to each other
    pilot_index: Ints  # (F, K): which of them each user sends
    gain: Floats  # (F, K): each user's mean SNR per antenna
    correlation: Complexes | None  # (F, K, M, M), of trace M; None if antennas are uncorrelated
    constellation: Constellation
    interference: Complexes | None = None  # (F, G, M, M): from users left out, by their pilot

    @property
    def pilots(self) -> Complexes:
        """(F, K, P): what each user sends in the pilot slots."""
        return self.sequences[self.pilot_index]

    @property
    def covariance(self) -> Complexes:
        """(F, K, M, M): the channel prior Ξ, which may be singular."""
        identity = np.eye(self.y_data.shape[1], dtype=complex)
        shape = identity if self.correlation is None else self.correlation
        return np.asarray(self.gain[..., None, None] * shape, complex)

    def of_users(self, users: Ints) -> Observation:
        """Track only `users` (F, n), and take the rest as noise. An entry of -1 is nobody."""
        frame, nobody = np.arange(len(users))[:, None], users < 0
        others = np.pad(self.gain, [(0, 0), (0, 1)])
        others[frame, users] = 0
        antennas = self.y_data.shape[1]
        shape = (len(users), len(self.sequences))
        if self.correlation is None:
            power = np.zeros(shape)
            np.add.at(power, (frame, self.pilot_index), others[:, :-1])
            interference = power[..., None, None] * np.eye(antennas, dtype=complex)
        else:
            interference = np.zeros((*shape, antennas, antennas), complex)
            covariance = others[:, :-1, None, None] * self.correlation
            np.add.at(interference, (frame, self.pilot_index), covariance)
        return replace(
            self,
            pilot_index=self.pilot_index[frame, users],
            gain=np.where(nobody, 0, self.gain[frame, users]),
            correlation=None if self.correlation is None else self.correlation[frame, users],
            interference=np.asarray(interference, complex),
        )
