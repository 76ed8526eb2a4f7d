"""What becomes of each stored point when a study goes on. Nothing here writes."""

from collections.abc import Callable, Sequence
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
    """One number of a study."""

    entry: Entry
    state: State | None = None  # what the tables show
    place: int | None = None  # among today's points, of the one that has work left here
    afresh: bool = True  # whether that work starts from nothing
    on_disk: State | None = None

    @classmethod
    def new(cls, points: Sequence[Description], place: int) -> Slot:
        return cls(Entry(points[place].settings, points[place].inputs), place=place)


def resume(
    folder: Path, points: Sequence[Description], sweep: Sweep, say: Callable[[str], None]
) -> list[Slot]:
    """The stored points in their order, followed by those that are new to the study."""
    record, entries = read_record(folder)
    matcher = Matcher(entries, asked(record), points, sweep)
    heirs = [matcher.heirs(entry, folder) for entry in entries]
    stored = read_states(folder, record, entries)
    damaged, code = set(stored.damaged), points[0].code
    slots = [Slot(entry, stored.states.get(number)) for number, entry in enumerate(entries)]
    for number, slot in enumerate(slots):
        if slot.state and number not in stored.undescribed:
            slot.on_disk = slot.state
        elif slot.state and heirs[number]:
            slot.state = format1.completed(slot.state, points[heirs[number][0].place])
        if slot.state and heirs[number] and _lacks_estimates(folder, number, slot.state, code):
            slot.state = None
            damaged.add(number)

    def rank(number: int) -> tuple[object, ...]:
        state = slots[number].state
        nearest = heirs[number][0][:3] if heirs[number] else ()
        return nearest, entries[number].superseded, not (state and state.finished)

    free = dict.fromkeys(range(len(points)))
    for number in sorted(range(len(slots)), key=rank):
        slot = slots[number]
        heir = next((heir for heir in heirs[number] if heir.place in free), None)
        if heir is None:
            if heirs[number] and not heirs[number][0].reread and not slot.entry.superseded:
                raise refusal(folder, "has more points")
            _keep(slot, superseded=True)
            continue
        point = points[heir.place]
        raised = slot.state and _raised(slot.state, point, matcher)
        if raised and raised.finished:
            slot.state = raised if heir.covered else slot.state
            _keep(slot, superseded=not heir.covered)
        else:
            slot.entry, slot.place = Entry(point.settings, point.inputs), heir.place
            slot.afresh = not (slot.state and _is_one_method(slot.state.description, point))
        if not slot.entry.superseded:
            del free[heir.place]
    _rename_files(slots, points)
    _tell(slots, damaged, code, say)
    return slots + [Slot.new(points, place) for place in free]


def _lacks_estimates(folder: Path, number: int, state: State, code: str | None) -> bool:
    """Other code's unfinished work is not looked at, as it will be done again."""
    own = state.description
    matters = own.settings["save_estimates"] and (state.finished or own.code == code)
    return matters and not Journal(folder, number).holds(state.tally.done)


def _keep(slot: Slot, superseded: bool) -> None:
    source = slot.state.description if slot.state else slot.entry
    slot.entry = Entry(source.settings, source.inputs, superseded)


def _raised(state: State, point: Description, matcher: Matcher) -> State:
    """The state under the limits that the user has raised."""
    own = state.description
    if not (grown := matcher.grown(own.settings, point.settings)):
        return state
    settings = own.settings | {name: point.settings[name] for name in grown}
    lengths = point.drop_lengths if "frames" in grown else own.drop_lengths
    return State.of(replace(own, settings=settings, drop_lengths=lengths), state.tally)


def _is_one_method(own: Description, point: Description) -> bool:
    """Whether the frames that the stored point has are the first of today's."""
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


def _tell(
    slots: list[Slot], damaged: set[int], code: str | None, say: Callable[[str], None]
) -> None:
    started = [(number, slot, slot.state) for number, slot in enumerate(slots) if slot.state]
    superseded = [number for number, slot in enumerate(slots) if slot.entry.superseded]
    older = [
        n for n, slot, state in started if slot.place is None and state.description.code != code
    ]
    notices = {
        "Saved work is cut short, damaged or missing in {}, and is done again.": sorted(
            damaged.difference(superseded)
        ),
        "Another version of apnet, or other defaults, began {}. That work is done afresh, so as not"
        " to mix methods.": [
            number for number, slot, _ in started if slot.place is not None and slot.afresh
        ],
        "Another version of apnet finished {}. Those figures are kept; for this version's, name"
        " another --out.": [number for number in older if number not in superseded],
        "This command no longer makes {}. Any figures stay as they are.": superseded,
    }
    for notice, numbers in notices.items():
        if numbers:
            say(notice.format(_listed(numbers)))


def _listed(numbers: list[int], most: int = 8) -> str:
    rest = f" and {len(numbers) - most:,} more" * (len(numbers) > most)
    return f"point{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:most]))}{rest}"
