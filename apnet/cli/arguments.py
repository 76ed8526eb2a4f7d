"""Flags and scenario files, both made from the settings' declarations."""

import argparse
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from apnet import topology
from apnet.errors import InputError
from apnet.files.scenario import read_scenario
from apnet.settings.job import GROUPS
from apnet.settings.validation import DECLARED, as_list, declared_in, flag
from apnet.study.catalogue import BUILT_IN
from apnet.study.plan import FILE_SETTINGS

_USAGE = "[mpirun -n N] python -m apnet.run [SCENARIO.toml] [--flag VALUE ...]"
_DESCRIPTION = (
    "Emulate a cell-free massive MIMO network. Each flag is also a key of the scenario file, and"
    " overrides it. Several values make a sweep over all combinations."
)
_RIVALS = {"power_dbm": "snr_db", "snr_db": "power_dbm"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. --help lists the settings.")


class _Values(argparse.Action):
    """A flag that is repeated adds to its values, and a switch alone is true."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        setattr(
            namespace, self.dest, [*getattr(namespace, self.dest, []), *(values or [self.const])]
        )


def parse(argv: Sequence[str]) -> dict[str, Any]:
    """The settings that the user gave, not yet checked."""
    argv = _scenario_first([_respell(word) for word in argv])
    flags = vars(_parser(argv).parse_args(argv))
    path = flags.pop("scenario")
    scenario = {} if path is None else _beside(Path(path), read_scenario(path))
    return override(scenario, flags)


def override(scenario: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """One way to set the power replaces the other too, unless it is only unset."""
    replaced = {
        rival
        for name, rival in _RIVALS.items()
        if any(str(value).lower() != "none" for value in as_list(given.get(name)))
    }
    return {name: value for name, value in scenario.items() if name not in replaced} | given


def _respell(word: str) -> str:
    """--power_dbm is --power-dbm."""
    name, equals, value = word.partition("=")
    return name.lower().replace("_", "-") + equals + value if word.startswith("--") else word


def _scenario_first(argv: list[str]) -> list[str]:
    """After a flag's values, or after a switch, the scenario would count as one more value."""
    switches = {flag(name) for name, one in DECLARED.items() if one.is_switch}
    for place, (before, word) in enumerate(itertools.pairwise(argv), 1):
        is_value = word.startswith("--") or (before.startswith("--") and before not in switches)
        if word.lower().endswith(".toml") and not is_value:
            return [word, *argv[:place], *argv[place + 1 :]]
    return argv


def _parser(argv: Sequence[str]) -> _Parser:
    parser = _Parser(usage=_USAGE, description=_DESCRIPTION, allow_abbrev=False)
    # argparse would take -1e3 and -inf for flags.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf)")
    parser.add_argument("scenario", nargs="?", help="A TOML file of settings.")
    common: dict[str, Any] = {"action": _Values, "default": argparse.SUPPRESS}
    for group in GROUPS:
        section = parser.add_argument_group((group.__doc__ or "").rstrip("."))
        for name, one in declared_in(group).items():
            text = one.described.replace("%", "%%")
            text += "" if one.default is None else f" Default: {one.default}."
            if not one.is_switch:
                section.add_argument(flag(name), nargs="+", metavar="X", help=text, **common)
                continue
            section.add_argument(
                flag(name), nargs="*", const=True, metavar="BOOL", help=text, **common
            )
            negation: dict[str, Any] = common | {"dest": name, "nargs": 0, "const": False}
            section.add_argument(flag("no_" + name), help=argparse.SUPPRESS, **negation)
    # Any other flag may be a setting of a user's own class, and is judged with the rest.
    words = {word.partition("=")[0] for word in argv if re.match(r"--\w", word)}
    for word in sorted(words - parser._option_string_actions.keys()):
        parser.add_argument(word, nargs="*", const=True, help=argparse.SUPPRESS, **common)
    return parser


def _beside(scenario: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A file that a scenario names is looked for beside it first."""

    names = set(topology.BUILT_IN).union(*BUILT_IN.values())

    def locate(value: Any) -> Any:
        if not isinstance(value, str) or value in names:
            return value
        is_there = any((scenario.parent / f).is_file() for f in (value, value.rpartition(":")[0]))
        return str(scenario.parent / value) if is_there else value

    return {
        name: [locate(one) for one in as_list(value)]
        if name in (*FILE_SETTINGS, *BUILT_IN)
        else value
        for name, value in settings.items()
    }
