"""All that one AP knows of a batch of frames.

Axes: F frames, M antennas, K users, P pilot slots, T data slots, G distinct pilots.
"""

from dataclasses import dataclass, replace

import numpy as np

from apnet.constellation import Constellation
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.core.form import Form
from apnet.core.network import Network


@dataclass(frozen=True)
class Observation:
    """One AP's signals and priors, in units where noise and symbols have unit power.

    >>> seen = Observation(
    ...     y_pilot=np.ones((1, 2, 1)), y_data=np.ones((1, 2, 4)), sequences=np.ones((1, 1)),
    ...     pilot_index=np.zeros((1, 3), int), gain=np.full((1, 3), 10.0), correlation=None,
    ...     constellation=Constellation.named("qpsk"),
    ... )
    >>> seen.pilots.shape, seen.covariance.shape
    ((1, 3, 1), (1, 3, 2, 2))
    """

    y_pilot: Complexes  # (F, M, P)
    y_data: Complexes  # (F, M, T)
    sequences: Complexes  # (G, P): the distinct pilots, orthogonal to each other
    pilot_index: Ints  # (F, K): which of them each user sends
    gain: Floats  # (F, K): each user's mean SNR per antenna
    correlation: Complexes | None  # (F, K, M, M), of trace M; None if antennas are uncorrelated
    constellation: Constellation
    interference: Complexes | None = None  # (F, G, M, M): from users left out, by their pilot
    ap: int = 0  # this AP's number
    network: Network | None = None  # the backhaul, as it is in the first iteration
    true_channel: Complexes | None = None  # (F, M, K), only for a bound that needs it
    true_symbols: Ints | None = None  # (F, K, T) places in the constellation, likewise
    preferred_form: Form = Form.NATURAL  # evidence in this form saves the codec a conversion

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
        channel, symbols = self.true_channel, self.true_symbols
        if channel is not None:
            channel = np.where(nobody[:, None], 0, channel.mT[frame, users].mT)
        return replace(
            self,
            pilot_index=self.pilot_index[frame, users],
            gain=np.where(nobody, 0, self.gain[frame, users]),
            correlation=None if self.correlation is None else self.correlation[frame, users],
            interference=np.asarray(interference, complex),
            true_channel=channel,
            true_symbols=None if symbols is None else symbols[frame, users],
        )
