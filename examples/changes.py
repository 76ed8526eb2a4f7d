"""A batched codec: python -m apnet.run --receiver vbep --codec examples/changes.py:Changes"""

import numpy as np

from apnet.plugins import Codec


class Changes(Codec):
    """One bit a point, for whether it is within `margin` nats of the most likely one.

    A user's bits are sent only when they have changed, so this suits links that lose nothing.
    """

    margin: float = 2.0
    batched = True

    def __post_init__(self):
        self.last_sent = True  # At first the far end takes every point to be as likely.

    def encode(self, tables):
        bits = (tables > -self.margin).reshape(len(tables), -1)  # (N, T S)
        lengths, width = np.zeros(len(bits), int), bits.shape[1]
        lengths[np.flatnonzero(bits != self.last_sent) // width] = width
        self.last_sent = bits
        return bits, lengths

    def decode(self, data, shape):
        return data.reshape(shape) * np.float32(3 * self.margin)
