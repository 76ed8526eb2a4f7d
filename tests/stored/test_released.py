"""What the released apnet wrote opens whole, draws its report and goes on, wherever it lies."""

import json
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import apnet
from apnet.cli.arguments import parse
from apnet.errors import InputError
from apnet.results import folder as folder_module
from apnet.results.tables import RESULT_COLUMNS, TABLES

STUDIES = ("sweep", "merged", "failures", "unfinished", "python", "replay")
FINISHED = [name for name in STUDIES if name != "unfinished"]
DETAILS = ("iterations", "links", "aps", "users", "distribution")


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    for file in Path(__file__).parent.glob("*.tar.xz"):
        with tarfile.open(file) as archive:
            archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def go_on(name, out=None, **changes):
    """With the command in the study's run.json."""
    command = json.loads(Path(name, "run.json").read_bytes())["command"]
    settings = parse(shlex.split(command)[3:]) | changes
    return apnet.simulate(**settings, out=out or name, report=False)


def written(name):
    """The CSV files, without the intervals, whose method may improve."""
    tables = {
        t: pd.read_csv(f"{name}/{t}.csv", dtype={"name": str, "fail_aps": str})
        for t in ("summary", *DETAILS)
    }
    return {
        t: table.loc[:, ~table.columns.str.endswith(("_low", "_high"))]
        for t, table in tables.items()
    }


def assert_has(results, tables, points=None):
    for name, table in tables.items():
        table = table.drop(columns=["topology", "gains", "capture"], errors="ignore")
        table = table if points is None else table[table.point.isin(points)]
        found = getattr(results, name)
        found = found.loc[found.point.isin(table.point), table.columns]
        pd.testing.assert_frame_equal(
            found.reset_index(drop=True),
            table.reset_index(drop=True),
            check_dtype=False,
            rtol=1e-12,
        )


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def cut(file, lines, letters=0):
    text = Path(file).read_text().splitlines(keepends=True)
    Path(file).write_text("".join(text[:lines]) + text[lines][:letters])


@pytest.mark.parametrize("name", STUDIES)
def test_it_opens_whole_without_a_write_and_draws_its_report(name):
    before, results = contents(name), apnet.load(name)
    assert_has(results, written(name))
    assert set(RESULT_COLUMNS) <= set(results.summary)
    assert results.summary.diverged_frames.isna().all()
    assert results.unfinished == ([1, 2] if name == "unfinished" else [])
    results.save_mat("tables.mat")
    assert set(TABLES) <= set(loadmat("tables.mat"))
    assert apnet.write_report(results, "report").stat().st_size > 10_000
    assert contents(name) == before


def test_an_nmse_that_weighed_users_by_their_gains_is_not_compared_with_todays():
    results = go_on("controlled", receiver=["vbep", "ep"])
    assert results.summary.apnet_version.tolist()[0] == "0.1.0" != results.summary.apnet_version[1]
    assert results.difference(1, 0).index.tolist() == ["ser", "ber", "ser_all_aps"]
    assert "Another version of apnet made 1 of" in apnet.write_report(results).read_text("utf-8")


def test_a_point_that_diverged_is_named():
    row = apnet.load("diverged").summary.loc[0]
    assert row.nmse_db > 20 and row.diverged_frames == 1 and np.isnan(row.nmse_db_high)


def test_reading_loads_nothing_of_the_engine():
    code = "import apnet, sys; apnet.load('sweep').summary; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "apnet.world", "apnet.backhaul", "apnet.receivers"} & set(loaded)


@pytest.mark.parametrize("name", FINISHED)
def test_the_same_command_keeps_every_finished_point(name, capsys):
    tables = written(name)
    for _ in range(2):
        results = go_on(name)
        assert_has(results, tables)
        assert (results.unfinished, results.record["format_version"]) == ([], 2)
        # Only genie under the failure is new.
        assert len(results.summary) == len(tables["summary"]) + (name == "failures")
        said = capsys.readouterr().err
        assert said.count("Another version of apnet finished") == 1 and "afresh" not in said


