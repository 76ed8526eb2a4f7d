"""The messages of `compact`: new codewords for some of a frame's entries.

An *entry* is one choice among n options: a symbol, or one axis of it. Its *codeword* is the
likeliest option and, for each other, the quantiser's level (a *rung* of its ladder) that is nearest
to how far it falls short. Codewords are absolute and no message depends on another, so any may be
lost or repeated.

Arrays of log-ratios are (rows, entries, n - 1, 8 lanes) here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apnet.backhaul.codecs.arithmetic import (
    MOST_BYTES_A_DECISION,
    POSITION,
    READING,
    REGISTERS,
    begin,
    code,
    contexts,
    end,
)
from apnet.core.arrays import Bools, Bytes, Floats, Ints
from apnet.lanes.compiler import kernel, step

_BEST = -1  # in a codeword, in place of the likeliest option's rung
_LONGEST_WAIT = 16

# The coder's contexts. Each asks one question; `_MOVES` is the first of three.
_COMPLETE, _TOUCHED, _CHANGED, _OPTION, _RISES, _FURTHER, _MOVES = range(7)

# Rounded frequencies in the paper's setting. A message soon learns its own.
EVIDENCE_GUESSES = contexts(
    (0.05, 9), (0.5, 9), (0.25, 2), (0.5, 200), (0.5, 9), (0.15, 4), (0.5, 4), (0.3, 3), (0.5, 4)
)
TOTAL_GUESSES = contexts(
    (0.6, 9), (0.35, 9), (0.12, 20), (0.5, 200), (0.5, 9), (0.5, 4), (0.8, 4), (0.6, 3), (0.04, 3)
)


class Ladder(NamedTuple):
    """What both ends know of the messages in one direction."""

    gaps: Floats  # what each rung stands for, in nats; positive and ascending
    edges: Floats  # between the rungs
    first_rung: int  # the guess at a message's first
    guesses: Ints  # with which the coder starts each message


class Outbox(NamedTuple):
    """What the sender keeps. In `urgent` and `turns`, one more entry sums up a record's others."""

    last_sent: Floats  # the log-ratios that its last codewords stand for
    urgent: Bytes  # (rows, entries + 1, 8): whether a new codeword would matter
    # (records, entries + 1): when each codeword was new, or 0; and when the next repeat is due.
    turns: NDArray[np.int32]


