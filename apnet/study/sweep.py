"""From the values given for each setting to the combinations that differ."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from apnet import topology
from apnet.backhaul.samples import Raw
from apnet.catalogue import BUILT_IN, look_up
from apnet.constellation import Constellation
from apnet.errors import InputError
from apnet.plugins.adapters import adapt
from apnet.plugins.loading import is_plugin
from apnet.results.tables import RESULT_COLUMNS
from apnet.settings.backhaul import FusionSettings, LinkSettings
from apnet.settings.job import JobSettings
from apnet.settings.receiver import DEFAULT_RECEIVERS, ReceiverSettings
from apnet.settings.validation import DECLARED, Declared, Sweep, as_list, declared_in, validate
from apnet.study.defaults import AT_ONCE, exact_rule
from apnet.terms import Form

MAX_COMBINATIONS = 100_000
_RAW_BITS = 8


@dataclass(frozen=True)
class Combination:
    """One value for every setting."""

    values: dict[str, Any]
    declared: Mapping[str, Declared]
    given: set[str]  # the settings that are not at a default

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The values, with None for each setting that does not apply."""
        return _applicable(dict(self.values), self.declared, self.given)

    @cached_property
    def fixed(self) -> set[str]:
        """The settings that the user gave, or that a class of theirs has a default for."""
        named = {kind: self.settings[kind] or "" for kind in BUILT_IN}
        classes = [look_up(kind, name) for kind, name in named.items() if is_plugin(name)]
        return self.given | {f.name for c in classes for f in fields(c) if f.default is not MISSING}

    def giving(self, values: Mapping[str, Any]) -> Combination:
        return replace(self, values={**self.values, **values}, given={*self.given, *values})


def declarations(given: Mapping[str, Any]) -> dict[str, Declared]:
    """apnet's settings, and those that the named classes add."""
    declared = dict(DECLARED)
    for kind in BUILT_IN:
        for name in as_list(given.get(kind, [])):
            own = declared_in(look_up(kind, _name(name)))
            if taken := sorted(own.keys() & RESULT_COLUMNS):
                raise InputError(
                    f"{name} has a setting {taken[0]!r}, as summary.csv has a figure. Rename it."
                )
            declared = declared | own | DECLARED
    return declared


def check(given: Mapping[str, Any]) -> tuple[Sweep, JobSettings]:
    """The values of the points' settings, and the job's own."""
    sweep = validate(given, declarations(given))
    if "power_dbm" in sweep and any(value is not None for value in sweep.get("snr_db", [])):
        raise InputError("power_dbm and snr_db both set the power. Give one of them.")
    for kind in BUILT_IN.keys() & sweep.keys():
        sweep[kind] = [_name(name) for name in sweep[kind]]
    if "topology" in sweep:
        sweep["topology"] = [_shape(name) for name in sweep["topology"]]
    job = {
        field.name: sweep.pop(field.name)[0] for field in fields(JobSettings) if field.name in sweep
    }
    return sweep, JobSettings(**job)


def combinations(sweep: Sweep) -> Iterator[Combination]:
    """The model's settings vary slowest."""
    declared = {n: d for n, d in declarations(sweep).items() if d.group is not JobSettings}
    choices = {name: [one.default] for name, one in declared.items()}
    choices |= {"receiver": list(DEFAULT_RECEIVERS)} | sweep
    count = math.prod(map(len, choices.values()))
    if count > MAX_COMBINATIONS:
        raise InputError(
            f"The sweep has {count:,} combinations; the limit is {MAX_COMBINATIONS:,}."
        )
    for values in itertools.product(*choices.values()):
        yield Combination(dict(zip(choices, values, strict=True)), declared, set(sweep))


def build(kind: str, settings: Mapping[str, Any]) -> Any:
    """The receiver, fusion rule or codec of a point, given the settings that it has fields for."""
    cls = look_up(kind, settings[kind])
    own = {field.name: settings[field.name] for field in fields(cls)}
    return adapt(kind, settings[kind], own) if is_plugin(settings[kind]) else cls(**own)


def _name(value: Any) -> str:
    name = str(value).strip()
    return name if ":" in name else name.lower()


def _shape(name: str) -> str:
    """A built-in shape is named in any letter case."""
    return name.lower() if name.lower() in topology.BUILT_IN else name


def _applicable(
    settings: dict[str, Any], declared: Mapping[str, Declared], given: Collection[str]
) -> dict[str, Any]:
    parts = _settle_parts(settings, given)
    claimed = _settle_plugins(settings, parts, given)
    used = {
        *parts,
        *(field.name for kind in parts for field in fields(look_up(kind, settings[kind]))),
    }
    if settings["clusters"] and "fusion" in parts:
        used.add("clusters")  # Kept, so that a rule without clusters is refused.
    linked = "fusion" in parts and settings["fusion"] != "none"
    settings["fail_links"] = settings["fail_links"] if linked else None
    view = SimpleNamespace(**settings)

    def applies(name: str, one: Declared) -> bool:
        if one.group is LinkSettings:
            wanted = linked or name in ("fail_aps", "fail_at")
        elif one.group in (ReceiverSettings, FusionSettings) or name not in DECLARED:
            wanted = name in used
        else:
            wanted = True
        return wanted and (one.when is None or name in claimed or one.when(view))

    return {name: settings[name] if applies(name, one) else None for name, one in declared.items()}


def _settle_plugins(settings: dict[str, Any], parts: list[str], given: Collection[str]) -> set[str]:
    """Fill in the defaults of users' classes, and name those that stand for apnet's own."""
    own = {kind: {f.name: f for f in fields(look_up(kind, settings[kind]))} for kind in parts}
    claimed = set()
    for kind in (kind for kind in parts if is_plugin(settings[kind])):
        for name, field in own[kind].items():
            group = DECLARED[name].group if name in DECLARED else None
            of_parts = group in (None, ReceiverSettings, FusionSettings)
            if group and of_parts:
                claimed.add(name)
            if name in given or field.default in (MISSING, settings[name]):
                continue
            if not of_parts or name in BUILT_IN or sum(name in own[other] for other in parts) > 1:
                raise InputError(
                    f"{settings[kind]} gives {name} the default {field.default!r}, but this run"
                    f" has another use for {name}. Rename it, or drop the default to share it."
                )
            settings[name] = field.default
    return claimed


def _settle_parts(settings: dict[str, Any], given: Collection[str]) -> list[str]:
    """Fill in the defaults that depend on other settings, and say which parts are at work."""
    receiver = build("receiver", settings)
    form = receiver.form(Constellation.named(settings["modulation"]))
    if form is None and not receiver.sums_numbers:
        return ["receiver"]
    if settings["clusters"] and "fusion" not in given:
        settings["fusion"] = "pipelined"
    if receiver.fixed_evidence:
        if "fusion" not in given:
            settings["fusion"] = exact_rule(settings["clusters"])
        if settings["fusion"] in AT_ONCE:
            settings["iterations"] = None
    if look_up("fusion", settings["fusion"]) is Raw:
        settings["bits"] = settings["bits"] if "bits" in given else _RAW_BITS
        return ["receiver", "fusion"]
    if form is None:  # Exact sums take the spanning tree, whatever the rule.
        settings["fusion"] = "central"
    if form is None or settings["fusion"] == "none":
        return ["receiver", "fusion"]
    if form is Form.GAUSSIAN and "codec" not in given:
        settings["codec"] = "natural"
    return ["receiver", "fusion", "codec"]
