"""Runs a user's receiver as a built-in one."""

from collections.abc import Generator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from apnet import plugins
from apnet.algebra import layout
from apnet.constellation import Constellation
from apnet.errors import InputError
from apnet.observation import Observation
from apnet.plugins.loading import Plugin
from apnet.plugins.tables import checked, to_ratios, to_table
from apnet.receivers.base import Receiver
from apnet.terms import Estimate, Evidence, Form, Numbers, Steps


@dataclass(frozen=True)
class UserReceiver(Receiver):
    plugin: Plugin
    _lengths: set[int] = field(default_factory=set, compare=False)  # of its runs, in iterations

    @property
    def sums_numbers(self) -> bool:  # type: ignore[override]
        return not self.plugin.cls.fuses_evidence

    @property
    def takes_clusters(self) -> bool:  # type: ignore[override]
        return bool(self.plugin.cls.takes_clusters)

    def schedule(self) -> None:
        return None

    def form(self, constellation: Constellation) -> Form | None:
        return Form.RATIOS if self.plugin.cls.fuses_evidence else None

    def run(self, observation: Observation) -> Steps:
        # A view would lead to the other APs' signals, and a write would change them.
        steps = self.plugin.create().run(deepcopy(observation))
        translate, detects, answer = _Translator(self.plugin, observation), [], None
        while isinstance(steps, Generator):
            try:
                request = steps.send(answer)
            except StopIteration as end:
                if end.value is not None:
                    raise InputError(
                        f"{self.plugin} returned a value, which would not be scored. Write"
                        " `yield Estimate(channel, belief)`, for the last iteration too."
                    ) from None
                break
            match request:
                case plugins.Evidence(table):
                    total = yield translate.evidence(table)
                    answer = to_table(layout.unpack(total, translate.frames))
                case Numbers():
                    answer = np.array((yield translate.numbers(request)))
                case plugins.Estimate(channel, belief):
                    detects.append(belief is not None)
                    if detects[-1] != detects[0]:
                        raise InputError(
                            f"{self.plugin} must give every Estimate a belief, or none."
                        )
                    yield translate.estimate(channel, belief)
                    answer = None
                case _:
                    raise InputError(
                        f"{self.plugin} yielded a {type(request).__name__}; it may yield only the"
                        " Evidence, Numbers and Estimate of apnet.plugins."
                    )
        if not detects:
            raise InputError(
                f"{self.plugin} yielded no estimate. End each iteration with"
                " `yield Estimate(channel, belief)`."
            )
        self._lengths.add(len(detects))
        if len(self._lengths) > 1:
            raise InputError(
                f"{self.plugin} yielded {min(self._lengths)} estimates in one place and"
                f" {max(self._lengths)} in another. Every AP and batch needs the same number: once"
                " it has converged, yield the last estimate again."
            )


class _Translator:
    """Checks a user's requests, and puts them into lanes."""

    def __init__(self, plugin: Plugin, observation: Observation) -> None:
        self.plugin, self.yielded = plugin, f"{plugin} yielded"
        self.frames, self.antennas, slots = observation.y_data.shape
        self.users = observation.gain.shape[1]
        self.shape = (self.frames, self.users, slots, len(observation.constellation))

    def evidence(self, table: Any) -> Evidence:
        if not self.plugin.cls.fuses_evidence:
            raise InputError(f"{self.yielded} Evidence, so its fuses_evidence must be True.")
        return Evidence(self._ratios(table, "evidence"), Form.RATIOS)

    def estimate(self, channel: Any, belief: Any) -> Estimate:
        shape = (self.frames, self.antennas, self.users)
        channel = checked(channel, "(F, M, K)", shape, complex, f"{self.yielded} a channel")
        lanes = layout.pack(channel.swapaxes(1, 2), layout.vector(self.antennas))
        return Estimate(lanes, None if belief is None else self._ratios(belief, "a belief"))

    def numbers(self, request: Numbers) -> Numbers:
        values, frames, bits = request
        shape = (self.frames, np.size(values) // self.frames or 1)
        values = checked(values, "(F, n)", shape, float, f"{self.yielded} Numbers")
        if frames is not None:
            frames = np.array(frames)
            if frames.dtype != bool or frames.shape != shape[:1]:
                raise InputError(f"{self.yielded} Numbers whose frames are not (F,) booleans.")
        if bits not in (32, 64):
            raise InputError(f"{self.yielded} Numbers of {bits} bits; they take 32 or 64.")
        return Numbers(values, frames, int(bits))

    def _ratios(self, table: Any, what: str) -> layout.Lanes:
        return layout.pack(to_ratios(table, "(F, K, T, S)", self.shape, f"{self.yielded} {what}"))
