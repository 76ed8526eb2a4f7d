import base64
import errno
import os
import subprocess
import sys
from html.parser import HTMLParser

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from harness import simulated_capture
from matplotlib.collections import LineCollection

import apnet
from apnet.errors import InputError
from apnet.report.accuracy import accuracy_plots
from apnet.report.convergence import convergence_plots
from apnet.report.network import network_plot
from apnet.report.selection import MOST_CURVES, Selection
from apnet.report.style import LineStyles, paper
from apnet.report.tables import page_tables, topology_table

SMALL = {"aps": 4, "users": 3, "pilots": 2, "frames": 8, "iterations": 4, "quiet": True}
NAMES = ["<script>", "=1+1", "$x_{$", "$x_{"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    def values(self, attribute):
        return [own[attribute] for _, own in self.tags if attribute in own]


def simulate(**settings):
    return apnet.simulate(**SMALL | {"report": False} | settings)


def plots(results):
    selection = Selection(results)
    with paper():
        made = [*accuracy_plots(selection), *convergence_plots(results, selection)]
        return {plot.name: plot for plot in [*made, network_plot(results, selection)]}


def legend(plot):
    return [text.get_text() for text in plot.figure.legends[0].get_texts()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A study with hostile names, run from the command line."""
    home = tmp_path_factory.mktemp("report")
    nx.write_edgelist(nx.path_graph(NAMES), home / "=<script>$_{$.txt", data=False)
    words = ["--topology", "=<script>$_{$.txt", "ring", "--users", "3", "--out", "study"]
    subprocess.run([sys.executable, "-m", "apnet.run", *words], cwd=home, check=True)
    return home / "study"


def test_the_page_stands_alone_and_its_figures_are_files_too(folder):
    page = Page(folder / "report.html")
    names = ["accuracy", "convergence", "bits", "users", "map"]
    assert page.values("href") == [f"figures/{n}.{end}" for n in names for end in ("pdf", "png")]
    for name, source in zip(names, page.values("src"), strict=True):
        png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
        assert png == (folder / "figures" / f"{name}.png").read_bytes()
        pdf = (folder / "figures" / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert apnet.load(folder).record["command"] in page.text
    assert "One drop" in page.text and "not finished" not in page.text


def test_names_stay_text(folder):
    page = Page(folder / "report.html")
    assert "script" not in {tag for tag, _ in page.tags}
    assert "=<script>$_{$.txt" in page.text
    drawn = plots(apnet.load(folder))
    assert [text.get_text() for text in drawn["map"].figure.axes[0].texts] == NAMES
    assert "vbep, =<script>$_{$.txt" in legend(drawn["convergence"])
    for file in folder.glob("*.csv"):
        assert not any(cell.startswith("=") for cell in file.read_text().split(","))


def test_a_run_without_a_report_loads_none_of_its_libraries(tmp_path):
    code = (
        "import sys; from apnet.cli.main import main; assert main('run') == 0;"
        "assert not {'pandas', 'matplotlib', 'scipy.stats', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, "--no-report", "--out", tmp_path], check=True)
    assert not (tmp_path / "report.html").exists()


def test_curves_are_the_summarys_and_no_errors_show_as_an_upper_bound():
    results = simulate(power_dbm=[60, -10, -20], receiver="vbep", pilots=3)
    rows = results.summary.sort_values("power_dbm")
    assert (rows.ser == 0).tolist() == [False, False, True]
    (axes,) = plots(results)["ser_vs_power_dbm"].figure.axes
    curve, limit = axes.lines
    np.testing.assert_array_equal(curve.get_xydata(), rows[["power_dbm", "ser"]].replace(0, np.nan))
    assert limit.get_xydata().tolist() == [[60, rows.ser_high[0]]]
    bars = np.array(axes.collections[0].get_segments())[..., 1]
    np.testing.assert_array_equal(bars, rows[["ser_low", "ser_high"]][:2])
    assert axes.get_yscale() == "log" and axes.get_ylim()[0] < rows.ser_high[0]


def test_a_bound_is_a_level_and_an_exact_channel_is_left_out():
    results = simulate(bits=[2, 8], receiver=["vbep", "genie", "known-channel"])
    drawn = plots(results)
    assert legend(drawn["nmse_db_vs_bits"]) == ["vbep", "genie (bound)"]
    assert legend(drawn["ser_vs_bits"]) == ["vbep", "known-channel (bound)"]
    level = drawn["nmse_db_vs_bits"].figure.axes[0].lines[1]
    assert set(level.get_ydata()) == {results.summary.nmse_db[2]}
    costs = drawn["bits"].figure.axes[0].lines[0].get_xdata()
    assert list(costs) == results.summary.bits_per_frame[:2].tolist()


def test_the_map_weights_links_by_their_load():
    results = simulate(receiver="vbep", fusion="central")  # Its tree leaves one link idle.
    axes = plots(results)["map"].figure.axes[0]
    (links,) = (part for part in axes.collections if isinstance(part, LineCollection))
    idle = results.links.query("bits_per_frame == 0").source
    widths = links.get_linewidths()
    assert len(widths) == 4 and widths[0] < widths[1] == widths[3]
    np.testing.assert_array_equal(links.get_segments()[0], results.aps.loc[idle, ["x_m", "y_m"]])


@pytest.mark.parametrize("seed", range(3))
def test_any_sweep_gets_panels_of_few_and_distinct_curves(seed):
    choices = {
        "power_dbm": [0, 20],
        "topology": ["grid", "star", "stripe"],
        "bits": [4, 32],
        "fusion": ["consensus", "none", "raw"],
        "fail_aps": [None, "1"],
    }
    names = np.random.default_rng(seed).choice(list(choices), 3, replace=False)
    sweep = {name: choices[name] for name in names.tolist()}
    results = simulate(receiver=["pilot", "vbep", "genie", "known-channel"], **sweep)
    for name, plot in plots(results).items():
        if name not in ("map", "accuracy"):
            lines = plot.figure.legends[0].legend_handles
            looks = {(line.get_color(), line.get_marker(), line.get_ls()) for line in lines}
            plain = [label for label in legend(plot) if "(bound)" not in label]
            assert 0 < len(plain) <= min(MOST_CURVES, len(looks))


def test_reaching_the_best_means_staying_there():
    results = simulate(receiver=["vbep", "genie"], topology=["grid", "star", "stripe"])
    courses = [[-9.9, -5, -9.6, -10], [-9.5, -9.6, -9.6, -9.6], [-10, -10, -10, -9.4], [-20]]
    results.iterations["nmse_frame_db"] = np.concatenate(courses)
    results.summary["nmse_frame_db"] = [course[-1] for course in courses]
    table = topology_table(results)
    np.testing.assert_array_equal(table.rounds_to_reach, [3, 1, np.nan])
    np.testing.assert_array_equal(table.bits_to_reach, table.bits_per_frame * [0.75, 0.25, np.nan])
    assert (table.links.tolist(), table.diameter.tolist()) == ([4, 3, 3], [2, 2, 3])


@pytest.fixture
def blind(tmp_path):
    capture = simulated_capture(aps=4, users=3, pilots=2, frames=8)
    del capture["channel"], capture["symbols"]
    return apnet.simulate(capture=capture, out=tmp_path, report=False, quiet=True)


def test_a_capture_without_truth_gets_its_traffic_and_old_figures_go(blind, tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("ser_vs_bits.pdf", "mine.pdf"):
        (tmp_path / "figures" / name).touch()
    assert "no truth" in Page(apnet.write_report(blind)).text
    assert {f.name for f in (tmp_path / "figures").iterdir()} == {"map.pdf", "map.png", "mine.pdf"}
    assert pd.read_csv(tmp_path / "topologies.csv").links.tolist() == [4, 4]


def test_a_full_disk_is_a_clear_error_and_changes_no_file(blind, tmp_path, monkeypatch):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"Cannot write the report .* No space left"):
        apnet.write_report(blind)
    assert contents() == before


def levels(axes):
    return [line.get_ydata()[0] for line in axes.lines if list(line.get_xdata()) == [0, 0.5, 1]]


def test_a_point_without_the_swept_setting_is_a_level_line():
    results = simulate(receiver="vbep", beta=[None, 1.5, 3])
    with paper():
        plot = next(accuracy_plots(Selection(results)))
    assert plot.name == "nmse_frame_db_vs_beta" and "level line" in plot.caption
    assert levels(plot.figure.axes[0]) == [results.summary["nmse_frame_db"][0]]


def test_a_silent_curve_is_level_at_its_most_iterations():
    results = simulate(receiver="vbep", fusion=["none", "flood"], iterations=[1, 6, 2])
    with paper():
        drawn = {plot.name: plot for plot in convergence_plots(results, Selection(results))}
    longest = results.summary.query("fusion == 'none' and iterations == 6")
    assert levels(drawn["bits"].figure.axes[0]) == longest["nmse_frame_db"].tolist()


def test_points_with_dead_aps_set_neither_the_map_nor_the_best_of_whole_ones():
    results = simulate(receiver="vbep", fail_aps=[None, "1"])
    results.summary.loc[1, "nmse_frame_db"] -= 30
    assert topology_table(results)["iterations_to_reach"].notna()[0]
    with paper():
        plot = network_plot(results, Selection(results))
    assert plot.figure.axes[0].get_title() == "grid, vbep"


def test_a_report_overwrites_neither_another_study_nor_the_users_figures(tmp_path):
    results = simulate(receiver="genie", out=tmp_path / "a")
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/bits.pdf").write_text("mine")
    for stranger, folder in ((results, tmp_path), (simulate(receiver="genie"), tmp_path / "a")):
        with pytest.raises(InputError, match="other results or figures"):
            apnet.write_report(stranger, folder)
    assert (tmp_path / "figures/bits.pdf").read_text() == "mine"
    assert apnet.write_report(tmp_path / "a") == tmp_path / "a/report.html"


def test_many_bounds_each_have_their_own_look():
    selection = Selection(simulate(receiver=["pilot", "genie"], seed=range(5)))
    pens = LineStyles(selection, selection.summary, selection.swept).styles
    assert len({str(pen) for pen in pens.values()}) == 10


def tables(results):
    made = page_tables(results, Selection(results), topology_table(results))
    return {sheet.title: sheet for sheet in made}


def test_the_mean_of_frames_leads():
    results = simulate(receiver="pilot", power_dbm=[0, 10])
    assert list(plots(results))[:2] == ["nmse_frame_db_vs_power_dbm", "nmse_db_vs_power_dbm"]
    for sheet in ("Results", "Differences"):
        assert list(tables(results)[sheet].figures)[:2] == [
            "Mean of frames' NMSE (dB)",
            "NMSE (dB)",
        ]


def test_an_interval_with_one_limit_shows_it():
    results = simulate(receiver="pilot", power_dbm=[0, 10, 20])
    limits = [[-11, np.nan], [np.nan, -9], [-11, -9]]
    results.summary[["nmse_db", "nmse_db_low", "nmse_db_high"]] = np.c_[[-10] * 3, limits]
    below = [cell.below for cell in tables(results)["Results"].figures["NMSE (dB)"]]
    assert below == ["at least −11.00", "at most −9.00", "−11.00 to −9.00"]
    plot = plots(results)["nmse_db_vs_power_dbm"]
    bars, down, up = plot.figure.axes[0].collections
    assert np.array(bars.get_segments())[..., 1].tolist() == [[-11, -6], [-14, -9], [-11, -9]]
    assert (down.get_offsets().tolist(), up.get_offsets().tolist()) == ([[10, -14]], [[0, -6]])
    assert "arrowhead" in plot.caption


def test_nmse_gets_a_panel_for_each_set_of_live_aps(tmp_path):
    results = simulate(receiver=["vbep", "genie"], power_dbm=[0, 9], fail_aps=[None, "1,2", "2,1"])
    drawn, summary = plots(results), results.summary
    whole, damaged = drawn["nmse_db_vs_power_dbm"].figure.axes
    assert (whole.get_title(), damaged.get_title()) == ("All APs live", "Dead: AP 1,2")
    for axes, rows in ((whole, summary.fail_aps.isna()), (damaged, summary.fail_aps.notna())):
        assert {y for line in axes.lines for y in line.get_ydata()} == set(summary.nmse_db[rows])
    assert len(drawn["ser_vs_power_dbm"].figure.axes) == 1
    assert not any("bound" in label for label in legend(drawn["convergence"]))
    assert "live APs only" in Page(apnet.write_report(results, tmp_path)).text


def test_the_best_is_shared_by_the_same_live_aps_however_they_are_named():
    results = simulate(receiver="vbep", fail_aps=[None, "1,2", "2,1"], fail_at=[1, 99])
    summary = results.summary
    for best, alike in (("fail_aps == '1,2' and fail_at == 1", 1), ("fail_aps.isna()", 99)):
        assert topology_table(results).iterations_to_reach[summary.fail_at == alike].notna().all()
        summary.loc[summary.eval(best), "nmse_frame_db"] -= 30
        assert topology_table(results).iterations_to_reach[summary.fail_at == alike].isna().all()


def test_a_bound_is_a_level_whenever_the_aps_fail():
    results = simulate(receiver=["vbep", "genie"], fail_aps="1", fail_at=[1, 2, 3])
    (axes,) = plots(results)["nmse_db_vs_fail_at"].figure.axes
    assert levels(axes) == results.summary.query("bound").nmse_db.tolist()


def test_a_diverged_point_is_named_and_an_older_study_has_none(tmp_path):
    results = simulate(receiver="vbep", damping=[0.5, 1])
    results.summary["diverged_frames"] = [0, 3]
    results.summary.loc[1, ["nmse_db", "nmse_db_low", "nmse_db_high"]] = np.inf, np.nan, np.nan
    text = Page(apnet.write_report(results, tmp_path)).text
    assert "Diverged: point 1 (3 of 8 frames)" in text and "Lower --damping" in text
    del results.summary["diverged_frames"]
    assert "Diverged" not in Page(apnet.write_report(results, tmp_path)).text


def test_defaults_that_follow_the_point_are_in_the_table_only():
    results = simulate(
        aps=9, receiver=["pilot", "vbep"], topology=["stripe", "ring"], iterations=[2, 4, 8]
    )
    assert results.summary.rounds.nunique() > 2 and results.summary.fusion.nunique() == 3
    drawn = plots(results)
    assert [name for name in drawn if name.startswith("ser")] == ["ser_vs_iterations"]
    curves = ["pilot, stripe", "pilot, ring", "vbep, stripe", "vbep, ring"]
    assert legend(drawn["ser_vs_iterations"]) == curves
    assert {"fusion", "rounds"} < set(tables(results)["Results"].labels)


def test_a_label_names_the_swept_setting_and_not_one_that_follows_it():
    results = simulate(receiver="vbep", fusion=["consensus", "pipelined"], beta=2)
    assert Selection(results).swept == ["fusion"]
