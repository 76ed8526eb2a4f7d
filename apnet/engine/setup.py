"""How one point's APs work and are linked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from apnet.backhaul.links import LinkModel
from apnet.core.arrays import Ints
from apnet.core.form import Form
from apnet.core.network import Network
from apnet.core.observation import Observation
from apnet.plugins import Codec, Fusion, Receiver
from apnet.plugins.part import Part
from apnet.plugins.plain.receiver import run_plain
from apnet.plugins.receiver import Schedule
from apnet.plugins.requests import Steps
from apnet.world.signals import Signals


@dataclass(frozen=True)
class Setup:
    receiver: Part[Receiver]
    fusion: Part[Fusion]
    codec: Part[Codec]
    networks: dict[int, Network]  # by the iterations done when each takes over, from 0
    link_model: LinkModel
    schedule: Schedule
    keep_estimates: bool

    @property
    def preferred_form(self) -> Form:
        as_tables = self.codec.cls.carries_tables and not self.fusion.cls.forwards_samples
        return Form.TABLE if as_tables else Form.NATURAL

    def network_at(self, iteration: int) -> Network:
        last = max(self.networks)  # There is one failure at most.
        return self.networks[last if iteration >= last else 0]

    def scored_at(self, hosted: Sequence[int]) -> list[int]:
        """The APs whose channels the `hosted` ones estimate, and those themselves."""
        if not self.fusion.cls.forwards_samples:
            return list(hosted)
        collected = np.flatnonzero(np.isin(self.networks[0].centres, hosted))
        return sorted({*hosted, *collected.tolist()})

    def start_receiver(
        self, signals: Signals, ap: int, observation: Observation, users: Ints | None
    ) -> Steps:
        """Only a bound is told any of the truth, and only the part that it names."""
        part, needs = self.receiver, self.receiver.cls.needs_truth
        observation = replace(
            observation,
            ap=ap,
            network=self.networks[0],
            preferred_form=self.preferred_form,
            true_channel=signals.channels[ap] if signals.channels and needs == "channel" else None,
            true_symbols=signals.symbols if needs == "symbols" else None,
        )
        observation = observation if users is None else observation.of_users(users)
        return part.create().run(observation) if part.cls.in_lanes else run_plain(part, observation)
