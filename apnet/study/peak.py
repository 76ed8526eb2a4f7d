"""A host's peak memory, added up from the arrays that a batch holds in each of its stages."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from apnet.algebra.draws import Frames
from apnet.core.form import Form
from apnet.engine.placement import count_copies
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint, MessageSizes, Trees
from apnet.study.point import Point
from apnet.transport.base import Transport
from apnet.world.signals import World

# Python's own objects, as measured.
PROCESS_BYTES = 200e6  # the interpreter with NumPy, Numba and the kernels
_AP_BYTES, _LINK_BYTES, _ARRAY_BYTES = 15e3, 2e3, 200


def dimensions(world: World, frames: int) -> Dimensions:
    sizes = world.antennas, world.users, world.pilots, world.symbols
    return Dimensions(frames, *sizes, world.correlated, world.constellation)


def host_bytes(point: Point, transport: Transport, frames: int) -> float:
    """On the coordinator's host, with batches of so many frames."""
    world, networks = point.world, count_copies(point.world.aps, transport.size)
    batch = _Batch(point, frames, networks, split=transport.size > networks)
    aps = world.aps * networks / transport.size
    ranks = [batch.rank_bytes(aps, running=aps)] * transport.local
    if point.setup.fusion.cls.forwards_samples:  # A copy's centre runs every AP's receiver.
        centres = math.ceil(networks * transport.local / transport.size)
        ranks = [batch.rank_bytes(world.aps, running=world.aps)] * centres
        ranks += [batch.rank_bytes(aps, running=0)] * (transport.local - centres)
        aps = world.aps
    # The coordinator has the last reports until the next are in, and a capture's every AP.
    ranks[0] += batch.follows_another * (world.aps * networks - aps) * batch.score
    ranks[0] = max(ranks[0], batch.signals(aps) + batch.tallying(world.aps * networks))
    ranks[0] += (point.settings["capture"] is not None) * batch.signals(world.aps)
    links = len(point.setup.networks[0].links)
    objects = (world.aps * _AP_BYTES + links * _LINK_BYTES) * networks / transport.size
    return sum(ranks) + transport.local * (PROCESS_BYTES + _table_bytes(point) + objects)


