"""A tree for each user, rooted at its strongest AP, over the APs that hear it.

The trees are set up once a drop, by messages that are counted like any others:
1. Up the spanning tree goes each user's best SNR so far, and the AP that has it.
2. Down comes each user's root. Every AP now knows its own and its neighbours' next hops.
3. From the farthest APs inward, each tells its next hop whether it is in a user's tree: it is if
   it receives the user well enough, or relays for an AP that does.
"""

from dataclasses import dataclass

import numpy as np

from apnet.backhaul.bitstream import bits_for, pack_table, unpack_table
from apnet.backhaul.spanning import broadcast, gather
from apnet.core.arrays import Bools, Bytes, Floats, Ints
from apnet.core.network import Network
from apnet.core.packet import Packet
from apnet.lanes.layout import LANES
from apnet.lanes.records import record_of
from apnet.plugins.footprint import Trees
from apnet.plugins.fusion import Fusion
from apnet.plugins.link import MessageLayout, Role, partial_layout
from apnet.plugins.port import Port, Round, Rounds, Service

# SNRs are compared in steps of 1.5 dB, from -60 dB up.
_SNR_BITS, _SNR_STEP_DB, _LOWEST_SNR_DB = 7, 1.5, -60.0
_SAMPLED_USERS = 512


@dataclass(frozen=True)
class UserTrees:
    """What one AP knows of the trees. Arrays over D drops are those of the batch."""

    port: Port
    levels: int  # the most hops from any root
    links: list[tuple[int, Role, int, Bools]]  # neighbour, own role, child's level, users (D, K)
    places: Ints  # (D, K): where each user lies in this AP's evidence
    tracked: Ints | None  # (F, n): with clusters, the users that lie there; -1 for nobody

    def select(self, users: Bools) -> tuple[MessageLayout, Ints]:
        """The layout and records of `users` (D, K), in an order that both ends of a link share."""
        drop_of, count = (
            self.port.drop_of,
            (users if self.tracked is None else self.tracked).shape[1],
        )
        frame, user = np.nonzero(users[drop_of])
        # Eight frames of one drop then fill a row, which moves in one piece.
        order = np.lexsort((user, frame // LANES))
        frame, user = frame[order], user[order]
        records = record_of(frame, self.places[drop_of[frame], user], count)
        return partial_layout(frame, self.port.frames), records


@dataclass
class OnUserTrees(Fusion):
    """What the rules on users' own trees share."""

    min_snr_db: float
    max_hops: int | None
    clusters: bool

    linear = takes_clusters = in_lanes = True

    def grow_trees(self, port: Port) -> Rounds[UserTrees]:
        levels, snr_db = self._levels(port.network), _decibels(port.gain[port.first_frames])
        roots = yield from _elect(port, snr_db)
        depth = port.network.hops[port.ap, roots]
        member = (depth == 0) | ((snr_db >= self.min_snr_db) & (depth <= levels))
        links = yield from _join(port, roots, member, levels)
        if not self.clusters:
            everybody = np.broadcast_to(np.arange(member.shape[1]), member.shape)
            return UserTrees(port, levels, links, everybody, None)
        ranked = np.argsort(~member, axis=1, kind="stable")[:, : max(1, member.sum(1).max())]
        tracked = np.where(np.take_along_axis(member, ranked, 1), ranked, -1)
        return UserTrees(port, levels, links, member.cumsum(1) - 1, tracked[port.drop_of])

    @classmethod
    def counts_once_on(cls, network: Network) -> bool:
        return True

    def deciding_aps(self, network: Network, gain: Floats) -> Ints:
        """Each user's strongest AP, or its root if the limits shut that AP out.

        The two can differ, as the SNRs that elect the root are rounded.
        """
        strongest, best = gain.argmax(1), _decibels(gain.max(1))
        same_part = network.centres[:, None] == network.centres[strongest][:, None]
        roots = np.where(same_part, _steps(_decibels(gain)), -1).argmax(1)
        too_far = network.hops[strongest, roots] > self._levels(network)
        return np.asarray(np.where(too_far | (best < self.min_snr_db), roots, strongest))

    def trees_per_ap(self, network: Network, gain: Floats) -> Trees:
        """Going by the trees of some of the users, grown in one place."""
        aps, users = gain.shape
        gain = gain[:, :: -(-users // _SAMPLED_USERS)]
        roots = gain.argmax(0)
        depth = network.hops[:, roots]
        member = (
            (_decibels(gain) >= self.min_snr_db) & (depth > 0) & (depth <= self._levels(network))
        )
        parents = np.array([network.next_hops(ap, roots) for ap in range(aps)])
        joining, user = np.nonzero(member)
        while len(joining):  # The APs on the way to the root relay.
            joining = parents[joining, user]
            new = (depth[joining, user] > 0) & ~member[joining, user]
            joining, user = joining[new], user[new]
            member[joining, user] = True
        links = member.sum(0).mean()  # Each member but the root has one toward the root.
        return Trees(users * (links + 1) / aps, users * 2 * links / aps)

    def _levels(self, network: Network) -> int:
        return min(network.diameter, self.max_hops or network.diameter)


def _decibels(gain: Floats) -> Floats:
    return 10 * np.log10(np.maximum(gain, 1e-300))


def _steps(snr_db: Floats) -> Floats:
    return np.rint((snr_db - _LOWEST_SNR_DB) / _SNR_STEP_DB).clip(0, 2**_SNR_BITS - 1)


def _elect(port: Port, snr_db: Floats) -> Rounds[Ints]:
    """Each drop's and user's strongest AP; the lowest of those that are within a step."""
    network, aps, users = port.network, len(port.network), snr_db.shape[1]
    # One number holds the SNR and the AP, so that the largest is the lowest of the strongest.
    best = _steps(snr_db).astype(np.int64) * aps + aps - 1 - port.ap

    def candidates(ap: int) -> tuple[Ints, int]:
        """The APs that may lie below `ap`, and the bits of an SNR with the name of one of them."""
        beyond = network.hops[network.centres[ap]] == network.depth(ap) + network.hops[ap]
        return np.flatnonzero(beyond), _SNR_BITS + bits_for(int(beyond.sum()))

    def keep_best(payloads: list[Bytes]) -> Packet:
        for child, payload in zip(network.children(port.ap), payloads, strict=True):
            names, width = candidates(child)
            place, step = np.divmod(unpack_table(payload, best.shape, width), 2**_SNR_BITS)
            np.maximum(best, step * aps + aps - 1 - names[place], out=best)
        names, width = candidates(port.ap)
        table = np.searchsorted(names, aps - 1 - best % aps) * 2**_SNR_BITS + best // aps
        return Packet(pack_table(table, width), port.opens_drop * users * width)

    yield from gather(port, keep_best, Service.SET_UP)
    ap_bits = max(1, bits_for(aps))
    winners = pack_table(aps - 1 - best % aps, ap_bits)
    winners = yield from broadcast(port, winners, port.opens_drop * users * ap_bits, Service.SET_UP)
    return unpack_table(winners, best.shape, ap_bits)


def _join(
    port: Port, roots: Ints, member: Bools, levels: int
) -> Rounds[list[tuple[int, Role, int, Bools]]]:
    """Add to `member` the users that this AP relays, and list what each of its links carries."""
    ap, network = port.ap, port.network
    neighbours = network.neighbours[ap]
    depth, parent = network.hops[ap, roots], network.next_hops(ap, roots)
    below = {n: network.next_hops(n, roots) == ap for n in neighbours}
    links = []
    for level in range(levels, 0, -1):
        packets = {}
        for neighbour in neighbours:
            asked = (depth == level) & (parent == neighbour)
            joining = asked & member
            if joining.any():
                # A drop in which it joins no tree needs no message.
                sends = joining.any(1)
                bits = (asked.sum(1) * sends)[port.drop_of] * port.opens_drop
                payload = np.packbits(joining[asked & sends[:, None]])
                packets[neighbour] = Packet(payload, bits, sends[port.drop_of])
                links.append((neighbour, Role.CHILD, level, joining))
        arrived = yield Round(packets, Service.SET_UP)
        for neighbour, packet in sorted(arrived.items()):
            assert packet.sent is not None
            asked = below[neighbour] & (depth == level - 1) & packet.sent[port.first_frames, None]
            joining = np.zeros_like(member)
            joining[asked] = np.unpackbits(packet.payload, count=int(asked.sum()))
            member |= joining
            links.append((neighbour, Role.PARENT, level, joining))
    return links
