"""Reads all of a folder's states, and converts those of format 1."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from apnet.results import format1
from apnet.results.record import Entry, Record
from apnet.results.state import State, read_state, state_file
from apnet.results.storage import Damaged


class Stored(NamedTuple):
    states: dict[int, State]  # of the points that have started, by number
    damaged: list[int]
    in_format_1: set[int]  # whose files are still in format 1
    cut_tables: list[Path]  # of format 1, which have lost what no state holds


def read_states(folder: Path, record: Record, entries: Sequence[Entry]) -> Stored:
    states, tallies, damaged = {}, {}, []
    for number in range(len(entries)):
        try:
            description, tally = read_state(state_file(folder, number))
        except FileNotFoundError:
            continue
        except Damaged:
            damaged.append(number)
            continue
        if description:
            states[number] = State(description, tally)
        elif record["format_version"] == 1:
            tallies[number] = tally
        else:
            damaged.append(number)
    migrated, cut = format1.migrate(folder, entries, tallies) if tallies else ({}, [])
    return Stored(dict(sorted((states | migrated).items())), damaged, set(migrated), cut)
