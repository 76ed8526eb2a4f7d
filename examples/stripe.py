"""A radio stripe: python -m apnet.run --receiver examples/stripe.py:Stripe --topology stripe"""

import numpy as np

from apnet.plugins import Estimate, InputError, Receiver, Send


class Stripe(Receiver):
    """Sequential MMSE: each AP refines the symbols' mean and covariance, and passes them on."""

    fuses_evidence = False

    def run(self, observation):
        ap, network, pilots = observation.ap, observation.network, observation.pilots
        if network.diameter != len(network) - 1:
            raise InputError("Stripe needs one unbroken chain of APs, such as --topology stripe.")
        chain = network.hops[network.hops.max(1).argmax()].argsort().tolist()
        place, y = chain.index(ap), observation.y_data
        (frames, antennas, slots), users = y.shape, pilots.shape[1]

        weighted = observation.gain[..., None] * pilots.conj()  # for uncorrelated antennas
        error = np.linalg.inv(weighted @ pilots.mT + np.eye(users))
        channel = (error @ weighted @ observation.y_pilot.mT).mT  # (F, M, K)
        noise = 1 + np.einsum("fkk,fk->f", error, observation.gain).real[:, None, None]

        state = np.tile(np.eye(users, users + slots, dtype=complex), (frames, 1, 1))  # [cov, mean]
        for turn in range(len(chain)):  # Down the stripe
            if turn == place:
                cov, mean = state[..., :users], state[..., users:]
                heard = channel @ cov @ channel.conj().mT + noise * np.eye(antennas)
                gain = np.linalg.solve(heard, channel @ cov).conj().mT
                state = state + gain @ np.concatenate([-channel @ cov, y - channel @ mean], 2)
            onward = chain[turn + 1 : turn + 2] if turn == place else []
            state = (yield Send(dict.fromkeys(onward, state))).get(chain[turn], state)

        bias = 1 - np.einsum("fkk->fk", state[..., :users]).real[..., None]
        symbols = state[..., users:] / bias
        for turn in range(len(chain) - 1, 0, -1):  # The last AP's estimates come back.
            back = [chain[turn - 1]] if turn == place else []
            symbols = (yield Send(dict.fromkeys(back, symbols))).get(chain[turn], symbols)
        yield Estimate(channel, -(abs(symbols[..., None] - observation.constellation.points) ** 2))
