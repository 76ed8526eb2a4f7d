"""The `apnet` command, its subcommands, and what each of them loads."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import environment, table

from apnet.cli.arguments import parse
from apnet.core.version import VERSION
from apnet.plugins import setting
from apnet.receivers.pilot_only import PilotOnly
from apnet.study.catalogue import BUILT_IN
from apnet.study.sweep import check

APNET, MPIRUN = (str(Path(sys.executable).with_name(name)) for name in ("apnet", "mpirun"))


def run(*words, cwd=None):
    options = {"capture_output": True, "text": True, "timeout": 200, "env": environment()}
    return subprocess.run(words, cwd=cwd, stdin=subprocess.DEVNULL, check=False, **options)


def loaded_by(program):
    return set(
        run(sys.executable, "-c", f"import sys; {program}; print(*sys.modules)").stdout.split()
    )


def test_a_study_is_run_on_ranks_then_reported_and_exported(tmp_path):
    flags = ["--aps", "3", "--receiver", "genie", "--frames", "8", "--no-report", "--out", "r"]
    done = run(MPIRUN, "-n", "3", APNET, "run", *flags, cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.count("Results are in r") == 1
    assert table(tmp_path / "r", "summary")[0]["frames_run"] == "8"
    assert "mpirun -n 3 python -m apnet.run --" in (tmp_path / "r/run.json").read_text()
    assert run(APNET, "report", "r", cwd=tmp_path).stdout.endswith("r/report.html\n")
    assert run(APNET, "export", "results", "r", "r.mat", cwd=tmp_path).stdout == "Wrote r.mat\n"


@pytest.mark.parametrize(
    "start", [[APNET], [sys.executable, "-m", "apnet"], [MPIRUN, "-n", "3", APNET]]
)
def test_help_and_the_version_are_given_once(start):
    assert run(*start, "--version").stdout == f"apnet {VERSION}\n"
    for done in (run(*start), run(*start, "--help")):
        assert (done.returncode, done.stdout.count("usage: apnet {run,report,export}")) == (0, 1)


@pytest.mark.parametrize(
    ("word", "hint"),
    [
        ("rnu", "did you mean run?"),
        ("--verison", "did you mean --version?"),
        ("zzz", "choose run, report or export."),
        ("--snr-db", "go after `apnet run`."),
        ("report.toml", "go after `apnet run`."),
    ],
)
def test_a_mistyped_subcommand_gets_one_line(word, hint):
    done = run(APNET, word)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and line.endswith(hint)


def test_numpy_loads_only_after_the_environment_is_set():
    loaded = loaded_by("import apnet.cli.main, apnet.cli.run")
    assert "apnet.transport.launcher" in loaded and not loaded & {"numpy", "mpi4py"}


def test_workers_load_no_heavy_library():
    loaded = loaded_by("import apnet.cli.run, apnet.engine.coordinator, apnet.world.generator")
    heavy = {"networkx", "pandas", "pydantic", "matplotlib", "h5py", "scipy.sparse", "tqdm"}
    assert "numba" in loaded and not loaded & heavy


def test_a_line_in_the_catalogue_puts_a_part_and_its_settings_into_the_help(monkeypatch, capsys):
    class Shrunk(PilotOnly):
        shrink: bool = setting(False, "Shrink the estimate.")

    monkeypatch.setitem(BUILT_IN["receiver"], "shrunk", Shrunk)
    with pytest.raises(SystemExit):
        parse(["--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert "genie, shrunk, or module:Class." in text
    assert "Shrink the estimate. For the receiver shrunk. Default: False." in text
    assert check(parse(["--receiver", "shrunk", "--no-shrink"]))[0]["shrink"] == [False]
