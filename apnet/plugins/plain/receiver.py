"""Checks what a receiver in plain NumPy yields, and translates it to and from lanes."""

from collections.abc import Generator
from contextlib import suppress
from copy import deepcopy
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.errors import InputError
from apnet.lanes import layout
from apnet.plugins.part import Part
from apnet.plugins.plain.tables import checked, checked_send, to_lanes, to_table
from apnet.plugins.receiver import Receiver
from apnet.plugins.requests import (
    Estimate,
    Evidence,
    LaneEvidence,
    NaturalEvidence,
    Numbers,
    Send,
    Steps,
)

# The estimates that each point's receiver yielded in its first run.
_ITERATIONS: WeakKeyDictionary[Part[Receiver], int] = WeakKeyDictionary()


def run_plain(part: Part[Receiver], observation: Observation) -> Steps:
    # A view would lead to the other APs' signals, and a write would change them.
    own_copy = deepcopy(observation, {id(observation.network): observation.network})
    steps, translator = part.create().run(own_copy), _Translator(part, observation)
    answer = None
    while isinstance(steps, Generator):
        try:
            request = steps.send(answer)
        except StopIteration as end:
            if end.value is not None:
                raise InputError(
                    f"{part} returned a value, which would not be scored. Write"
                    " `yield Estimate(channel, belief)`, for the last iteration too."
                ) from None
            break
        answer = yield from translator.ask(request)
    if not (count := len(translator.detects)):
        raise InputError(
            f"{part} yielded no estimate. End each iteration with"
            " `yield Estimate(channel, belief)`."
        )
    if count != (first := _ITERATIONS.setdefault(part, count)):
        raise InputError(
            f"{part} yielded {min(count, first)} estimates in one place and {max(count, first)} in"
            " another. Every AP and batch needs the same number: once it has converged, yield the"
            " last estimate again."
        )


class _Translator:
    def __init__(self, part: Part[Receiver], observation: Observation) -> None:
        self.part, self.observation, self.yielded = part, observation, f"{part} yielded"
        self.form = part.cls.form_for(observation.constellation)
        self.frames, self.antennas, slots = observation.y_data.shape
        self.users = observation.gain.shape[1]
        self.shape = (self.frames, self.users, slots, len(observation.constellation))
        self.detects: list[bool] = []  # whether each estimate had a belief

    def ask(self, request: Any) -> Generator[Any, Any, Any]:
        """Pass one request on, and return its answer."""
        match request:
            case Evidence() | NaturalEvidence():
                total = yield self._evidence(request)
                if self.form is not Form.GAUSSIAN:
                    return to_table(total, self.frames)
                reals = layout.unpack(total, self.frames)
                return NaturalEvidence(reals[..., 0] + 1j * reals[..., 1], reals[..., 2].copy())
            case Numbers():
                return np.array((yield self._numbers(*request)))
            case Send():
                seen = self.observation
                linked = seen.network.neighbours[seen.ap] if seen.network else ()
                return (yield checked_send(request, self.frames, seen.ap, linked, str(self.part)))
            case Estimate():
                return (yield self._estimate(*request))
        raise InputError(
            f"{self.yielded} a {type(request).__name__}; it may yield only the Evidence,"
            " NaturalEvidence, Numbers, Send and Estimate of apnet.plugins."
        )

    def _evidence(self, request: Evidence | NaturalEvidence) -> LaneEvidence:
        kind = type(request).__name__
        if self.form is None:
            raise InputError(f"{self.yielded} {kind}, so its fuses_evidence must be True.")
        if isinstance(request, Evidence) != (self.form is Form.TABLE):
            wanted = '"table"' if kind == "Evidence" else '"natural" or "gaussian"'
            raise InputError(f"{self.yielded} {kind}, so its evidence_form must be {wanted}.")
        if isinstance(request, Evidence):
            return LaneEvidence(self._lanes(request.table, "evidence"), Form.TABLE)
        shape, precision = self.shape[:3], np.asarray(request.precision)
        eta = checked(request.eta, "(F, K, T)", shape, complex, f"{self.yielded} an eta")
        if precision.ndim in (0, 3):  # With fewer axes, it could be lined up with the wrong ones.
            with suppress(ValueError):
                precision = np.broadcast_to(precision, shape)
        precision = checked(precision, "(F, K, T)", shape, float, f"{self.yielded} a precision")
        count = self.observation.constellation.natural_reals if self.form is Form.NATURAL else 3
        reals = np.stack([eta.real, eta.imag, precision][:count], -1)
        return LaneEvidence(layout.pack(reals), self.form)

    def _estimate(self, channel: Any, belief: Any) -> Estimate:
        self.detects.append(belief is not None)
        if self.detects[-1] != self.detects[0]:
            raise InputError(f"{self.part} must give every Estimate a belief, or none.")
        shape = (self.frames, self.antennas, self.users)
        channel = checked(channel, "(F, M, K)", shape, complex, f"{self.yielded} a channel")
        lanes = layout.pack(channel.mT, layout.vector(self.antennas))
        return Estimate(lanes, None if belief is None else self._lanes(belief, "a belief"))

    def _numbers(self, values: Any, frames: Any, bits: Any) -> Numbers:
        shape = (self.frames, np.size(values) // self.frames or 1)
        values = checked(values, "(F, n)", shape, float, f"{self.yielded} Numbers")
        if frames is not None:
            frames = np.array(frames)
            if frames.dtype != bool or frames.shape != shape[:1]:
                raise InputError(f"{self.yielded} Numbers whose frames are not (F,) booleans.")
        if bits not in (32, 64):
            raise InputError(f"{self.yielded} Numbers of {bits} bits; they take 32 or 64.")
        return Numbers(values, frames, int(bits))

    def _lanes(self, table: Any, what: str) -> layout.RealLanes:
        return to_lanes(table, "(F, K, T, S)", self.shape, f"{self.yielded} {what}")
