"""The names of the built-in receivers, fusion rules and codecs, and which are the defaults."""

from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from apnet.backhaul.codecs.categorical import Categorical
from apnet.backhaul.codecs.compact import Compact
from apnet.backhaul.codecs.hard import Hard
from apnet.backhaul.codecs.natural import Natural
from apnet.backhaul.fusion.alone import Alone
from apnet.backhaul.fusion.alpha import Alpha
from apnet.backhaul.fusion.central import Central
from apnet.backhaul.fusion.consensus import Consensus
from apnet.backhaul.fusion.flood import Flood
from apnet.backhaul.fusion.pipelined import Pipelined
from apnet.backhaul.fusion.raw import Raw
from apnet.backhaul.fusion.routed import Routed
from apnet.core.form import Form
from apnet.core.network import Network
from apnet.errors import InputError
from apnet.plugins import Codec
from apnet.plugins.part import Part, is_plugin, load, with_settings
from apnet.receivers.ep import Ep
from apnet.receivers.gaussian import Gaussian
from apnet.receivers.genie import Genie
from apnet.receivers.icd import Icd, KnownChannel
from apnet.receivers.mmse import Mmse
from apnet.receivers.pilot_only import PilotOnly
from apnet.receivers.refined.receiver import Refined
from apnet.receivers.vbep import Vbep
from apnet.settings.job import JobSettings
from apnet.settings.validation import DECLARED, suggest

BUILT_IN: dict[str, dict[str, Any]] = {
    "receiver": {
        "pilot": PilotOnly,
        "vbep": Vbep,
        "ep": Ep,
        "refined": Refined,
        "gaussian": Gaussian,
        "icd": Icd,
        "mmse": Mmse,
        "known-channel": KnownChannel,
        "genie": Genie,
    },
    "fusion": {
        "consensus": Consensus,
        "flood": Flood,
        "central": Central,
        "routed": Routed,
        "pipelined": Pipelined,
        "alpha": Alpha,
        "none": Alone,
        "raw": Raw,
    },
    "codec": {
        "categorical": Categorical,
        "natural": Natural,
        "hard": Hard,
        "compact": Compact,
    },
}

# The default is the first that suits the point.
_RULES_FOR_ONE_FUSION, _RULES_FOR_MANY = ("central", "routed"), ("consensus", "pipelined")
# What stands in where no rule or codec applies.
_IDLE = {"fusion": Alone, "codec": Codec}


def default_rule(once: bool, clusters: bool = False, topology: Network | None = None) -> str:
    """Given a `topology`, it is one that counts no evidence twice, so that no link does harm."""
    rules = BUILT_IN["fusion"]
    return next(
        name
        for name in (_RULES_FOR_ONE_FUSION if once else _RULES_FOR_MANY)
        if (rules[name].takes_clusters or not clusters)
        and (topology is None or rules[name].counts_once_on(topology))
    )


def default_codec(form: Form) -> str:
    return next(name for name, codec in BUILT_IN["codec"].items() if form in codec.evidence_forms)


def make_part(kind: str, settings: dict[str, Any]) -> Part[Any]:
    """A point's receiver, fusion rule or codec, given the settings that it has fields for."""
    if (name := settings[kind]) is None:
        return Part(kind, "none", _IDLE[kind], {})
    cls = look_up(kind, name)
    own = {field.name: settings[field.name] for field in fields(cls)}
    part = Part(kind, name, Path.cwd() if is_plugin(name) else cls, own)
    _ = part.traits  # So that its own checks of the settings come before any work.
    return part


def look_up(kind: str, name: str) -> Any:
    """The dataclass that a value of the setting `kind` names."""
    if is_plugin(name):
        return _with_plain_settings(load(kind, name, Path.cwd()), name)
    known = BUILT_IN[kind]
    if name not in known:
        hint = suggest(name, known, f"choose from {', '.join(known)}, or write module:Class.")
        if name.endswith(".py"):
            hint = "add the name of the class, as in file.py:Class."
        raise InputError(f"There is no {kind} {name!r}; {hint}")
    return with_settings(kind, name, known[name])


def _with_plain_settings(cls: type, name: str) -> type:
    for field in fields(cls):
        shared = DECLARED.get(field.name)
        if shared and shared.group is JobSettings:
            raise InputError(f"{name} has a setting {field.name!r}, as the job does. Rename it.")
        plain = isinstance(field.default, int | float | str | None)
        if not field.init or not (plain or (shared and field.default is MISSING)):
            raise InputError(
                f"{name} must give its setting {field.name!r} a default: a number, a string, a"
                " boolean or None. An attribute that is no setting takes no annotation."
            )
    return cls
