"""One AP. It is given its own signals and its place in the network, and nothing else.

A node is a generator: it yields a `Round` of packets and is answered with those that arrive, and
at the end of each iteration it yields a `Result`, for scoring outside.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from apnet.algebra.categorical import ratios_of_natural
from apnet.backhaul.spanning import sum_exactly
from apnet.constellation import Constellation
from apnet.core.arrays import Ints
from apnet.core.form import Form
from apnet.core.network import Network
from apnet.core.observation import Observation
from apnet.errors import OUT_OF_STEP, InputError
from apnet.lanes import layout
from apnet.plugins.fusion import Fusion
from apnet.plugins.part import Part
from apnet.plugins.plain.fusion import PlainFusion
from apnet.plugins.port import Port, Round
from apnet.plugins.requests import Estimate, LaneEvidence, Numbers, Request, Send, Steps


class Result(NamedTuple):
    ap: int  # whose channels are estimated
    estimate: Estimate
    users: Ints | None = None  # (F, n): those that the estimate covers, if not all


type Node = Generator[Round | Result, Any]
# From an AP's number, its observation and the users that it tracks, to its receiver's run.
type StartReceiver = Callable[[int, Observation, Ints | None], Steps]


def access_point(
    observation: Observation,
    port: Port,
    start: StartReceiver,
    fusion: Part[Fusion],
    changes: Mapping[int, Network],
) -> Node:
    """Run a receiver here. `changes` gives the network as it is after so many iterations."""
    rule = fusion.create() if fusion.cls.in_lanes else PlainFusion(fusion)
    codec, constellation = port.codec.traits, port.constellation
    users = yield from rule.connect(port)
    steps = start(port.ap, observation, users)
    iteration = fusions = 0
    answer: Any = None
    while (request := _next_request(steps, answer)) is not None:
        if changes.get(iteration, port.network) is not port.network:
            left = port.fusions_left - fusions
            port = port._replace(network=changes[iteration], fusions_left=left)
            yield from rule.connect(port)
        match request:
            case LaneEvidence(_, form):
                own, fusions = codec.to_summands(request, constellation), fusions + 1
                total = yield from rule.fuse(own.reshape(-1, *own.shape[2:]), port.ap, port.network)
                answer = codec.from_summands(total.reshape(own.shape), form, constellation)
            case Numbers():
                answer = yield from sum_exactly(port, request)
            case Send():
                answer = yield from port.send(request)
            case Estimate():
                yield Result(port.ap, request, users)
                iteration, answer = iteration + 1, None


def forwarder(
    observation: Observation, port: Port, start: StartReceiver, fusion: Part[Fusion]
) -> Node:
    """Pass samples on. The centre runs a receiver for each AP, and adds their terms itself."""
    collected = yield from fusion.create().collect(port, observation)
    runs = {ap: start(ap, decoded, None) for ap, decoded in collected.items()}
    for requests in run_together(runs, port.constellation):
        yield from (Result(ap, one) for ap, one in requests.items() if isinstance(one, Estimate))


def run_together(
    runs: Mapping[int, Steps], constellation: Constellation
) -> Iterator[dict[int, Any]]:
    """Run several APs' receivers in one place, with exact sums. Yields each step's requests."""
    answers: dict[int, Any] = dict.fromkeys(runs)
    while any((requests := {ap: _next_request(runs[ap], answers[ap]) for ap in runs}).values()):
        if len(set(map(_outline, requests.values()))) > 1:
            raise InputError(OUT_OF_STEP)
        yield requests
        answers = _answer_here(requests, constellation)


def _next_request(steps: Steps, answer: Any) -> Request | None:
    try:
        return steps.send(answer)
    except StopIteration:
        return None


def _outline(request: Request | None) -> Any:
    """What must be alike at every AP."""
    if isinstance(request, Numbers):
        return request.values.shape, None if request.frames is None else request.frames.tobytes()
    return type(request)


def _answer_here(requests: dict[int, Any], constellation: Constellation) -> dict[int, Any]:
    total: Any = None
    match first := next(iter(requests.values())):
        case Send():
            inboxes: dict[int, Any] = {ap: {} for ap in requests}
            for source, request in requests.items():
                for target in request.arrays.keys() & inboxes.keys():
                    inboxes[target][source] = request.arrays[target].copy()
            return inboxes
        case Numbers():
            total = sum(term.values for term in requests.values())
            total = total if first.frames is None else np.where(first.frames[:, None], total, 0)
        case LaneEvidence():
            total = layout.zeros(first.values.shape)
            for term in requests.values():
                total.view(float)[...] += term.values.view(float)
            total = ratios_of_natural(total, constellation) if first.form is Form.NATURAL else total
    return dict.fromkeys(requests, total)