@kernel
def write(
    values: Floats, turn: int, records: Ints, starts: Ints, outbox: Outbox, ladder: Ladder
) -> tuple[Bytes, Ints]:
    """The payload, and each frame's bits in it. Frame f has `records[starts[f]:starts[f + 1]]`.

    `turn` counts the calls from 1, or is 0 if no codeword needs repeating.
    """
    coder, changed, codewords = _workspace(values, starts, ladder)
    data, bits = np.zeros(0, np.uint8), np.zeros(len(starts) - 1, np.int64)
    for frame in range(len(bits)):
        first, size, count = starts[frame], starts[frame + 1] - starts[frame], 0
        for i in range(size):
            count += _choose(
                values, records[first + i], turn, outbox, ladder, changed, codewords, i
            )
        if count:
            decisions = size * changed.shape[1] + count * codewords.shape[2] * (
                len(ladder.gaps) + 8
            )
            room = coder[POSITION] // 8 + MOST_BYTES_A_DECISION * (decisions + 4)
            if room > len(data):
                data = np.concatenate((data, np.zeros(room, np.uint8)))
            before = coder[POSITION]
            _message(coder, data, count == size * values.shape[1], size, changed, codewords, ladder)
            bits[frame] = coder[POSITION] - before
    return data[: (coder[POSITION] + 7) // 8], bits


@kernel
def read(
    data: Bytes,
    sent: Bools,
    arrived: Bools,
    records: Ints,
    starts: Ints,
    received: Floats,
    ladder: Ladder,
) -> None:
    """A message that has not `arrived` is only stepped over."""
    coder, changed, codewords = _workspace(received, starts, ladder)
    coder[READING] = True
    for frame in np.flatnonzero(sent):
        first, size = starts[frame], starts[frame + 1] - starts[frame]
        _message(coder, data, False, size, changed, codewords, ladder)
        for i in range(size * arrived[frame]):
            _adopt(changed, codewords, i, ladder, received, records[first + i])


@kernel
def _workspace(ratios: Floats, starts: Ints, ladder: Ladder) -> tuple[Ints, Bools, Ints]:
    """A coder, and room for one frame. A record's last flag says whether any other is set."""
    most, (entries, others) = np.diff(starts).max(), ratios.shape[1:3]
    return (
        np.zeros(REGISTERS + len(ladder.guesses), np.int64),
        np.zeros((most, entries + 1), np.bool_),
        np.zeros((most, entries, others + 1), np.int64),
    )


@step
def _choose(
    values: Floats,
    record: int,
    turn: int,
    outbox: Outbox,
    ladder: Ladder,
    changed: Bools,
    codewords: Ints,
    i: int,
) -> int:
    """Put in place `i` a record's codewords that are urgent and new, or due again; count them."""
    (last_sent, urgent, turns), row, lane = outbox, record >> 3, record & 7
    count, wait = 0, _LONGEST_WAIT
    if urgent[row, -1, lane] > 0 or (turn > 0 and turn >= turns[record, -1]):
        for entry in range(values.shape[1]):
            codeword, held, send = codewords[i, entry], last_sent[row, entry, :, lane], False
            if urgent[row, entry, lane]:
                _quantise(values[row, entry, :, lane], ladder.edges, codeword)
                send = _store(codeword, ladder.gaps, held)
            if turn > 0 and (send or turns[record, entry] > 0):
                if send:
                    turns[record, entry] = turn
                elif _wait(turn - turns[record, entry]) == 0:
                    _quantise(held, ladder.edges, codeword)
                    send = True
                wait = min(wait, 1 + _wait(turn + 1 - turns[record, entry]))
            changed[i, entry], count = send, count + send
        if turn:
            turns[record, -1] = turn + wait
    changed[i, -1] = count > 0
    return count


@step
def _wait(age: int) -> int:
    """The turns until a codeword goes out again: at the ages of 1, 4 and 16, and then every 16."""
    return 1 - age if age <= 1 else 4 - age if age <= 4 else -age % _LONGEST_WAIT


@step
def _adopt(
    changed: Bools, codewords: Ints, i: int, ladder: Ladder, received: Floats, record: int
) -> None:
    for entry in range(received.shape[1] * changed[i, -1]):
        if changed[i, entry]:
            _store(codewords[i, entry], ladder.gaps, received[record >> 3, entry, :, record & 7])


@step
def _quantise(ratios: Floats, edges: Floats, codeword: Ints) -> None:
    best, top = 0, 0.0
    for s in range(len(ratios)):
        if ratios[s] > top:
            best, top = s + 1, ratios[s]
    for s in range(len(codeword)):
        gap, rung = top - ratios[s - 1] if s else top, 0
        while rung < len(edges) and gap > edges[rung]:
            rung += 1
        codeword[s] = rung
    codeword[best] = _BEST


@step
def _store(codeword: Ints, gaps: Floats, ratios: Floats) -> bool:
    """Set the log-ratios to what the codeword stands for, and say whether that changed them."""
    first, changed = 0.0 if codeword[0] == _BEST else gaps[codeword[0]], False
    for s in range(1, len(codeword)):
        ratio = first if codeword[s] == _BEST else first - gaps[codeword[s]]
        changed |= ratio != ratios[s - 1]
        ratios[s - 1] = ratio
    return changed


@step
def _message(
    coder: Ints,
    data: Bytes,
    complete: bool,
    size: int,
    changed: Bools,
    codewords: Ints,
    ladder: Ladder,
) -> None:
    """The syntax, for `size` records. A reader's `changed` and `codewords` are filled in."""
    begin(coder, data, ladder.guesses)
    rung, top = ladder.first_rung, len(ladder.edges)
    complete, untouched = code(coder, data, _COMPLETE, complete), True
    for i in range(size):
        implied = complete or (untouched and i == size - 1)  # No message is empty.
        changed[i, -1] = implied or code(coder, data, _TOUCHED, changed[i, -1])
        untouched &= not changed[i, -1]
        for entry in range(codewords.shape[1] * changed[i, -1]):
            changed[i, entry] = complete or code(coder, data, _CHANGED, changed[i, entry])
            if changed[i, entry]:
                codeword = codewords[i, entry]
                best = _option(coder, data, codeword)
                for s in range(len(codeword)):
                    if s != best:
                        rung = codeword[s] = _rung(coder, data, codeword[s], rung, top)
                codeword[best] = _BEST
    end(coder, data)


@step
def _option(coder: Ints, data: Bytes, codeword: Ints) -> int:
    """The likeliest option, by bisection."""
    best = 0
    for s in range(len(codeword)):
        best = s if codeword[s] == _BEST else best
    low, high = 0, len(codeword)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if code(coder, data, _OPTION, best >= middle) else (low, middle)
    return low


@step
def _rung(coder: Ints, data: Bytes, rung: int, last: int, top: int) -> int:
    """A rung, as steps from the last one."""
    if not code(coder, data, _MOVES + (last > 0) + (last == top), rung != last):
        return last
    rises = last == 0 or (last < top and code(coder, data, _RISES, rung > last))
    stride = 1 if rises else -1
    last += stride
    while 0 < last < top and code(coder, data, _FURTHER, rung != last):
        last += stride
    return last
