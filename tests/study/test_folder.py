"""Results are never lost or overwritten, and a study goes on as if it had never stopped."""

import errno
import json
import os
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from harness import simulated_capture, study, summary, table
from pytest import approx

from apnet.engine.coordinator import Coordinator
from apnet.errors import InputError
from apnet.results.matching import Matcher
from apnet.results.reading import load
from apnet.results.record import Entry
from apnet.results.state import State, read_state, write_state
from apnet.study import describing, running
from apnet.study.progress import Progress
from apnet.transport.base import Transport

RUN = {"receiver": "vbep", "iterations": 3, "power_dbm": 5, "drops": 5, "frames": 9}


def figures(rows):
    return [{name: x for name, x in row.items() if name != "seconds"} for row in rows]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(running, "batch_size", lambda *_: 8)


def test_an_interrupted_study_equals_an_unbroken_one(tmp_path, monkeypatch):
    settings = RUN | {"topology": ["grid", "tree"], "loss": 0.1, "save_estimates": True}
    unbroken = study(tmp_path / "whole", **settings)
    monkeypatch.setattr(running, "batch_size", lambda *_: 8)
    add, calls = running.add_batch, iter(range(1, 1000))

    def add_or_stop(*arguments):
        if next(calls) in (3, 6, 11):
            raise KeyboardInterrupt
        return add(*arguments)

    monkeypatch.setattr(running, "add_batch", add_or_stop)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            study(tmp_path / "broken", **settings)
    with pytest.raises(InputError, match="Point 1 is not finished"):
        load(tmp_path / "broken").estimates(1)
    assert figures(study(tmp_path / "broken", **settings)) == figures(unbroken)
    assert next(calls) == 2 * 6 + 3 + 1  # Only the three interrupted batches were done again.
    for name in ("iterations", "aps", "users", "links"):
        assert table(tmp_path / "broken", name) == table(tmp_path / "whole", name)
    whole, broken = (np.load(tmp_path / name / "estimates/1.npz") for name in ("whole", "broken"))
    np.testing.assert_array_equal(whole["channel"], broken["channel"])


@pytest.mark.parametrize(
    "more", [{"frames": 13}, {"drops": 7}, {"frames": 10, "drops": 6}], ids=str
)
def test_more_frames_extend_a_study(tmp_path, more):
    settings = RUN | {"save_estimates": True}
    study(tmp_path / "a", **settings)
    (extended,), (whole,) = (figures(study(tmp_path / x, **settings | more)) for x in "ab")
    assert extended == {
        n: approx(x, rel=1e-12) if type(x) is float else x for n, x in whole.items()
    }
    a, b = (np.load(tmp_path / name / "estimates/0.npz") for name in "ab")
    np.testing.assert_array_equal(a["symbols"], b["symbols"])


def test_more_sweep_values_extend_a_study_and_points_keep_their_numbers(tmp_path):
    (before,) = study(tmp_path, **RUN)
    after = study(tmp_path, **RUN | {"power_dbm": [0, 5]})
    assert after[0] == before and after[1]["power_dbm"] == 0


def test_an_interrupted_study_names_its_new_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(running, "add_batch", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        running.run_study(RUN, Coordinator(Transport()), Progress())
    (folder,) = (tmp_path / "results").iterdir()
    assert f"add --out results/{folder.name}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "other", [{"seed": 1}, {"frames": 8}, {"receiver": "ep"}, {"min_errors": 5}]
)
def test_other_settings_are_refused_and_change_nothing(tmp_path, other):
    study(tmp_path, **RUN)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"another study: it has {next(iter(other))} ="):
        study(tmp_path, **RUN | other)
    assert contents(tmp_path) == before


def test_a_changed_input_file_is_refused(tmp_path):
    capture = str(tmp_path / "c.npz")
    np.savez(capture, **simulated_capture(frames=2))
    study(tmp_path / "r", capture=capture, receiver="genie")
    np.savez(capture, **simulated_capture(frames=2, seed=1))
    with pytest.raises(InputError, match="another version of"):
        study(tmp_path / "r", capture=capture, receiver="genie")


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        study(tmp_path, **RUN)
    assert contents(tmp_path) == {tmp_path / "summary.csv": b"mine"}


@pytest.mark.parametrize("writes_left", [0, 1, 2, 4])
def test_a_full_disk_leaves_earlier_results_whole(tmp_path, monkeypatch, writes_left):
    study(tmp_path, **RUN)
    first, writes = table(tmp_path, "summary")[0], iter(range(1000))

    def fill_up(_):
        if next(writes) >= writes_left:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    more = RUN | {"power_dbm": [5, 10]}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(InputError, match="No space left"):
            study(tmp_path, **more)
    assert table(tmp_path, "summary")[0] == first
    assert not list(tmp_path.rglob("*.part"))
    assert figures(study(tmp_path, **more)) == figures(summary(**more))


