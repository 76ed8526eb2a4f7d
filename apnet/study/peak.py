"""A host's peak memory, added up from the arrays that a batch holds in each of its stages."""

import math
from dataclasses import replace

from apnet.plugins.footprint import COMPLEX, REAL, Dimensions
from apnet.study.link_memory import forwarding_bytes, fusion_footprint, table_bytes, users_tracked
from apnet.study.point import Point
from apnet.transport.base import Transport
from apnet.world.signals import World

# Python's own objects, as measured.
PROCESS_BYTES = 200e6  # the interpreter with NumPy, Numba and the kernels
_AP_BYTES, _LINK_BYTES, _ARRAY_BYTES = 15e3, 2e3, 200


def copies(point: Point, transport: Transport) -> int:
    """Of the network. Each works on a batch of its own."""
    return -(-transport.size // point.world.aps)


def dimensions(world: World, frames: int) -> Dimensions:
    sizes = world.antennas, world.users, world.pilots, world.symbols
    return Dimensions(frames, *sizes, world.correlated, world.constellation)


def host_bytes(point: Point, transport: Transport, frames: int) -> float:
    """On the coordinator's host, with batches of so many frames."""
    world, networks = point.world, copies(point, transport)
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
    return sum(ranks) + transport.local * (PROCESS_BYTES + table_bytes(point) + objects)


def one_frame_bytes(aps: int, users: int, pilots: int, symbols: int) -> float:
    """The least that simulating takes: a drop's gains, and what the users send in one frame."""
    return users * (REAL * aps + max(COMPLEX * pilots, (2 * REAL + COMPLEX) * symbols))


def scored_pair_bytes(antennas: int) -> int:
    """The least that the coordinator needs for one AP, user and frame: a report, and its stack."""
    return REAL * (1 + antennas) + 4 * REAL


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
        links = fusion_footprint(self.point, size, self.split)
        # An exact sum holds a copy of the term and a payload, and ends with two of the total.
        summing = 0 if setup.fusion.cls.forwards_samples else REAL * own.summed * (2 + self.split)
        held = own.held + links.held + summing + self._clustering()
        # An AP that never waits for a round is done before the next one starts.
        at_once = running if setup.fusion.cls.uses_links else min(1, running)
        scratch = max(own.scratch, links.scratch, summing) * (running > 0)
        stages = (
            self._drawing(aps),
            aps * forwarding_bytes(self.point, size, self.drops),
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
