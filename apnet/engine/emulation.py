"""The only loop over rounds: it runs the APs that one process hosts, on one batch of frames."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from apnet.algebra.draws import Frames
from apnet.backhaul.links import OutgoingLinks
from apnet.backhaul.meter import Meter
from apnet.core.arrays import Complexes, Floats, Ints
from apnet.core.network import Network
from apnet.core.packet import Packets
from apnet.engine.memory import on_deep_stack
from apnet.engine.node import Node, Result, access_point, forwarder
from apnet.engine.setup import Setup
from apnet.errors import OUT_OF_STEP, ApError, InputError
from apnet.lanes import layout
from apnet.metrics.scoring import Score, Scorer
from apnet.plugins.port import Port, Round
from apnet.transport.base import FINISHED, LinkPacket, Transport
from apnet.world.signals import Signals

_ANTENNAS_ON_ANY_STACK = 8


class Truth(NamedTuple):
    """Those parts of `Signals` that are saved beside the estimates."""

    channels: dict[int, Complexes] | None
    symbols: Ints | None
    scale: Floats


class Report(NamedTuple):
    """What one process tells the coordinator of a batch."""

    scores: dict[int, Score]
    meter: Meter
    # The same from every process: the AP whose decisions count, and the best SNR. Both (F, K).
    servers: Ints
    snr: Floats
    truth: Truth | None  # if the estimates are kept


def emulate(
    setup: Setup, frames: Frames, signals: Signals, hosts: Sequence[int], transport: Transport
) -> Report:
    """`hosts` gives each AP's rank."""
    work = partial(_run_rounds, setup, frames, signals, hosts, transport)
    antennas = next(iter(signals.observations.values())).y_data.shape[1]
    return work() if antennas <= _ANTENNAS_ON_ANY_STACK else on_deep_stack(work)


def _run_rounds(
    setup: Setup, frames: Frames, signals: Signals, hosts: Sequence[int], transport: Transport
) -> Report:
    hosted = [ap for ap, rank in enumerate(hosts) if rank == transport.rank]
    batch = _Batch(setup, frames, signals, hosted)
    links = setup.link_model.links
    peers = sorted({hosts[other] for ap in hosted for other in links[ap]} - {transport.rank})
    inboxes: dict[int, Packets | None] = dict.fromkeys(hosted)
    while True:
        sent = {ap: batch.advance(ap, inboxes.pop(ap)) for ap in hosted}
        stage, *others = set(batch.stages.values())
        if others:
            raise InputError(OUT_OF_STEP)
        arriving: dict[int, Packets] = {ap: {} for ap in hosted}
        outgoing: dict[int, list[LinkPacket]] = {peer: [] for peer in peers}
        for source, packets in sent.items():
            for target, packet in (packets or {}).items():
                if target in arriving:
                    arriving[target][source] = packet
                else:
                    outgoing[hosts[target]].append((source, target, packet))
        for source, target, packet in transport.swap(outgoing, stage):
            arriving[target][source] = packet
        if stage == FINISHED:
            return batch.report()
        inboxes.update(arriving)
        sent.clear()  # So that a payload is freed once it is read, not a round later.


class _Batch:
    """The hosted nodes, and what stands around them: their links and their scorers."""

    def __init__(self, setup: Setup, frames: Frames, signals: Signals, hosted: list[int]) -> None:
        self.setup, self.signals = setup, signals
        # A frame with a prior of its own counts as a drop, and pays for its own set-up.
        drops = np.arange(len(frames.drop)) if signals.priors_vary else frames.drop
        _, self.first_frames, self.drop_of = np.unique(drops, True, True)
        self.opens_drop = (frames.number == 0) | signals.priors_vary
        self.meter = Meter(len(frames.drop))
        self.nodes = {ap: self._node(ap) for ap in hosted}
        self.links = {ap: OutgoingLinks(ap, setup.link_model, frames, self.meter) for ap in hosted}
        self.stages: dict[int, int] = {}  # the kind of round that each AP has come to
        self.iterations = dict.fromkeys(hosted, 0)
        self.sent = None if signals.symbols is None else layout.pack(signals.symbols)
        self.scorers: dict[int, Scorer] = {}
        self.servers = {network: self._servers(network) for network in setup.networks.values()}

    def advance(self, ap: int, inbox: Packets | None) -> Packets | None:
        """Run an AP up to its next round: the packets that then leave it, or None at its end."""
        node = self.nodes[ap]
        try:
            event = node.send(inbox)
            while not isinstance(event, Round):
                self._score(event)
                self.iterations[ap] += event.ap == ap
                event = next(node)
        except StopIteration:
            self.stages[ap] = FINISHED
            return None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise ApError(f"AP {ap} failed: {type(error).__name__}: {error}") from error
        self.stages[ap] = event.service.value
        return self.links[ap].carry(event, self.iterations[ap])

    def report(self) -> Report:
        for links in self.links.values():
            links.flush()
        signals, keep = self.signals, self.setup.keep_estimates
        scores = {ap: scorer.finish(keep) for ap, scorer in self.scorers.items()}
        network = self.setup.network_at(max(self.iterations.values()) - 1)
        snr = self._live_gain(network).max(1)[self.drop_of]
        truth = Truth(signals.channels, signals.symbols, signals.scale) if keep else None
        return Report(scores, self.meter, self.servers[network], snr, truth)

    def _node(self, ap: int) -> Node:
        setup, seen = self.setup, self.signals.observations[ap]
        batch = self.drop_of, self.first_frames, self.opens_drop, setup.schedule.fusions
        port = Port(ap, setup.networks[0], setup.codec, seen.constellation, seen.gain, *batch)
        start = partial(setup.start_receiver, self.signals)
        if setup.fusion.cls.forwards_samples:
            return forwarder(seen, port, start, setup.fusion)
        return access_point(seen, port, start, setup.fusion, setup.networks)

    def _score(self, result: Result) -> None:
        ap, signals = result.ap, self.signals
        if ap not in self.scorers:
            # A channel that a bound was told is no estimate.
            is_told = self.setup.receiver.cls.needs_truth == "channel"
            channel = None if is_told or signals.channels is None else signals.channels[ap]
            self.scorers[ap] = Scorer(
                ap, signals.observations[ap], result.users, channel, signals.symbols, self.sent
            )
        scorer = self.scorers[ap]
        scorer.record(result.estimate, self.servers[self.setup.network_at(scorer.iterations)])

    def _servers(self, network: Network) -> Ints:
        by_drop = self.setup.fusion.traits.deciding_aps(network, self._live_gain(network))
        return np.asarray(by_drop[self.drop_of])

    def _live_gain(self, network: Network) -> Floats:
        gain = self.signals.gain[self.first_frames]
        gain[:, ~network.live] = -1
        return gain
