"""The memory that fusion takes: evidence, totals, the links' words and the network's tables."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from apnet.backhaul.codecs.axes import axes_of
from apnet.backhaul.codecs.compact import Compact
from apnet.backhaul.fusion.alone import Alone
from apnet.backhaul.fusion.alpha import Alpha
from apnet.backhaul.fusion.central import Central
from apnet.backhaul.fusion.consensus import Consensus
from apnet.backhaul.fusion.inbox import _FEW
from apnet.backhaul.fusion.pipelined import Pipelined
from apnet.backhaul.fusion.routed import Routed
from apnet.backhaul.samples import Raw
from apnet.draws import Frames
from apnet.network import Network
from apnet.point import Point
from apnet.receivers.footprint import REAL, Dimensions, Footprint
from apnet.terms import Form
from apnet.world.signals import World

_SAMPLED_USERS = 512


class Trees(NamedTuple):
    """In how many users' trees an AP is, on average."""

    users: float
    ends: float  # of those trees' links


def trees_of(point: Point) -> Trees | None:
    """None unless each user has a tree of its own."""
    fusion = point.setup.fusion
    if not isinstance(fusion, Routed):
        return None
    return _sample_trees(point.world, point.setup.networks[0], fusion.min_snr_db, fusion.max_hops)


def users_tracked(point: Point, drops: int) -> float:
    """By the average AP. With clusters, it has room for the most that one of the `drops` needs."""
    if not point.settings["clusters"] or not (trees := trees_of(point)):
        return point.world.users
    return min(point.world.users, 1 + trees.users + math.sqrt(2 * trees.users * math.log(drops)))


def fusion_footprint(point: Point, size: Dimensions, spread: bool) -> Footprint:
    """Of the average AP. Words that are `spread` over ranks lie at both ends of their link."""
    setup, network = point.setup, point.setup.networks[0]
    fusion, codec, reals = setup.fusion, setup.codec, _reals(point, size)
    word = size.lanes * REAL * size.sent * reals
    if isinstance(fusion, Raw):  # The centre has each AP's evidence, and what it decoded.
        return Footprint(word + size.frames * size.observation, word)
    if isinstance(fusion, Alone) or not reals:
        return Footprint(word, word)

    # The rest counts words. A payload is narrower than one, and a late link holds several.
    schedule = setup.receiver.schedule()
    fusions = schedule.fusions if schedule else math.inf
    payload = (point.settings["bits"] or 8) / 64
    under_way = payload * (1 + spread + min(network.lag, fusions * (point.settings["rounds"] or 1)))
    growing = fusions > 1  # A tree's new total lies beside the last one.
    said = isinstance(codec, Compact) or bool(point.settings["tolerance"])
    degrees = np.array([len(others) for others in network.neighbours])
    if trees := trees_of(point):
        ends = trees.ends / size.users
        indices = 2 / (size.symbols * reals)  # Two name each record.
        held = growing + ends * (1 + said + indices)
        held += 1 + ends * under_way if isinstance(fusion, Pipelined) else ends * under_way / 2
        scratch = 2.0
    elif isinstance(fusion, Central):
        held, scratch = growing + (2 - 2 / len(network)) * (1 + said) + payload, 2
    else:
        heard = codec.storage.itemsize / 64
        stacked = heard * degrees[degrees > _FEW].sum() / len(network)
        held = degrees.mean() * (heard + said + under_way + isinstance(fusion, Alpha)) + stacked
        scratch = 2 + degrees.max() * (heard + payload)
    total = not codec.carries_ratios  # Otherwise the total is the belief, which is scored.
    return Footprint(word * (1 + total + held), word * scratch)


def forwarding_bytes(point: Point, size: Dimensions, drops: int) -> float:
    """Under `raw`, the average AP's subtree of samples or priors, on their way to the centre."""
    network, fusion = point.setup.networks[0], point.setup.fusion
    if not isinstance(fusion, Raw):
        return 0
    samples = size.frames * 2 * size.antennas * (size.pilots + size.symbols) * fusion.bits
    priors = drops * size.users * (1 + size.correlated * size.antennas**2) * max(16, fusion.bits)
    depth = network.hops[np.arange(len(network)), network.centres].mean()
    return float((2 + depth) * max(samples, priors) / 8)


def table_bytes(point: Point) -> float:
    """What a rank knows of the whole network: its hops, and whose words each AP relays to whom."""
    networks = point.setup.networks
    hops = sum(network.hops.nbytes for network in networks.values())
    pairs = sum(len(others) ** 2 for others in networks[0].neighbours)
    # Finding the centres, or sending the tables to the ranks, makes a copy.
    return 2 * hops + isinstance(point.setup.fusion, Consensus) * pairs * (2 + 2 * REAL)


def _reals(point: Point, size: Dimensions) -> int:
    """Of one symbol, as fusion adds it up."""
    form, codec = point.setup.receiver.form(size.constellation), point.setup.codec
    if form is None:
        return 0
    if form is Form.GAUSSIAN:
        return 3
    if form is Form.RATIOS or (codec.carries_ratios and not isinstance(point.setup.fusion, Raw)):
        return size.ratios
    if isinstance(codec, Compact):
        return len(axes.cross) - 1 if (axes := axes_of(size.constellation)) else size.ratios
    return size.naturals


@lru_cache(maxsize=4)
def _sample_trees(world: World, network: Network, min_snr_db: float, max_hops: int | None) -> Trees:
    """Grow the trees of some of the first drop's users."""
    gain = world.deal(Frames.first_of(np.zeros(1, np.int64)), [0])().gain[0]
    gain = gain[:, :: -(-world.users // _SAMPLED_USERS)]
    roots = gain.argmax(0)
    depth = network.hops[:, roots]
    member = (gain >= 10 ** (min_snr_db / 10)) & (depth > 0) & (depth <= (max_hops or len(gain)))
    parents = np.array([network.next_hops(ap, roots) for ap in range(len(gain))])
    aps, users = np.nonzero(member)
    while len(aps):  # The APs on the way to the root relay.
        aps = parents[aps, users]
        new = (depth[aps, users] > 0) & ~member[aps, users]
        aps, users = aps[new], users[new]
        member[aps, users] = True
    links = member.sum(0).mean()  # Each member but the root has one toward the root.
    return Trees(world.users * (links + 1) / world.aps, world.users * 2 * links / world.aps)
