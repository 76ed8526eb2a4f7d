import csv
import shlex
import subprocess
import sys
import tempfile
import time

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from harness import simulated_capture, study
from scipy.io import loadmat

import apnet
from apnet.cli import export
from apnet.cli.arguments import parse
from apnet.errors import InputError
from apnet.results.tables import RESULT_COLUMNS
from apnet.settings.validation import DECLARED

SMALL = {"aps": 4, "users": 3, "pilots": 2, "frames": 8, "iterations": 3, "receiver": "vbep"}
NAMES = ["<script>", "=1+1", "007", "NA"]


def simulate(*scenario, **settings):
    return apnet.simulate(*scenario, **SMALL | {"report": False, "quiet": True} | settings)


def replay(capture):
    return apnet.simulate(capture=capture, iterations=3, receiver="vbep").summary


def run_export(*words):
    export.main([*map(str, words)], "apnet export")


def test_importing_loads_nothing_heavy_and_simulating_starts_no_mpi():
    code = (
        "import sys, apnet; assert 'numpy' not in sys.modules;"
        f"apnet.simulate(**{SMALL}); assert not {{'mpi4py', 'matplotlib'}} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_figures_are_the_emulators_to_the_last_digit(tmp_path):
    settings = {"power_dbm": np.array([-10, 0.1]), "topology": ("ring", "star")}
    rows = study(tmp_path, **SMALL, **settings)
    for results in (simulate(**settings), apnet.load(tmp_path)):
        for name in ("power_dbm", "topology", "nmse_db", "nmse_db_low", "ser", "bits_per_frame"):
            assert results.summary[name].tolist() == [row[name] for row in rows]
        assert len(results.iterations) == 4 * 3
        assert results.links.groupby("point").size().tolist() == [8, 6, 8, 6]
        assert (len(results.aps), len(results.users)) == (16, 12)


def test_nothing_is_left_behind_and_estimates_outlive_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    results = simulate(topology=nx.path_graph(4), save_estimates=True, report=True)
    assert not list(tmp_path.iterdir())
    assert results.estimates(0)["channel"].shape == (8, 4, 2, 3)
    with pytest.raises(InputError, match="no point 1"):
        results.estimates(1)
    with pytest.raises(InputError, match="save_estimates"):
        simulate().estimates()


def test_graphs_and_matrices_equal_the_built_in_shape():
    shapes = ["complete", nx.complete_graph(4), 1 - np.eye(4), nx.path_graph(4)]
    summary = simulate(topology=shapes).summary
    assert summary.links.tolist() == [6, 6, 6, 3]
    assert summary.nmse_db[:3].nunique() == 1
    assert summary.topology.str.fullmatch(r"complete|(graph|topology)-\w{10}").all()


def test_links_keep_their_properties_and_names_do_not_move_aps():
    graph = nx.path_graph(4)
    graph.edges[0, 1]["loss"] = 0.5
    nx.set_node_attributes(graph, {0: "2", 1: "0", 2: "3", 3: "1"}, "name")
    links = simulate(topology=graph).links.query("source < target")
    assert links[["source", "target"]].to_numpy().tolist() == [[0, 1], [1, 2], [2, 3]]
    assert (links.lost_messages_per_frame > 0).tolist() == [True, False, False]


@pytest.mark.parametrize("names", [NAMES, ["007", "1e3", "1.50", "12"], ["'a", "-b", "nan", "é"]])
def test_names_stay_text(tmp_path, names):
    results = simulate(topology=nx.path_graph(names), out=tmp_path)
    assert results.aps["name"].tolist() == names
    with (tmp_path / "aps.csv").open(encoding="utf-8") as file:
        assert not any(row["name"][0] in "=+-@" for row in csv.DictReader(file))


def test_positions_in_every_form_agree():
    points = np.array([[0.0, 0], [90, 10], [20, 80], [100, 100]])
    frame = pd.DataFrame({"y": points[:, 1], "x": points[:, 0]})
    for form in (points, points.tolist(), list(points), points @ [1, 1j], frame):
        assert np.array_equal(simulate(ap_positions=form).aps[["x_m", "y_m"]], points)
    assert len(simulate(ap_positions=[points, 2 * points]).summary) == 2
    with pytest.raises(InputError, match="no regular array"):
        simulate(ap_positions=[[0, 0], [1]])


def test_arrays_resume_and_the_recorded_command_remakes_the_study(tmp_path, monkeypatch):
    gains = np.random.default_rng(0).uniform(1e-11, 1e-9, (4, 3))
    settings = {"gains_axes": "LK", "topology": nx.cycle_graph(4), "out": tmp_path / "a"}
    simulate(gains=gains, **settings)
    monkeypatch.setattr(time, "time", lambda: 2e9)  # Archives may hold the time of day.
    longer = simulate(gains=np.asfortranarray(gains), frames=16, **settings)
    kept = set((tmp_path / "a" / ".inputs").iterdir())
    with pytest.raises(InputError, match="another study"):
        simulate(gains=2 * gains, **settings)
    assert set((tmp_path / "a" / ".inputs").iterdir()) == kept
    (remade,) = study(tmp_path / "b", **parse(shlex.split(longer.record["command"])[3:]))
    assert (remade["nmse_db"], remade["frames_run"]) == (longer.summary.nmse_db[0], 16)


def test_settings_override_the_scenario(tmp_path):
    (tmp_path / "s.toml").write_text("power_dbm = 3\nseed = 7\n")
    row = simulate(tmp_path / "s.toml", snr_db=5).summary.loc[0]
    assert (row.seed, row.snr_db, np.isnan(row.power_dbm)) == (7, 5, True)


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5"])
def test_an_exported_capture_gives_the_simulations_figures(tmp_path, suffix):
    if suffix == ".h5":
        pytest.importorskip("h5py")
    file = tmp_path / f"capture{suffix}"
    flags = ["--aps", 4, "--users", 3, "--pilots", 2, "--frames", 8, "--power-dbm", -10]
    run_export("capture", file, *flags)
    replayed, direct = replay(file), simulate(power_dbm=-10).summary
    assert replayed.nmse_db[0] == pytest.approx(direct.nmse_db[0], abs=1e-6)
    assert replayed.ser[0] == direct.ser[0] > 0


def test_a_capture_may_be_a_dict_but_not_a_sweep(tmp_path):
    capture = simulated_capture(aps=4, users=3, pilots=2, frames=8)
    expected = simulate().summary.nmse_db[0]
    assert replay(capture).nmse_db[0] == pytest.approx(expected, abs=1e-6)
    assert simulate(capture=capture).summary.aps[0] == 4
    with pytest.raises(InputError, match="has aps = 4, but aps is set to 5"):
        simulate(capture=capture, aps=5)
    with pytest.raises(InputError, match="2 sets of signals"):
        apnet.save_capture(tmp_path / "c.npz", power_dbm=[0, 10])
    with pytest.raises(InputError, match="GB"):
        apnet.save_capture(tmp_path / "c.npz", frames=10**9)


def test_tables_reach_matlab(tmp_path):
    settings = {"receiver": ["vbep", "genie"], "topology": nx.path_graph(NAMES), "seed": 2**62 + 1}
    results = simulate(out=tmp_path / "a", **settings)
    run_export("results", tmp_path / "a", tmp_path / "a.mat")
    stored = loadmat(tmp_path / "a.mat", simplify_cells=True)
    np.testing.assert_array_equal(stored["summary"]["ser"], results.summary.ser)
    assert stored["summary"]["seed"].tolist() == [2**62 + 1] * 2
    assert list(stored["aps"]["name"][:4]) == NAMES
    with pytest.raises(InputError, match="exists already"):
        results.save_mat(tmp_path / "a.mat")


def test_a_figure_that_is_not_a_number_leaves_its_column_numeric(tmp_path):
    simulate(out=tmp_path)
    arrays = dict(np.load(tmp_path / "state/0.npz"))
    np.savez(tmp_path / "state/0.npz", **arrays | {"all.rounds": np.nan})
    assert np.isnan(apnet.load(tmp_path).summary.rounds_per_frame).all()


def test_the_summary_has_the_settings_and_the_result_columns(tmp_path):
    summary = simulate(out=tmp_path).summary
    assert [name for name in summary if name not in DECLARED] == list(RESULT_COLUMNS)
    assert list(pd.read_csv(tmp_path / "summary.csv")) == list(summary)


def test_arrays_are_known_again_though_their_archive_was_written_otherwise(tmp_path, monkeypatch):
    settings = {"gains": np.full((4, 3), 1e-10), "gains_axes": "LK", "out": tmp_path}
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", np.savez_compressed)
        simulate(**settings)
    assert simulate(**settings, frames=16).summary.frames_run.tolist() == [16]


def test_a_folder_without_a_study_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no study"):
        apnet.load(tmp_path)