def test_min_errors_stops_only_the_points_that_have_them(tmp_path, small_batches):
    settings = RUN | {"drops": 1, "frames": 64, "power_dbm": [0, 25], "iterations": 20}
    noisy, clean = study(tmp_path, min_errors=100, **settings)
    assert noisy["symbol_errors"] >= 100 and noisy["frames_run"] < 64
    assert clean["symbol_errors"] < 100 and clean["frames_run"] == 64
    further, _ = study(tmp_path, min_errors=400, **settings)
    assert further["symbol_errors"] >= 400


def test_a_point_that_stopped_early_takes_more_frames_without_work(tmp_path, small_batches):
    settings = RUN | {"drops": 1, "frames": 64, "power_dbm": 0, "min_errors": 10}
    (before,) = study(tmp_path, **settings)
    assert study(tmp_path, **settings | {"frames": 128}) == [before | {"frames": 128}]
    assert load(tmp_path).unfinished == []


def test_a_setting_that_was_given_and_is_dropped_is_refused(tmp_path):
    study(tmp_path, **RUN, seed=0, damping=0.6)
    with pytest.raises(InputError, match=r"it has damping = 0\.6, not 0\.5"):
        study(tmp_path, **RUN, seed=0)
    assert len(study(tmp_path, **RUN, damping=0.6)) == 1  # The seed was the default.


def test_swept_frames_grow_each_to_the_nearest(tmp_path):
    study(tmp_path, **RUN | {"frames": [2, 4]})
    with pytest.raises(InputError, match="has more points"):
        study(tmp_path, **RUN | {"frames": 4})
    assert [row["frames_run"] for row in study(tmp_path, **RUN | {"frames": [6, 3]})] == [15, 30]


def test_an_edited_plugin_is_refused_and_a_moved_one_is_not(tmp_path):
    source = "from apnet.plugins import Fusion\nclass Own(Fusion):\n"
    (tmp_path / "a.py").write_text(
        source + "    def fuse(self, own, *_):\n        return own\n        yield\n"
    )
    (before,) = study(tmp_path / "r", **RUN, fusion=f"{tmp_path}/a.py:Own")
    moved = (tmp_path / "a.py").rename(tmp_path / "b.py")
    (after,) = study(tmp_path / "r", **RUN, fusion=f"{moved}:Own")
    assert after["seconds"] == before["seconds"]
    moved.write_text(moved.read_text() + "# edited\n")
    with pytest.raises(InputError, match="another version of"):
        study(tmp_path / "r", **RUN, fusion=f"{moved}:Own")


def test_other_code_never_shares_a_point(tmp_path, monkeypatch):
    frames, add = [], running.add_batch

    def counting(tally, setup, batch, *rest):
        frames.append(len(batch.drop))
        return add(tally, setup, batch, *rest)

    study(tmp_path, **RUN)
    monkeypatch.setattr(running, "add_batch", counting)
    study(tmp_path, **RUN | {"frames": 10})
    assert sum(frames) == 5
    monkeypatch.setattr(describing, "CODE", "upgraded")
    study(tmp_path, **RUN | {"frames": 10})
    assert sum(frames) == 5
    study(tmp_path, **RUN | {"frames": 11})
    assert sum(frames) == 5 + 55


def test_the_code_is_known_by_what_computes_wherever_it_lies(tmp_path):
    for file in ("a/x.py", "a/world/__init__.py", "a/report/page.py"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text("1")
    digest = describing.code_digest(tmp_path / "a")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    (moved / "report/page.py").write_text("2")
    assert describing.code_digest(moved) == digest
    (moved / "world/__init__.py").write_text("2")
    assert describing.code_digest(moved) != digest


def forget(folder, name):
    """Make the study one from before the setting."""
    record = json.loads((folder / "run.json").read_bytes())
    del record["settings"][name], record["points"][0]["settings"][name]
    (folder / "run.json").write_text(json.dumps(record))
    description, tally = read_state(folder / "state/0.npz")
    del description.settings[name]
    write_state(folder / "state/0.npz", State(replace(description, code="older"), tally))


@pytest.mark.parametrize(
    ("given", "column"),
    [
        ({}, [None]),
        ({"loss": 0}, [None]),
        ({"loss": [0.1, 0]}, [None, 0.1]),
        ({"loss": 0.1}, [None, 0.1]),
    ],
)
def test_a_new_setting_never_makes_another_study(tmp_path, given, column):
    (before,) = study(tmp_path, **RUN)
    forget(tmp_path, "loss")
    for _ in range(2):
        rows = study(tmp_path, **RUN | given)
        assert rows[0] == before | {"loss": None}
        assert [row["loss"] for row in rows] == column


def test_a_large_sweep_is_matched_without_trying_all_pairs(tmp_path, monkeypatch):
    seeds = list(range(300))
    entries = [
        Entry({"seed": seed, "drops": 1, "frames": 2, "min_errors": None}, {}) for seed in seeds
    ]
    matcher = Matcher(entries[100:], {"seed": seeds[100:]}, entries, {"seed": seeds})
    monkeypatch.setattr(matcher, "_causes", compare := Mock(wraps=matcher._causes))
    assert [matcher.matches(entry, tmp_path)[0].position for entry in entries[100:]] == seeds[100:]
    assert compare.call_count == 200
