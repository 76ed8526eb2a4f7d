"""Damage is noticed and its work done again, and a job may be killed at any moment."""

import os
import tracemalloc

import numpy as np
import pytest
from harness import study, table

import apnet
from apnet.errors import InputError
from apnet.results.estimates import Journal
from apnet.results.folder import Folder
from apnet.results.tables import TABLES
from apnet.study import describing, running

RUN = {"aps": 4, "users": 3, "pilots": 2, "receiver": "vbep", "iterations": 3, "drops": 2}
RUN |= {"frames": 12, "save_estimates": True}

DAMAGE = {
    "halved": lambda data: data[: len(data) // 2],
    "a byte short": lambda data: data[:-1],
    "empty": lambda data: b"",
    "zeros at the end": lambda data: data[:-2000] + bytes(2000),
    "a bit flipped": lambda data: data[:3000] + bytes([data[3000] ^ 1]) + data[3001:],
    "a name changed": lambda data: data.replace(b"frame", b"frume", 1),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(running, "batch_size", lambda *_: 8)


def assert_same(folder, other):
    a, b = apnet.load(folder), apnet.load(other)
    assert not a.unfinished
    np.testing.assert_equal(a.estimates(), b.estimates())
    np.testing.assert_allclose(a.summary[["nmse_db", "ser"]], b.summary[["nmse_db", "ser"]])


def interrupt(folder, monkeypatch):
    """After two batches, which are all that the journal has."""
    keep, calls = running.kept_arrays, iter(range(2))

    def keep_or_stop(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return keep(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(running, "kept_arrays", keep_or_stop)
        study(folder, **RUN)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["state/0.npz", "state/0.estimates", "estimates/0.npz"])
def test_a_damaged_file_is_made_anew(tmp_path, monkeypatch, capsys, name, damage):
    folder, file = tmp_path / "a", tmp_path / "a" / name
    study(tmp_path / "whole", **RUN)
    if name.endswith("estimates"):
        interrupt(folder, monkeypatch)
    else:
        study(folder, **RUN)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    with pytest.raises(InputError, match=r"cut short or damaged|not finished"):
        apnet.load(folder).estimates()
    apnet.simulate(**RUN, out=folder, report=False)
    assert "damaged or missing in point 0" in capsys.readouterr().err
    assert_same(folder, tmp_path / "whole")


def test_cut_tables_are_not_read_and_are_written_again(tmp_path):
    study(tmp_path, **RUN)
    whole = {name: table(tmp_path, name) for name in TABLES}
    for file in tmp_path.glob("*.csv"):
        file.write_text(file.read_text().splitlines(keepends=True)[0])
    results = apnet.load(tmp_path)
    assert [len(getattr(results, name)) for name in TABLES] == list(map(len, whole.values()))
    study(tmp_path, **RUN)
    assert {name: table(tmp_path, name) for name in TABLES} == whole


class Killed(BaseException):
    pass


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_kill_at_any_write_leaves_a_study_that_goes_on(tmp_path, monkeypatch, upgraded):
    more = RUN | {"frames": 20}
    study(tmp_path / "whole", **more)
    monkeypatch.setattr(running, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    monkeypatch.setattr(Folder, "checkpoint", Folder.save_states)
    for moment in range(100):
        folder, steps = tmp_path / str(moment), iter(range(moment))
        with monkeypatch.context() as patch:
            patch.setattr(describing, "CODE", "older" if upgraded else describing.CODE)
            study(folder, **RUN)

        def or_die(call, steps=steps):
            def dying(*arguments):
                if next(steps, None) is None:
                    raise Killed
                return call(*arguments)

            return dying

        with monkeypatch.context() as patch:
            for name in ("fsync", "replace", "truncate", "unlink"):
                patch.setattr(os, name, or_die(getattr(os, name)))
            patch.setattr(Folder, "save", lambda _: [])
            try:
                study(folder, **more)
                break
            except Killed:
                pass
        study(folder, **more)
        assert_same(folder, tmp_path / "whole")
    assert 10 < moment < 99


def test_estimates_have_the_truth_and_no_symbols_that_were_not_decided():
    results = apnet.simulate(**RUN | {"receiver": ["vbep", "genie"]}, quiet=True)
    common = {"drop", "frame", "channel", "power", "true_channel", "true_symbols"}
    assert set(results.estimates(0)) == common | {"symbols"}
    assert set(results.estimates(1)) == common


def test_estimates_are_extended_and_reordered_without_being_loaded(tmp_path):
    (tmp_path / "state").mkdir()
    journal, width = Journal(tmp_path, 0), 1 << 15

    def append(numbers):
        for drop, frame in ((drop, frame) for drop in range(2) for frame in numbers):
            keys = {"drop": np.array([drop]), "frame": np.array([frame])}
            journal.append(keys | {"channel": np.full((1, width), complex(drop, frame))})

    append(range(60))
    tracemalloc.start()
    journal.publish(120)
    assert journal.holds(np.array([60, 60]))
    journal.rewind(120)
    append(range(60, 64))
    journal.publish(128)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < journal.final.stat().st_size / 3
    expected = (np.arange(2)[:, None] + 1j * np.arange(64)).reshape(-1, 1)
    assert (np.load(journal.final)["channel"] == expected).all()