class _Batch:
    """All sizes are in bytes, and for the whole batch."""

    def __init__(self, point: Point, frames: int, networks: int, split: bool) -> None:
        world = self.world = point.world
        total = int(world.drop_lengths.sum())
        self.point, self.split, self.frames = point, split, min(frames, total)
        self.follows_another = total > frames * networks
        # A batch may begin within a drop.
        length, inside = total / world.drops, total > frames and frames % world.frames != 0
        self.drops = min(world.drops, math.ceil(self.frames / length) + inside)
        self.drops = self.frames if world.priors_vary else self.drops
        self.whole = dimensions(world, self.frames)
        self.tracked = replace(self.whole, users=users_tracked(point, self.drops))
        self.sequences = min(world.pilots, world.users)
        if point.settings["pilot_assignment"] == "random":
            self.sequences = world.pilots
        self.detects = point.setup.receiver.cls.uses_links
        self.iterations = point.setup.schedule.iterations

    def rank_bytes(self, aps: float, running: float) -> float:
        """Of a rank that has the signals of `aps`, and the receivers of `running` of them."""
        setup, size = self.point.setup, self.tracked
        own = setup.receiver.traits.memory_footprint(size)
        links = _fusion_footprint(self.point, size, self.split)
        # An exact sum holds a copy of the term and a payload, and ends with two of the total.
        summing = 0 if setup.fusion.cls.forwards_samples else REAL * own.summed * (2 + self.split)
        held = own.held + links.held + summing + self._clustering()
        # An AP that never waits for a round is done before the next one starts.
        at_once = running if setup.fusion.cls.uses_links else min(1, running)
        scratch = max(own.scratch, links.scratch, summing) * (running > 0)
        stages = (
            self._drawing(aps),
            aps * _forwarding_bytes(self.point, size, self.drops),
            running * self._scorer() + at_once * held + scratch,
            running * (self._scorer() + self.score),
        )
        return self.signals(aps) + max(stages) + self.follows_another * running * self.score

    def signals(self, aps: float) -> float:
        sequences = COMPLEX * self.sequences * self.world.pilots
        return self._frames(aps) + self._priors(aps) + sequences

    @property
    def score(self) -> float:
        """What one AP reports: five sums for each user, and its estimates if they are kept."""
        size = self.whole
        user = REAL * (1 + size.antennas + 3 * self.detects)
        user += self.point.setup.keep_estimates * (2 * size.vector + self._decisions)
        return self.frames * (size.users * user + 2 * REAL * self.iterations)

    def tallying(self, reporting: int) -> float:
        """The reports of so many APs, and those of one batch stacked, to be added up or saved."""
        size = self.whole
        saved = self.point.setup.keep_estimates * (4 * size.vector + self._decisions)
        stacked = size.users * max(4 * REAL, saved) + 3 * REAL * self.iterations
        return reporting * self.score + self.frames * self.world.aps * stacked

    @property
    def _decisions(self) -> int:
        return self.detects * REAL * self.world.symbols

    def _frames(self, aps: float) -> float:
        """Samples, channels and symbols. The frames of several drops each get their priors."""
        size = self.whole
        ap = size.observation - size.correlation + size.users * (size.vector - REAL)
        priors = (self.drops > 1) * (aps * size.correlation + REAL * self.world.aps * size.users)
        return self.frames * (aps * ap + REAL * size.sent + priors)

    def _priors(self, aps: float) -> float:
        """Each drop's gains at all APs, and its correlations with their roots."""
        gains = REAL * self.world.aps * self.world.users
        return self.drops * (gains + 2 * aps * self.whole.correlation)

    def _drawing(self, aps: float) -> float:
        """What simulating needs besides the signals, with those of the batch before."""
        size, settings = self.whole, self.point.settings
        # One after the other: the fading's scales, the pilots, and the symbols with their draws.
        user = max(REAL * aps, COMPLEX * size.pilots, (REAL + COMPLEX) * size.symbols)
        sending = self.frames * size.users * user
        shadowing = bool(settings["shadowing_db"]) * 3 * REAL * self.world.aps * size.users
        shadowing += bool(settings["shadowing_distance_m"]) * 2 * REAL * size.users**2
        before = self._frames(aps) + (self.world.drops > 1) * self._priors(aps)
        # Shadowing is over before the frames are drawn.
        drawing = max(sending, self.drops * shadowing - self._frames(aps))
        return drawing + self.follows_another * before

    def _scorer(self) -> float:
        """One AP's last estimate, the truth in lanes, and its errors in each iteration."""
        size = self.tracked
        belief = self.detects * REAL * size.sent * size.ratios
        sent = bool(self.point.settings["clusters"]) * REAL * size.sent
        course = 2 * self.iterations * (REAL * size.lanes + _ARRAY_BYTES)
        return size.lanes * (size.users * 2 * (size.vector + REAL) + belief + sent) + course

    def _clustering(self) -> float:
        """With clusters, an AP has its users' priors again, and the interference on each pilot."""
        if not self.point.settings["clusters"]:
            return 0
        interference = COMPLEX * self.sequences * self.world.antennas**2
        return self.frames * (self.tracked.correlation + interference)


def users_tracked(point: Point, drops: int) -> float:
    """By the average AP. With clusters, it has room for the most that one of the `drops` needs."""
    if not point.settings["clusters"] or not (trees := _trees(point)):
        return point.world.users
    return min(point.world.users, 1 + trees.users + math.sqrt(2 * trees.users * math.log(drops)))


def _fusion_footprint(point: Point, size: Dimensions, split: bool) -> Footprint:
    """Of the average AP. Messages that are `split` over ranks lie at both ends of their link."""
    setup, network, settings = point.setup, point.setup.networks[0], point.settings
    fusion, codec, reals = setup.fusion.traits, setup.codec.traits, _reals(point, size)
    message = size.lanes * REAL * size.sent * reals
    if not (fusion.uses_codec and reals):  # A centre that is sent samples holds those too.
        samples = fusion.forwards_samples * size.frames * size.observation
        return Footprint(message + samples, message)
    payload = (settings["bits"] or 8) / 64
    rounds = setup.schedule.fusions * (settings["rounds"] or 1)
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


def _forwarding_bytes(point: Point, size: Dimensions, drops: int) -> float:
    """The average AP's subtree of samples or priors, if those are on their way to the centre."""
    if not point.setup.fusion.cls.forwards_samples:
        return 0
    network, bits = point.setup.networks[0], point.settings["bits"] or 64
    samples = size.frames * 2 * size.antennas * (size.pilots + size.symbols) * bits
    priors = drops * size.users * (1 + size.correlated * size.antennas**2) * max(16, bits)
    depth = network.hops[np.arange(len(network)), network.centres].mean()
    return float((2 + depth) * max(samples, priors) / 8)


def _table_bytes(point: Point) -> float:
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
