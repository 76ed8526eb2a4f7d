"""Turns a sweep into points, and finds all bad input before any work starts."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import networkx as nx

from apnet import topology
from apnet.engine.setup import Setup
from apnet.errors import InputError
from apnet.files.arrays import split_reference
from apnet.files.graphs import in_order_of, read_graph
from apnet.plugins.part import is_plugin, source_file
from apnet.plugins.receiver import Schedule
from apnet.settings.backhaul import LinkSettings
from apnet.settings.model import ModelSettings
from apnet.settings.validation import FILE_SETTINGS, Sweep, suggest
from apnet.study.backhaul import Backhaul, build_backhaul
from apnet.study.catalogue import BUILT_IN, look_up, make_part
from apnet.study.defaults import fuses_once, fusion_defaults, rehearse
from apnet.study.fitting import misfit
from apnet.study.point import Point
from apnet.study.resources import check_request, check_size
from apnet.study.sweep import Combination, combinations
from apnet.transport.base import Transport
from apnet.world.opening import open_world
from apnet.world.signals import World

_SIZES = ("aps", "antennas", "users", "pilots", "symbols", "drops", "frames")

Frozen = tuple[tuple[str, Any], ...]


def plan(sweep: Sweep, transport: Transport, say: Callable[[str], None]) -> list[Point]:
    planner, misfits = _Planner(sweep, transport, say), []
    points: dict[tuple[Any, ...], Point] = {}
    applied: set[str] = set()
    is_sweep = any(len(values) > 1 for values in sweep.values())
    for combination in _distinct(combinations(sweep)):
        settings = combination.settings
        world = planner.world(settings)
        if reason := _missing_truth(settings, world):
            misfits.append(reason)
        else:
            try:
                point = planner.settle(combination, world)
                settings = point.settings
                points.setdefault(tuple(settings.values()), point)
            except _Misfit as error:
                if not is_sweep:
                    raise InputError(*error.args) from None
                misfits.append(str(error))
        applied.update(name for name, value in settings.items() if value is not None)
    if not points:
        raise InputError(misfits[0])
    for reason in dict.fromkeys(misfits):
        say(f"Skipped: {reason}")
    for name, values in sweep.items():
        if values != [None] and name not in applied:
            say(f"{name} applies to none of these points, and is ignored.")
    return list(points.values())


class _Misfit(Exception):
    """The settings of one point do not go together. A sweep goes on without it."""

    def __init__(self, settings: Mapping[str, Any], reason: str) -> None:
        parts = [f"{kind} {settings[kind]}" for kind in ("fusion", "codec") if settings[kind]]
        super().__init__(f"{settings['receiver']} does not fit {' and '.join(parts)}: {reason}.")


def _distinct(combinations: Iterable[Combination]) -> Iterable[Combination]:
    """Whether a failure comes in time depends on `iterations`, even for a receiver without any."""
    first: dict[tuple[Any, ...], Combination] = {}
    for one in combinations:
        horizon = one.settings["fail_at"] and one.values["iterations"]
        first.setdefault((*one.settings.values(), horizon), one)
    return first.values()


def _missing_truth(settings: Mapping[str, Any], world: World) -> str | None:
    needs = look_up("receiver", settings["receiver"]).needs_truth
    if needs and not {"channel": world.knows_channels, "symbols": world.knows_symbols}[needs]:
        return f"{settings['receiver']} needs the true `{needs}`, which the capture lacks."
    return None


def _group(settings: Mapping[str, Any], group: type, *others: str) -> Frozen:
    return tuple((name, settings[name]) for name in [*(f.name for f in fields(group)), *others])


class _Planner:
    """Points that share a file, a world or a network share the work of making it."""

    def __init__(self, sweep: Sweep, transport: Transport, say: Callable[[str], None]) -> None:
        self.sweep, self.transport, self.say = sweep, transport, cache(say)
        self.read_topology = cache(self._read_topology)
        self.open_world = cache(self._open_world)
        self.connect = cache(self._connect)
        self.schedules: dict[tuple[Any, ...], Schedule] = {}
        classes = [look_up("receiver", name) for name in sweep.get("receiver", [])]
        own = [getattr(cls, "iterations", 0) for cls in classes if "iterations" not in sweep]
        self.own_iterations = max((n for n in own if isinstance(n, int)), default=0)
        self.digest = cache(_digest)

    def world(self, settings: dict[str, Any]) -> World:
        """Unless something else sets the number of APs, a topology file does."""
        model = dict(_group(settings, ModelSettings))
        sources = ("capture", "ap_positions", "gains", "channels")
        if "aps" not in self.sweep and not any(settings[name] for name in sources):
            model["aps"] = self._aps_in_topologies() or model["aps"]
        if settings["capture"]:  # It sets the sizes, but must agree with any that were given.
            model |= {name: self.sweep[name][0] for name in _SIZES if name in self.sweep}
        return self.open_world(tuple(model.items()))

    def settle(self, combination: Combination, world: World) -> Point:
        """The point, with the defaults that depend on its graph and its receiver's schedule."""
        settings = combination.settings
        if reason := misfit(settings, world.constellation):
            raise _Misfit(settings, reason)
        draft = self.point(settings, world, Schedule(*[settings["iterations"] or 1] * 2), None)
        schedule = draft.setup.receiver.traits.count_steps() or self._rehearse(draft)
        fail_at = self._failure(combination, schedule)
        if settings["clusters"] and (fail_at or 1) > 1:
            raise _Misfit(settings, "clusters are fixed at the start, so failures need --fail-at 1")
        chosen = {"fail_at": fail_at} if fail_at else {}
        if settings["codec"] is not None:
            intact = draft.setup.networks[0]
            chosen |= fusion_defaults(settings, combination.fixed, schedule, intact)
        point = self.point(combination.giving(chosen).settings, world, schedule, fail_at)
        check_size(point, self.transport)
        return point

    def _failure(self, combination: Combination, schedule: Schedule) -> int | None:
        """The first iteration with the failure; None if there is none, or it comes too late."""
        if (asked := combination.settings["fail_at"]) is None:
            return None
        last = schedule.iterations
        if last == 1:  # A receiver without iterations fails if any of the study's receivers does.
            last = max(combination.values["iterations"], self.own_iterations)
        if asked > last:
            self.say(
                "Where fail_at is beyond the last iteration (refined adds one), nothing fails."
            )
            return None
        if asked > schedule.iterations:
            self.say("A receiver without iterations meets the failure from the start.")
        return int(min(asked, schedule.iterations))

    def _rehearse(self, draft: Point) -> Schedule:
        part = draft.setup.receiver
        key = draft.world, part.name, *part.settings.values(), draft.settings["clusters"]
        if key not in self.schedules:
            check_size(draft, self.transport)
            self.schedules[key] = rehearse(draft)
        return self.schedules[key]

    def point(
        self, settings: dict[str, Any], world: World, schedule: Schedule, fail_at: int | None
    ) -> Point:
        settings = settings | {name: getattr(world, name) for name in _SIZES}
        links = _group(settings | {"fail_at": None}, LinkSettings, "seed")
        names, backhaul = self.connect(world, links)
        receiver, fusion, codec = (make_part(kind, settings) for kind in BUILT_IN)
        if fuses_once(schedule, settings) and fusion.cls.sums_at_once:
            backhaul = backhaul.made_reliable()  # No later message could make up for a lost one.
        # Samples are forwarded before the first iteration.
        stages = backhaul.stages(1 if fail_at and fusion.cls.forwards_samples else fail_at)
        if used := fusion.traits.reduces_to(stages[0]):
            simpler = make_part("fusion", settings | {"fusion": used})
            settings = settings | dict.fromkeys(fusion.settings.keys() - simpler.settings.keys())
            fusion = simpler
        keep = settings["save_estimates"]
        setup = Setup(receiver, fusion, codec, stages, backhaul.link_model, schedule, keep)
        files = [name for name in FILE_SETTINGS if settings[name] not in (None, *topology.BUILT_IN)]
        inputs = {name: self.digest(settings[name]) for name in files}
        for kind in BUILT_IN:  # Edited code must not extend an old study.
            name = settings[kind] or ""
            if is_plugin(name) and (source := source_file(name, Path.cwd())):
                inputs[kind] = self.digest(source)
        return Point(settings, used or settings["fusion"], world, setup, names, inputs)

    def _aps_in_topologies(self) -> int | None:
        """So that all points are of one network, `genie` and the built-in shapes too."""
        files = [name for name in self.sweep.get("topology", []) if name not in topology.BUILT_IN]
        return len(self.read_topology(files[0])) if files else None

    def _open_world(self, model: Frozen) -> World:
        settings = ModelSettings(**{name: value for name, value in model if value is not None})
        check_request(settings)
        world = open_world(settings, self.sweep.keys())
        for note in world.notes:
            self.say(note)
        return world

    def _read_topology(self, name: str) -> nx.Graph:
        if not Path(name).suffix and not Path(name).expanduser().exists():
            hint = suggest(name, topology.BUILT_IN, f"choose from {', '.join(topology.BUILT_IN)}.")
            raise InputError(f"There is no topology or file {name!r}; {hint}")
        return read_graph(name)

    def _connect(self, world: World, links: Frozen) -> tuple[list[str], Backhaul]:
        settings = dict(links)
        name = settings["topology"]
        if name is None:
            graph = nx.empty_graph(world.aps)
        elif name in topology.BUILT_IN:
            shape = {key: settings[key] for key in ("radius_m", "neighbours")}
            graph = topology.build(name, world.ap_positions, **shape, period=world.period)
        else:
            graph = in_order_of(self.read_topology(name), world.ap_names)
        for note in graph.graph.get("notes", []):
            self.say(note)
        if name is not None:
            topology.check(graph, world.aps, name)
        names = world.ap_names or [str(graph.nodes[ap].get("name", ap)) for ap in range(world.aps)]
        return list(names), build_backhaul(graph, settings)


def _digest(reference: str) -> str:
    with Path(split_reference(reference)[0]).expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
