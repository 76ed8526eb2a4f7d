"""An adaptive binary arithmetic coder, whose messages end by themselves and lie end to end.

A message is a binary fraction, in an interval that each decision narrows. One function both
writes and reads, so the syntax of a message is spelled out only once. The coder's state is a
plain array: its registers, then each context's chance of a yes and the decisions that it rests on.
"""

import numpy as np

from apnet.core.arrays import Bytes, Ints
from apnet.lanes.compiler import step

# `POSITION` is in bits. The interval is held in a window of three digits that starts there.
READING, POSITION, _LOW, _WIDTH, _OFFSET, REGISTERS = range(6)
_DIGIT, _WINDOW = 16, 48
_CERTAIN, _RAREST, _MEMORY = 1 << _DIGIT, 16, 250
MOST_BYTES_A_DECISION = 2


def contexts(*guesses: tuple[float, int]) -> Ints:
    """From each context's chance of a yes, and how many decisions that guess is worth."""
    return np.array([(round(yes * _CERTAIN), worth) for yes, worth in guesses]).ravel()


@step
def begin(coder: Ints, data: Bytes, guesses: Ints) -> None:
    """Start a message at the coder's position, knowing nothing of those before it."""
    coder[_LOW], coder[_WIDTH], coder[_OFFSET] = 0, 1 << _WINDOW, 0
    for i in range(len(guesses)):
        coder[REGISTERS + i] = guesses[i]
    for ahead in range(0, _WINDOW * coder[READING], _DIGIT):
        coder[_OFFSET] = coder[_OFFSET] << _DIGIT | _digit(data, coder[POSITION] + ahead)


@step
def code(coder: Ints, data: Bytes, context: int, yes: bool) -> bool:
    """Write a decision, or read one in its place; either way, return it."""
    at = REGISTERS + 2 * context
    chance, worth = coder[at], min(coder[at + 1] + 1, _MEMORY)
    split = (coder[_WIDTH] >> _DIGIT) * (_CERTAIN - chance)
    if coder[READING]:
        yes = coder[_OFFSET] >= split
        coder[_OFFSET] -= yes * split
    coder[_LOW] += yes * split
    coder[_WIDTH] = split + yes * (coder[_WIDTH] - 2 * split)
    target = _RAREST + yes * (_CERTAIN - 2 * _RAREST)
    coder[at] = chance + ((target - chance) * int(_CERTAIN / worth) >> _DIGIT)
    coder[at + 1] = worth
    if coder[_WIDTH] >> _WINDOW - _DIGIT == 0:
        _slide(coder, data)
    return yes


@step
def end(coder: Ints, data: Bytes) -> None:
    """Finish with the fewest bits that stay in the interval whatever follows them."""
    low, length, unit = coder[_LOW], 1, 1 << _WINDOW - 1
    while (-low & unit - 1) + unit > coder[_WIDTH]:
        length, unit = length + 1, unit >> 1
    coder[POSITION] += length
    if not coder[READING]:
        _add(data, coder[POSITION], low + unit - 1 >> _WINDOW - length)


@step
def _slide(coder: Ints, data: Bytes) -> None:
    """Move the window on by a digit."""
    settled = coder[_LOW] >> _WINDOW - _DIGIT
    coder[_LOW] = coder[_LOW] - (settled << _WINDOW - _DIGIT) << _DIGIT
    coder[_WIDTH] <<= _DIGIT
    if coder[READING]:
        coder[_OFFSET] = coder[_OFFSET] << _DIGIT | _digit(data, coder[POSITION] + _WINDOW)
    else:
        _add(data, coder[POSITION] + _DIGIT, settled)
    coder[POSITION] += _DIGIT


@step
def _add(data: Bytes, stop: int, number: int) -> None:
    """Add a number that ends before bit `stop`, with its carry. `data` starts as zeros."""
    i, number = stop - 1 >> 3, number << (-stop & 7)
    while number:
        number += data[i]
        data[i], number, i = number & 255, number >> 8, i - 1


@step
def _digit(data: Bytes, start: int) -> int:
    """Past the end of `data` there are zeros."""
    three = 0
    for i in range(start >> 3, (start >> 3) + 3):
        three = three << 8 | (np.int64(data[i]) if i < len(data) else 0)  # type: ignore[assignment]
    return three >> 8 - (start & 7) & _CERTAIN - 1
