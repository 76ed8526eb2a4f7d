"""The list of settings that `--help` and the manual show."""

from apnet import topology
from apnet.settings.declare import Declared, declared_in
from apnet.settings.job import GROUPS
from apnet.settings.validation import DECLARED
from apnet.study.catalogue import BUILT_IN, look_up

type Groups = dict[type, dict[str, Declared]]


def documented_settings() -> Groups:
    """By group, with the built-in parts' names and the settings that they declare themselves."""
    groups: Groups = {group: declared_in(group) for group in GROUPS}
    choices = {kind: [*names, "or module:Class"] for kind, names in BUILT_IN.items()}
    for name, values in (choices | {"topology": [*topology.BUILT_IN, "or a file"]}).items():
        one = DECLARED[name]
        groups[one.group][name] = one._replace(help=f"{one.help} One of {', '.join(values)}.")
    for kind, names in BUILT_IN.items():
        own = {part: declared_in(look_up(kind, part)) for part in names}
        for name, one in (item for declared in own.values() for item in declared.items()):
            if name not in DECLARED:
                parts = ", ".join(part for part in own if name in own[part])
                text = f"{one.help} For the {kind} {parts}.".lstrip()
                groups[DECLARED[kind].group][name] = one._replace(help=text)
    return groups
