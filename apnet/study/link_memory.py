"""The memory that fusion takes: evidence, totals, the links' messages and the network's tables."""

import math
from functools import lru_cache

import numpy as np

from apnet.algebra.draws import Frames
from apnet.core.form import Form
from apnet.plugins.footprint import REAL, Dimensions, Footprint, MessageSizes, Trees
from apnet.study.point import Point


def users_tracked(point: Point, drops: int) -> float:
    """By the average AP. With clusters, it has room for the most that one of the `drops` needs."""
    if not point.settings["clusters"] or not (trees := _trees(point)):
        return point.world.users
    return min(point.world.users, 1 + trees.users + math.sqrt(2 * trees.users * math.log(drops)))


def fusion_footprint(point: Point, size: Dimensions, split: bool) -> Footprint:
    """Of the average AP. Messages that are `split` over ranks lie at both ends of their link."""
    setup, network, settings = point.setup, point.setup.networks[0], point.settings
    fusion, codec, reals = setup.fusion.traits, setup.codec.traits, _reals(point, size)
    message = size.lanes * REAL * size.sent * reals
    if not (fusion.uses_codec and reals):  # A centre that is sent samples holds those too.
        return Footprint(
            message + fusion.forwards_samples * size.frames * size.observation, message
        )
    payload, rounds = (
        (settings["bits"] or 8) / 64,
        setup.schedule.fusions * (settings["rounds"] or 1),
    )
    trees = _trees(point)
    sizes = MessageSizes(
        received=codec.received_dtype().itemsize / 64,
        kept=codec.keeps_last_sent(),
        payload=payload,
        under_way=payload * (1 + split + min(network.lag, rounds)),
        last_total=setup.schedule.fusions > 1,
        tree_ends=trees.ends / size.users if trees else 0,
        indices=2 / (size.symbols * reals),
    )
    held, scratch, _ = fusion.messages_held(network, sizes)
    total = not codec.carries_tables  # Otherwise the total is the belief, which is scored.
    return Footprint(message * (1 + total + held), message * scratch)


def forwarding_bytes(point: Point, size: Dimensions, drops: int) -> float:
    """The average AP's subtree of samples or priors, if those are on their way to the centre."""
    if not point.setup.fusion.cls.forwards_samples:
        return 0
    network, bits = point.setup.networks[0], point.settings["bits"] or 64
    samples = size.frames * 2 * size.antennas * (size.pilots + size.symbols) * bits
    priors = drops * size.users * (1 + size.correlated * size.antennas**2) * max(16, bits)
    depth = network.hops[np.arange(len(network)), network.centres].mean()
    return float((2 + depth) * max(samples, priors) / 8)


def table_bytes(point: Point) -> float:
    """What a rank knows of the whole network. Finding the centres makes a copy of the hops."""
    networks = point.setup.networks
    hops = sum(network.hops.nbytes for network in networks.values())
    return 2 * hops + point.setup.fusion.traits.table_bytes(networks[0])


def _reals(point: Point, size: Dimensions) -> int:
    """Of one symbol, as fusion adds it up."""
    setup = point.setup
    if (form := setup.receiver.cls.form_for(size.constellation)) is None:
        return 0
    if form is Form.NATURAL and setup.fusion.cls.forwards_samples:
        return size.naturals
    return setup.codec.traits.summand_count(form, size.constellation)


@lru_cache(maxsize=1)
def _trees(point: Point) -> Trees | None:
    if not (fusion := point.setup.fusion.traits).takes_clusters:
        return None
    gain = point.world.scatter(Frames.first_of(np.zeros(1, np.int64)), [0])().gain[0]
    return fusion.trees_per_ap(point.setup.networks[0], gain)
