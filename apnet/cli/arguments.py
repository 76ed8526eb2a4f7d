"""The flags of `apnet run`, made from the settings' declarations."""

import argparse
import itertools
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from apnet.errors import InputError
from apnet.settings.validation import flag
from apnet.study.reference import Groups, documented_settings
from apnet.study.sweep import load_scenario, override

_USAGE = "[mpirun -n N] %(prog)s [SCENARIO.toml] [--flag VALUE ...]"
_DESCRIPTION = (
    "Emulate a cell-free massive MIMO network. Each flag is also a key of the scenario file, and"
    " overrides it. Several values make a sweep over all combinations."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. --help lists the settings.")


class _Values(argparse.Action):
    """A flag that is repeated adds to its values, and a switch alone is true."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        setattr(
            namespace, self.dest, [*getattr(namespace, self.dest, []), *(values or [self.const])]
        )


def parse(argv: Sequence[str], program: str = "apnet run") -> dict[str, Any]:
    """The settings that the user gave, not yet checked."""
    groups = documented_settings()
    argv = _scenario_first([_respell(word) for word in argv], groups)
    flags = vars(_parser(argv, groups, program).parse_args(argv))
    return override(load_scenario(flags.pop("scenario")), flags)


def _respell(word: str) -> str:
    """--power_dbm is --power-dbm."""
    name, equals, value = word.partition("=")
    return name.lower().replace("_", "-") + equals + value if word.startswith("--") else word


def _scenario_first(argv: list[str], groups: Groups) -> list[str]:
    """After a flag's values, or after a switch, the scenario would count as one more value."""
    switches = {flag(name) for own in groups.values() for name in own if own[name].is_switch}
    for place, (before, word) in enumerate(itertools.pairwise(argv), 1):
        is_value = word.startswith("--") or (before.startswith("--") and before not in switches)
        if word.lower().endswith(".toml") and not is_value:
            return [word, *argv[:place], *argv[place + 1 :]]
    return argv


def _parser(argv: Sequence[str], groups: Groups, program: str) -> _Parser:
    parser = _Parser(program, _USAGE, _DESCRIPTION, allow_abbrev=False)
    # argparse would take -1e3 and -inf for flags.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf)")
    parser.add_argument("scenario", nargs="?", help="A TOML file of settings.")
    common: dict[str, Any] = {"action": _Values, "default": argparse.SUPPRESS}
    for group, settings in groups.items():
        section = parser.add_argument_group((group.__doc__ or "").rstrip("."))
        for name, one in settings.items():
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
    # Any other flag may be a setting of a user's own class, and is checked with the rest.
    words = {word.partition("=")[0] for word in argv if re.match(r"--\w", word)}
    for word in sorted(words - parser._option_string_actions.keys()):
        parser.add_argument(word, nargs="*", const=True, help=argparse.SUPPRESS, **common)
    return parser
