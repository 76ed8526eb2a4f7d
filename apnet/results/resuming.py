"""What becomes of each stored point when a study goes on. Nothing here writes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from apnet.results import format1
from apnet.results.estimates import Journal
from apnet.results.matching import Matcher, content, refusal
from apnet.results.record import LIMITS, Entry, asked, has_grown, read_record
from apnet.results.state import Description, State
from apnet.results.stored import read_states
from apnet.settings.validation import Sweep


@dataclass
class Slot:
    """A point's number in a study, with what is stored under it and what is left to run."""

    entry: Entry
    state: State | None = None  # what the tables show
    position: int | None = None  # of the requested point to run here; None if no work is left
    afresh: bool = True  # whether that work starts from nothing
    on_disk: State | None = None  # the state that was last written

    @classmethod
    def new(cls, points: Sequence[Description], position: int) -> Slot:
        return cls(Entry(points[position].settings, points[position].inputs), position=position)


def resume(
    folder: Path, points: Sequence[Description], sweep: Sweep, notify: Callable[[str], None]
) -> list[Slot]:
    """The stored points in their order, followed by those that are new to the study."""
    record, entries = read_record(folder)
    matcher = Matcher(entries, asked(record), points, sweep)
    matches = [matcher.matches(entry, folder) for entry in entries]
    stored = read_states(folder, record, entries)
    damaged, code = set(stored.damaged), points[0].code
    slots = [Slot(entry, stored.states.get(number)) for number, entry in enumerate(entries)]
    for number, slot in enumerate(slots):
        if slot.state and number not in stored.in_format_1:
            slot.on_disk = slot.state
        elif slot.state and matches[number]:
            slot.state = format1.completed(slot.state, points[matches[number][0].position])
        if slot.state and matches[number] and _lacks_estimates(folder, number, slot.state, code):
            slot.state = None
            damaged.add(number)

    def priority(number: int) -> tuple[object, ...]:
        """Where stored points compete for a requested one, the closest and finished go first."""
        state = slots[number].state
        nearest = matches[number][0][:3] if matches[number] else ()
        return nearest, entries[number].superseded, not (state and state.finished)

    unmatched = dict.fromkeys(range(len(points)))
    for number in sorted(range(len(slots)), key=priority):
        slot, own = slots[number], matches[number]
        match = next((match for match in own if match.position in unmatched), None)
        if match is None:
            if own and not own[0].reinterpreted and not slot.entry.superseded:
                raise refusal(folder, "has more points")
            _keep(slot, superseded=True)
            continue
        point = points[match.position]
        raised = slot.state and _with_raised_limits(slot.state, point, matcher)
        if raised and raised.finished:
            slot.state = raised if match.answered else slot.state
            _keep(slot, superseded=not match.answered)
        else:
            slot.entry, slot.position = Entry(point.settings, point.inputs), match.position
            slot.afresh = not (slot.state and _can_continue(slot.state.description, point))
        if not slot.entry.superseded:
            del unmatched[match.position]
    _rename_files(slots, points)
    for notice in _notices(slots, damaged, code):
        notify(notice)
    return slots + [Slot.new(points, position) for position in unmatched]


def _lacks_estimates(folder: Path, number: int, state: State, code: str | None) -> bool:
    """Another version's unfinished work is not checked, as it will be done again."""
    own = state.description
    matters = own.settings["save_estimates"] and (state.finished or own.code == code)
    return matters and not Journal(folder, number).holds(state.tally.done)


def _keep(slot: Slot, superseded: bool) -> None:
    source = slot.state.description if slot.state else slot.entry
    slot.entry = Entry(source.settings, source.inputs, superseded)


def _with_raised_limits(state: State, point: Description, matcher: Matcher) -> State:
    """The state under the limits that the user has raised."""
    own = state.description
    if not (grown := matcher.grown(own.settings, point.settings)):
        return state
    settings = own.settings | {name: point.settings[name] for name in grown}
    lengths = point.drop_lengths if "frames" in grown else own.drop_lengths
    return State.of(replace(own, settings=settings, drop_lengths=lengths), state.tally)


def _can_continue(own: Description, point: Description) -> bool:
    """Whether the frames that the stored point has are the first of the requested one."""
    names = point.settings.keys() - {*LIMITS, *point.inputs}
    alike = all(own.settings.get(name) == point.settings[name] for name in names)
    fits = not any(has_grown(name, point.settings, own.settings) for name in ("drops", "frames"))
    return alike and fits and own.code == point.code and own.inputs == point.inputs


def _rename_files(slots: list[Slot], points: Sequence[Description]) -> None:
    """A file that has moved gets today's name in every point, or they would not be paired."""
    named = {(name, p.settings[name]): content(p, name) for p in points for name in p.inputs}
    names = {(name, digest): path for (name, path), digest in named.items()}

    def renamed[T: (Entry, Description)](point: T) -> T:
        moved = {
            name: names[name, content(point, name)]
            for name in point.inputs
            if (name, point.settings[name]) not in named and (name, content(point, name)) in names
        }
        return replace(point, settings=point.settings | moved) if moved else point

    for slot in slots:
        slot.entry = renamed(slot.entry)
        if slot.state and (own := renamed(slot.state.description)) is not slot.state.description:
            slot.state = State(own, slot.state.tally)


def _notices(slots: list[Slot], damaged: set[int], code: str | None) -> Iterator[str]:
    started = [(number, slot, slot.state) for number, slot in enumerate(slots) if slot.state]
    superseded = [number for number, slot in enumerate(slots) if slot.entry.superseded]
    older = [
        n for n, slot, state in started if slot.position is None and state.description.code != code
    ]
    notices = {
        "Saved work is cut short, damaged or missing in {}, and is done again.": sorted(
            damaged.difference(superseded)
        ),
        "Another version of apnet, or other defaults, began {}. That work is done afresh, so as not"
        " to mix methods.": [
            number for number, slot, _ in started if slot.position is not None and slot.afresh
        ],
        "Another version of apnet finished {}. Those figures are kept; for this version's, name"
        " another --out.": [number for number in older if number not in superseded],
        "This command no longer makes {}. Any figures stay as they are.": superseded,
    }
    return (notice.format(_listed(numbers)) for notice, numbers in notices.items() if numbers)


def _listed(numbers: list[int], most: int = 8) -> str:
    rest = f" and {len(numbers) - most:,} more" * (len(numbers) > most)
    return f"point{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:most]))}{rest}"