@pytest.mark.parametrize("migrated", [False, True])
@pytest.mark.parametrize("name", [name for name in STUDIES if name != "replay"])
def test_an_extended_study_equals_a_fresh_run(name, migrated, capsys):
    if migrated:
        go_on(name)
        capsys.readouterr()
    extended = go_on(name, frames=24)
    assert capsys.readouterr().err.count("afresh") == 1
    fresh = go_on(name, out="fresh", frames=24)
    assert not extended.unfinished

    def figures(results):
        rows = results.summary.query("frames == 24").drop(columns=["point", "seconds"])
        return rows.sort_values(["receiver", "topology", "fail_aps"], ignore_index=True)

    pd.testing.assert_frame_equal(figures(extended), figures(fresh), check_dtype=False, rtol=1e-9)
    assert len(extended.summary) == len(fresh.summary) + (name == "merged")


def test_an_unfinished_point_is_done_afresh_with_its_estimates(capsys):
    tables, first = written("unfinished"), Path("unfinished/estimates/0.npz").read_bytes()
    results = go_on("unfinished")
    assert "began point 1. That work is done afresh" in capsys.readouterr().err
    assert_has(results, tables, [0])
    assert Path("unfinished/estimates/0.npz").read_bytes() == first
    assert results.estimates(0)["channel"].shape == (16, 4, 2, 3)
    fresh = go_on("unfinished", out="fresh")
    for point in (1, 2):
        np.testing.assert_equal(results.estimates(point), fresh.estimates(point))


def test_estimates_that_were_padded_with_empty_frames_are_done_again(capsys):
    arrays = dict(np.load("unfinished/estimates/0.npz"))
    for array in arrays.values():
        array[:5] = 0
    np.savez("unfinished/estimates/0.npz", **arrays)
    with pytest.raises(InputError, match="cut short or damaged"):
        apnet.load("unfinished").estimates(0)
    assert go_on("unfinished").estimates(0)["channel"].all()
    assert "damaged or missing in point 0" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("sweep", {"iterations": 4}, "iterations = 3, not"),
        ("sweep", {"topology": ["grid", "tree"]}, "topology = ring, not"),
        ("sweep", {"fusion": "flood"}, "fusion = consensus, not"),
        ("sweep", {"fail_aps": "1"}, "fail_aps = None, not 1"),
        ("sweep", {"receiver": "vbep"}, "receiver = pilot, not"),
        ("sweep", {"drops": 2}, "drops = 3, not 2"),
        ("failures", {"fail_at": 3}, "fail_at = 2, not"),
        ("merged", {"beta": 2}, "beta = 3.0, not"),
    ],
)
def test_a_setting_that_the_user_changed_is_refused(name, change, cause):
    before = contents(name)
    with pytest.raises(InputError, match=f"another study: it has {cause}"):
        go_on(name, **change)
    assert contents(name) == before | {Path(name, ".lock"): b""}


def test_an_old_default_may_be_spelled_out_and_a_sweep_widened():
    tables = written("sweep")
    results = go_on("sweep", fusion="consensus", power_dbm=[5, 0])
    assert_has(results, tables)
    assert results.summary.power_dbm.tolist() == [0] * 7 + [5] * 7


def test_a_bound_that_ignored_the_failure_does_not_stand_for_one_that_follows_it():
    record = json.loads(Path("failures/run.json").read_bytes())
    record["command"] = record["command"].replace("--fail-aps None 1", "--fail-aps 1")
    record["points"] = [record["points"][number] for number in (1, 3, 4)]
    Path("failures/run.json").write_text(json.dumps(record))
    for new, old in enumerate((1, 3, 4)):
        Path(f"failures/state/{old}.npz").replace(f"failures/state/{new}.npz")
    for name in TABLES:
        Path(f"failures/{name}.csv").unlink()
    for _ in range(2):
        genies = go_on("failures").summary.query("receiver == 'genie'")
        assert genies.fail_aps.fillna("").to_dict() == {2: "", 3: "1"}


def test_given_arrays_go_on_from_python_wherever_the_folder_lies():
    tables, gains = written("python"), 1e-10 * np.arange(1, 13).reshape(4, 3)
    sizes = {"aps": 4, "users": 3, "pilots": 2, "symbols": 4, "iterations": 3, "frames": 8}
    given = {"topology": nx.cycle_graph(4), "gains": gains, "gains_axes": "LK", "report": False}
    for place, seeds in (("there", [0]), ("further", [0, 1])):
        Path("python" if place == "there" else "there").rename(place)
        results = apnet.simulate(**sizes, **given, receiver="vbep", seed=seeds, out=place)
        assert_has(results, tables)
        assert len(list(Path(place, ".inputs").iterdir())) == 2
    assert pd.read_csv("further/summary.csv").gains.nunique() == 1
    Path("further").rename("last")
    remade = apnet.simulate(**parse(shlex.split(apnet.load("last").record["command"])[3:]))
    assert remade.summary.nmse_db[1] == results.summary.nmse_db[1]


