"""Which rank hosts which AP."""

import numpy as np

from apnet.core.arrays import Floats, Ints
from apnet.core.network import Network


def count_copies(aps: int, ranks: int) -> int:
    """Of the network. Each works on a batch of its own."""
    return -(-ranks // aps)


def place(network: Network, positions: Floats, ranks: int) -> list[list[int]]:
    """For each copy of the network, the rank of each AP. Copies share out the frames."""
    copies = count_copies(len(network), ranks)
    links = np.array(network.links, np.int64).reshape(-1, 2)
    placements = []
    for group in np.array_split(np.arange(ranks), copies):
        hosts = np.empty(len(network), np.int64)
        pending = [(np.arange(len(network)), group)]
        while pending:
            aps, members = pending.pop()
            if len(members) in (1, len(aps)):  # With a rank for each AP, rank i hosts AP i.
                hosts[aps] = members
                continue
            half = len(members) // 2
            first, second = _bisect(network, positions, links, aps, len(aps) * half // len(members))
            pending += [(first, members[:half]), (second, members[half:])]
        placements.append(hosts.tolist())
    return placements


def _bisect(
    network: Network, positions: Floats, links: Ints, aps: Ints, count: int
) -> tuple[Ints, Ints]:
    """Split off `count` APs, across the map or across the graph, whichever cuts fewer links."""
    end = aps[network.hops[aps[0], aps].argmax()]
    other_end = aps[network.hops[end, aps].argmax()]
    across_graph = network.hops[other_end, aps] - network.hops[end, aps]
    keys = (positions[aps, 1], positions[aps, 0], across_graph)

    def cut(order: Ints) -> int:
        side = np.zeros(len(network), np.int8)
        side[order[:count]], side[order[count:]] = 1, -1
        return int((side[links].prod(1) < 0).sum())

    best = min((aps[np.argsort(key, kind="stable")] for key in keys), key=cut)
    return np.sort(best[:count]), np.sort(best[count:])
