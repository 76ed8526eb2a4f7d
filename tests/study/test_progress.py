"""The progress bar and the notices, on a terminal and in a log."""

import re
import sys

import pytest

import apnet
from apnet.study import progress


def shown(capsys, quiet=False):
    bar = progress.Progress(quiet)
    bar.start(points=2, frames=500)
    bar.advance(0, 100)
    bar.notify("A notice.")
    bar.skip(100)
    bar.advance(1, 100)
    bar.advance(1, 200)
    bar.close()
    return capsys.readouterr().err


@pytest.fixture
def every_batch(monkeypatch):
    for kind in (progress._Bar, progress._Lines):
        monkeypatch.setattr(kind, "seconds_between", 0)


def test_a_log_gets_whole_lines_with_the_time_left(capsys, every_batch):
    first, notice, second, end = shown(capsys).split("\n")
    assert (first, notice, end) == ("Point 1 of 2: 20% done", "A notice.", "")
    assert re.fullmatch(r"Point 2 of 2: 50% done \[[\d.]+[kMG]? frames/s, \d\d:\d\d left\]", second)


def test_a_log_gets_no_line_for_every_batch(capsys):
    assert shown(capsys) == "Point 1 of 2: 20% done\nA notice.\n"


def test_a_terminal_is_left_with_the_notices_alone(capsys, monkeypatch, every_batch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    text, screen = shown(capsys), []
    for line in text.split("\n"):
        screen.append("")
        for part in line.split("\r"):
            screen[-1] = part + screen[-1][len(part) :]
    assert "Point 2 of 2:  50%|" in text
    assert [line.rstrip() for line in screen] == ["A notice.", ""]


def test_quiet_shows_nothing(capsys, every_batch):
    assert shown(capsys, quiet=True) == ""


def test_a_short_simulation_shows_no_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "time", type("Stopped", (), {"monotonic": lambda: 0}))
    apnet.simulate(receiver="pilot", seed=[0, 1], frames=8)
    assert "Point" not in capsys.readouterr().err