def test_a_moved_capture_goes_on_and_a_changed_one_is_refused():
    tables = written("replay")
    shutil.move("drops.npz", "moved.npz")
    results = go_on("replay", capture="moved.npz", receiver=["vbep", "ep"])
    assert_has(results, tables)
    assert results.summary.capture.tolist() == ["moved.npz"] * 2
    assert results.summary.frames_run.tolist() == [12, 12]
    np.savez("moved.npz", **dict(np.load("moved.npz")), note=1)
    with pytest.raises(InputError, match="another version of moved"):
        go_on("replay")


@pytest.mark.parametrize(
    ("file", "extent"), [("drops.npz", {"drops": 3, "frames": 4}), ("frames.mat", {"frames": 8})]
)
def test_a_capture_gives_the_figures_of_its_simulation(file, extent):
    receiver = {"receiver": "vbep", "iterations": 3}
    replayed = apnet.simulate(capture=file, **receiver).summary
    direct = apnet.simulate(aps=4, users=3, pilots=2, symbols=4, **extent, **receiver).summary
    columns = ["drops", "frames", "nmse_db", "nmse_frame_db", "ser"]
    np.testing.assert_allclose(replayed[columns], direct[columns], atol=1e-5)


@pytest.mark.parametrize("tables_written", range(len(TABLES)))
def test_a_study_killed_among_its_first_tables_keeps_its_figures(tables_written):
    tables = written("sweep")
    order = ("summary", "differences", "links", "iterations", "aps", "users", "distribution")
    for name in order[tables_written:]:
        Path(f"sweep/{name}.csv").unlink()
    results = apnet.load("sweep")
    assert_has(results, {"summary": tables["summary"].drop(columns="diameter")})
    assert_has(results, {name: tables[name] for name in ("iterations", "distribution")})
    assert len(results.aps) == len(tables["aps"])
    go_on("sweep")
    assert_has(apnet.load("sweep"), tables)


def test_a_point_that_its_tables_had_not_reached_takes_its_places_from_another():
    tables = written("merged")
    for name in TABLES:
        lines = Path(f"merged/{name}.csv").read_text().splitlines(keepends=True)
        Path(f"merged/{name}.csv").write_text("".join(x for x in lines if not x.startswith("1,")))
    assert_has(apnet.load("merged"), tables)


@pytest.mark.parametrize("letters", [0, 9])
@pytest.mark.parametrize("table", TABLES)
def test_a_cut_table_is_rebuilt_or_refused(table, letters):
    tables = written("sweep")
    whole = Path(f"sweep/{table}.csv").read_text()
    for lines in {0, 1, 2, 4, 5, whole.count("\n") - 1} & set(range(whole.count("\n"))):
        Path(f"sweep/{table}.csv").write_text(whole)
        cut(f"sweep/{table}.csv", lines, letters)
        try:
            assert_has(apnet.load("sweep"), tables)
        except InputError as error:
            assert f"{table}.csv is cut short" in str(error)
            assert table in ("summary", "links", "aps", "users")
    cut(f"sweep/{table}.csv", 1, letters)
    assert_has(go_on("sweep"), tables)
    assert len(pd.read_csv(f"sweep/{table}.csv")) == whole.count("\n") - 1


@pytest.mark.parametrize("writes", range(0, 9, 2))
def test_a_migration_that_is_interrupted_loses_nothing(writes, monkeypatch):
    tables, left = written("sweep"), iter(range(writes))

    def or_stop(write):
        def stopping(*arguments):
            if next(left, None) is None:
                raise KeyboardInterrupt
            write(*arguments)

        return stopping

    with monkeypatch.context() as patch:
        for name in ("write_state", "write_record"):
            patch.setattr(folder_module, name, or_stop(getattr(folder_module, name)))
        with pytest.raises(KeyboardInterrupt):
            go_on("sweep", frames=8)
    began = writes == 8  # The first point's new work has then replaced its old.
    assert_has(apnet.load("sweep"), tables, range(began, 7))
    assert apnet.load("sweep").unfinished == list(range(7)) * began
    assert go_on("sweep", frames=8).summary.frames_run.tolist() == [24] * 7
