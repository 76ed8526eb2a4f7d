"""One AP. It is given its own signals and its place in the network, and nothing else.

A node is a generator: it yields a `Round` of packets and is answered with those that arrive, and
at the end of each iteration it yields a `Result`, for scoring outside.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

import numpy as np

from apnet.algebra import layout
from apnet.algebra.categorical import ratios_of_natural
from apnet.arrays import Ints
from apnet.backhaul.codecs.base import Codec
from apnet.backhaul.fusion.base import Fusion
from apnet.backhaul.port import Port, Round
from apnet.backhaul.samples import Raw
from apnet.backhaul.spanning import sum_exactly
from apnet.constellation import Constellation
from apnet.errors import OUT_OF_STEP, InputError
from apnet.network import Network
from apnet.observation import Observation
from apnet.terms import Estimate, Evidence, Form, Numbers, Steps


class Result(NamedTuple):
    ap: int  # whose channels are estimated
    estimate: Estimate
    users: Ints | None = None  # (F, n): those that the estimate covers, if not all


Node = Generator[Round | Result, Any]
StartReceiver = Callable[[int, Observation], Steps]


def access_point(
    observation: Observation,
    port: Port,
    start: StartReceiver,
    fusion: Fusion,
    codec: Codec,
    changes: dict[int, Network],
) -> Node:
    """Run a receiver here. `changes` gives the network as it is after so many iterations."""
    constellation = observation.constellation
    session = fusion.open(port, codec, constellation)
    users = yield from session.connect(observation.gain)
    steps = start(port.ap, observation if users is None else observation.of_users(users))
    iteration, fusions, answer = 0, 0, None
    while (request := _next_request(steps, answer)) is not None:
        if changes.get(iteration, port.network) is not port.network:
            left = port.fusions_left - fusions
            session.port = port = port._replace(network=changes[iteration], fusions_left=left)
            yield from session.connect(observation.gain)
        match request:
            case Evidence(_, form):
                fusions += 1
                own = codec.represent(request, constellation)
                total = yield from session.add(own.reshape(-1, *own.shape[2:]))
                answer = codec.interpret(total.reshape(own.shape), form, constellation)
            case Numbers():
                answer = yield from sum_exactly(port, request)
            case Estimate():
                yield Result(port.ap, request, users)
                iteration, answer = iteration + 1, None


def forwarder(observation: Observation, port: Port, start: StartReceiver, raw: Raw) -> Node:
    """Pass samples on. The centre runs a receiver for each AP, and adds their terms itself."""
    observations = yield from raw.collect(port, observation)
    runs = [start(ap, decoded) for ap, decoded in observations.items()]
    for requests in run_together(runs, observation.constellation):
        if isinstance(requests[0], Estimate):
            yield from map(Result, observations, requests, strict=True)


def run_together(runs: list[Steps], constellation: Constellation) -> Iterator[list[Any]]:
    """Run several APs' receivers in one place, with exact sums. Yields each step's requests."""
    answer = None
    while any(requests := [_next_request(steps, answer) for steps in runs]):
        if len(set(map(_outline, requests))) > 1:
            raise InputError(OUT_OF_STEP)
        yield requests
        answer = None if isinstance(requests[0], Estimate) else _add_here(requests, constellation)


def _next_request(steps: Steps, answer: Any) -> Evidence | Numbers | Estimate | None:
    try:
        return steps.send(answer)
    except StopIteration:
        return None


def _outline(request: Evidence | Numbers | Estimate | None) -> Any:
    """What must be alike at every AP."""
    if isinstance(request, Numbers):
        return request.values.shape, None if request.frames is None else request.frames.tobytes()
    return type(request)


def _add_here(terms: list[Any], constellation: Constellation) -> Any:
    first = terms[0]
    if isinstance(first, Numbers):
        total = sum(term.values for term in terms)
        return total if first.frames is None else np.where(first.frames[:, None], total, 0)
    total = layout.zeros(first.values.shape)
    for term in terms:
        total.view(float)[...] += term.values.view(float)
    return ratios_of_natural(total, constellation) if first.form is Form.NATURAL else total
