"""Ways for tests to run the emulator."""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from apnet.engine.coordinator import Coordinator
from apnet.settings.model import ModelSettings
from apnet.study.progress import Progress
from apnet.study.running import run_study
from apnet.transport.base import Transport
from apnet.world.export import capture_arrays
from apnet.world.opening import open_world

ROOT = Path(__file__).parents[1]


def study(out, **settings):
    """Run in this process, into the folder `out`; the rows of the summary."""
    return run_study(
        {"out": str(out), **settings}, Coordinator(Transport()), Progress(quiet=True)
    ).summary


def summary(**settings):
    with tempfile.TemporaryDirectory() as out:
        return study(out, **settings)


def estimates(**settings):
    """The saved estimates of a run's only point."""
    with tempfile.TemporaryDirectory() as out:
        (_,) = study(out, save_estimates=True, **settings)
        return dict(np.load(Path(out, "estimates", "0.npz")))


def simulated_capture(**settings):
    """The arrays of a capture file, to be changed and saved with `np.savez`."""
    return capture_arrays(open_world(ModelSettings(**settings), settings))


def table(folder, name):
    with Path(folder, f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def command(*arguments, ranks=1):
    launcher = [str(Path(sys.executable).with_name("mpirun")), "-n", str(ranks)] * (ranks > 1)
    return [*launcher, sys.executable, "-m", "apnet.run", "--no-report", *map(str, arguments)]


def environment(**changes):
    """Modules in tests/ can then be named as plug-ins."""
    return {**os.environ, "PYTHONPATH": str(ROOT / "tests"), **changes}


def launch(*arguments, ranks=1, cwd=None, **variables):
    """Run the command line as a user would."""
    return subprocess.run(
        command(*arguments, ranks=ranks),
        cwd=cwd,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )
