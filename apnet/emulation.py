"""The only loop over rounds: it runs the APs that one process hosts, on one batch of frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from apnet.algebra import layout
from apnet.arrays import Complexes, Floats, Ints
from apnet.backhaul.codecs.base import Codec
from apnet.backhaul.fusion.base import Fusion
from apnet.backhaul.fusion.routed import Routed
from apnet.backhaul.links import Wires, Wiring
from apnet.backhaul.meter import Meter
from apnet.backhaul.port import Port, Round
from apnet.backhaul.samples import Raw
from apnet.draws import Frames
from apnet.errors import OUT_OF_STEP, ApError, InputError
from apnet.memory import on_deep_stack
from apnet.network import Network
from apnet.node import Node, Result, StartReceiver, access_point, forwarder
from apnet.packet import Packets
from apnet.receivers.base import Bound, Receiver
from apnet.scoring import Score, Scorer
from apnet.terms import Form
from apnet.transport.base import Letter, Transport
from apnet.world.signals import Signals

_ANTENNAS_ON_ANY_STACK = 8


@dataclass(frozen=True)
class Setup:
    """How one point's APs work and are linked."""

    receiver: Receiver
    fusion: Fusion | Raw
    codec: Codec
    networks: dict[int, Network]  # by the iterations done when each takes over, from 0
    wiring: Wiring
    keep_estimates: bool
    fusions: int  # that the receiver asks for in a frame

    def network_at(self, iteration: int) -> Network:
        last = max(self.networks)  # There is one failure at most.
        return self.networks[last if iteration >= last else 0]

    def scored_at(self, hosted: Sequence[int]) -> list[int]:
        """The APs whose channels the `hosted` ones estimate, and those themselves."""
        if not isinstance(self.fusion, Raw):
            return list(hosted)
        collected = np.flatnonzero(np.isin(self.networks[0].centres, hosted))
        return sorted({*hosted, *collected.tolist()})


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
    links = setup.wiring.links
    peers = sorted({hosts[other] for ap in hosted for other in links[ap]} - {transport.rank})
    inboxes: dict[int, Packets | None] = dict.fromkeys(hosted)
    while True:
        sent = {ap: batch.advance(ap, inboxes.pop(ap)) for ap in hosted}
        finished = [packets is None for packets in sent.values()]
        if any(finished) != all(finished):
            raise InputError(OUT_OF_STEP)
        arriving: dict[int, Packets] = {ap: {} for ap in hosted}
        mail: dict[int, list[Letter]] = {peer: [] for peer in peers}
        for source, packets in sent.items():
            for target, packet in (packets or {}).items():
                if target in arriving:
                    arriving[target][source] = packet
                else:
                    mail[hosts[target]].append((source, target, packet))
        for source, target, packet in transport.swap(mail, last=finished[0]):
            arriving[target][source] = packet
        if finished[0]:
            return batch.report()
        inboxes.update(arriving)
        sent.clear()  # So that a payload is freed once it is read, not a round later.


class _Batch:
    """The hosted nodes, and what stands around them: their links and their scorers."""

    def __init__(self, setup: Setup, frames: Frames, signals: Signals, hosted: list[int]) -> None:
        self.setup, self.signals = setup, signals
        _, self.samples, self.drop_of = np.unique(frames.drop, True, True)
        self.opens_drop = frames.number == 0
        self.meter = Meter(len(frames.drop))
        self.truth = Truth(signals.channels, signals.symbols, signals.scale)
        start = _starter(setup, signals)
        if isinstance(setup.receiver, Bound) and setup.receiver.needs == "channel":
            self.signals = replace(signals, channels=None)  # What it is told is no estimate.
        self.nodes = {ap: self._node(ap, start) for ap in hosted}
        self.wires = {ap: Wires(ap, setup.wiring, frames, self.meter) for ap in hosted}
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
            return None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise ApError(f"AP {ap} failed: {type(error).__name__}: {error}") from error
        return self.wires[ap].carry(event, self.iterations[ap])

    def report(self) -> Report:
        for wires in self.wires.values():
            wires.settle()
        labels = next(iter(self.signals.observations.values())).constellation.labels
        keep = self.setup.keep_estimates
        scores = {ap: scorer.finish(labels, keep) for ap, scorer in self.scorers.items()}
        network = self.setup.network_at(max(self.iterations.values()) - 1)
        snr = self._live_gain(network).max(1)[self.drop_of]
        return Report(scores, self.meter, self.servers[network], snr, self.truth if keep else None)

    def _node(self, ap: int, start: StartReceiver) -> Node:
        setup, observation = self.setup, self.signals.observations[ap]
        port = Port(
            ap, setup.networks[0], self.drop_of, self.samples, self.opens_drop, setup.fusions
        )
        if isinstance(setup.fusion, Raw):
            return forwarder(observation, port, start, setup.fusion)
        return access_point(observation, port, start, setup.fusion, setup.codec, setup.networks)

    def _score(self, result: Result) -> None:
        if result.ap not in self.scorers:
            self.scorers[result.ap] = Scorer(result.ap, self.signals, self.sent)
        scorer = self.scorers[result.ap]
        scorer.record(result, self.servers[self.setup.network_at(scorer.iterations)])

    def _servers(self, network: Network) -> Ints:
        gain, fusion = self._live_gain(network), self.setup.fusion
        by_drop = fusion.deciders(network, gain) if isinstance(fusion, Routed) else gain.argmax(1)
        return np.asarray(by_drop[self.drop_of])

    def _live_gain(self, network: Network) -> Floats:
        gain = self.signals.gain[self.samples]
        gain[:, ~network.live] = -1
        return gain


def _starter(setup: Setup, signals: Signals) -> StartReceiver:
    """Only a named bound is told any of the truth, and only the part that it names."""
    receiver = setup.receiver
    if not isinstance(receiver, Bound):
        as_ratios = setup.codec.carries_ratios and not isinstance(setup.fusion, Raw)
        wanted = Form.RATIOS if as_ratios else Form.NATURAL
        return lambda ap, observation: receiver.run_for(observation, wanted)
    known: Any = signals.channels
    if receiver.needs == "symbols":
        known = dict.fromkeys(signals.observations, signals.symbols)
    return lambda ap, observation: receiver.run_knowing(observation, known[ap])
