"""From the values that a scenario, flags or keywords give to the combinations that differ."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from apnet import topology
from apnet.constellation import Constellation
from apnet.errors import InputError
from apnet.files.access import PathLike
from apnet.files.scenario import read_scenario
from apnet.plugins.part import is_plugin
from apnet.results.tables import RESULT_COLUMNS
from apnet.settings.backhaul import FusionSettings, LinkSettings
from apnet.settings.declare import Declared, declared_in
from apnet.settings.job import JobSettings
from apnet.settings.receiver import DEFAULT_RECEIVERS, ReceiverSettings
from apnet.settings.validation import DECLARED, FILE_SETTINGS, Sweep, as_list, validate
from apnet.study.catalogue import BUILT_IN, default_codec, default_rule, look_up

MAX_COMBINATIONS = 100_000
_ALTERNATIVES = {"power_dbm": "snr_db", "snr_db": "power_dbm"}


@dataclass(frozen=True)
class Combination:
    """One value for every setting."""

    values: dict[str, Any]
    declared: Mapping[str, Declared]
    given: set[str]  # the settings that are not at a default

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The values, with None for each setting that does not apply."""
        settings = dict(self.values)
        parts = {
            kind: look_up(kind, settings[kind]) for kind in _choose_parts(settings, self.given)
        }
        claimed = _fill_in_defaults(settings, parts, self.given)
        used = {*parts, *(field.name for cls in parts.values() for field in fields(cls))}
        if settings["clusters"] and "fusion" in parts:
            used.add("clusters")  # Kept, so that a rule without clusters is refused.
        linked = "fusion" in parts and parts["fusion"].uses_links
        settings["fail_links"] = settings["fail_links"] if linked else None
        view = SimpleNamespace(**settings)

        def applies(name: str) -> bool:
            one = self.declared[name]
            if one.group is LinkSettings:
                wanted = linked or name in ("fail_aps", "fail_at")
            elif one.group in (ReceiverSettings, FusionSettings) or name not in DECLARED:
                wanted = name in used
            else:
                wanted = True
            return wanted and (one.when is None or name in claimed or one.when(view))

        return {name: settings[name] if applies(name) else None for name in self.declared}

    @cached_property
    def fixed(self) -> set[str]:
        """The settings that the user gave, or that one of the parts has its own default for."""
        classes = [look_up(kind, self.settings[kind]) for kind in BUILT_IN if self.settings[kind]]
        return self.given | {f.name for c in classes for f in fields(c) if f.default is not MISSING}

    def giving(self, values: Mapping[str, Any]) -> Combination:
        return replace(self, values={**self.values, **values}, given={*self.given, *values})


def load_scenario(path: PathLike | None) -> dict[str, Any]:
    """Its settings, not yet checked. A file that it names is looked for beside it first."""
    if path is None:
        return {}
    folder, names = Path(path).parent, set(topology.BUILT_IN).union(*BUILT_IN.values())

    def locate(value: Any) -> Any:
        if not isinstance(value, str) or value in names:
            return value
        is_there = any((folder / file).is_file() for file in (value, value.rpartition(":")[0]))
        return str(folder / value) if is_there else value

    settings = read_scenario(path)
    paths = settings.keys() & {*FILE_SETTINGS, *BUILT_IN}
    return settings | {name: [locate(one) for one in as_list(settings[name])] for name in paths}


def override(scenario: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """`given` wins. One way to set the power replaces the other too, unless it is only unset."""
    replaced = {
        other
        for name, other in _ALTERNATIVES.items()
        if any(str(value).lower() != "none" for value in as_list(given.get(name)))
    }
    return {name: value for name, value in scenario.items() if name not in replaced} | given


def declarations(given: Mapping[str, Any]) -> dict[str, Declared]:
    """apnet's settings, and those that the built-in and the named classes add."""
    declared = dict(DECLARED)
    for kind in BUILT_IN:
        for name in [*BUILT_IN[kind], *as_list(given.get(kind, []))]:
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
    if shapes := sweep.get("topology"):  # A built-in shape is named in any letter case.
        sweep["topology"] = [s.lower() if s.lower() in topology.BUILT_IN else s for s in shapes]
    job = {f.name: sweep.pop(f.name)[0] for f in fields(JobSettings) if f.name in sweep}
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


def _name(value: Any) -> str:
    name = str(value).strip()
    return name if ":" in name else name.lower()


def _choose_parts(settings: dict[str, Any], given: Collection[str]) -> list[str]:
    """Fill in the rule and codec that suit the receiver, and say which kinds are at work."""
    receiver = look_up("receiver", settings["receiver"])
    form = receiver.form_for(Constellation.named(settings["modulation"]))
    if not receiver.uses_links:
        return ["receiver"]
    if "fusion" not in given:
        settings["fusion"] = default_rule(receiver.fixed_evidence, settings["clusters"])
    rule = look_up("fusion", settings["fusion"])
    if form is None and not rule.forwards_samples:  # Exact sums take the spanning tree anyway.
        settings["fusion"] = default_rule(once=True)
    if receiver.fixed_evidence and rule.sums_at_once:
        settings["iterations"] = None
    if form is None or not rule.uses_codec:
        return ["receiver", "fusion"]
    if "codec" not in given:
        settings["codec"] = default_codec(form)
    return ["receiver", "fusion", "codec"]


def _fill_in_defaults(
    settings: dict[str, Any], parts: Mapping[str, type], given: Collection[str]
) -> set[str]:
    """Those of the parts' classes. Returns apnet's settings that a user's class has taken up."""
    own = {kind: {f.name: f for f in fields(cls)} for kind, cls in parts.items()}
    claimed = set()
    for kind in sorted(parts, key=lambda kind: is_plugin(settings[kind])):
        is_users = is_plugin(settings[kind])
        for name, field in own[kind].items():
            group = DECLARED[name].group if name in DECLARED else None
            of_parts = group in (None, ReceiverSettings, FusionSettings)
            if is_users and group and of_parts:
                claimed.add(name)
            if name in given or field.default in (MISSING, settings[name]):
                continue
            is_shared = not of_parts or name in BUILT_IN or sum(name in f for f in own.values()) > 1
            if is_users and is_shared:
                raise InputError(
                    f"{settings[kind]} gives {name} the default {field.default!r}, but this run"
                    f" has another use for {name}. Rename it, or drop the default to share it."
                )
            settings[name] = field.default
    return claimed
