"""Time and memory. Each peak is that of a process of its own."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from experiment import ROOT, Experiment, Settings

from apnet.cli.arguments import parse
from apnet.study.plan import plan
from apnet.study.resources import peak_bytes
from apnet.study.sweep import check
from apnet.transport.base import Transport

CLUSTERED = "--pilots 16 --symbols 20 --pilot-assignment greedy --clusters --max-hops 6"
SCALE_RUNS = [
    "--frames 2000",
    "--frames 20000",
    "--frames 2000 --aps 160",
    "--frames 2000 --symbols 100",
    f"--frames 32 --aps 64 --users 32 {CLUSTERED}",
    f"--frames 32 --aps 256 --users 128 {CLUSTERED}",
    f"--frames 16 --aps 1024 --users 512 {CLUSTERED}",
]
SCATTERED = "--correlation local-scattering"
# A run's own flags override these.
QUICK = {"--frames": 8, "--iterations": 2}
MEMORY_RUNS = [
    "genie --users 20000",
    "genie --users 3000 --symbols 2500 --aps 1 --frames 2",
    f"genie --users 1500 --antennas 16 {SCATTERED} --drops 8 --frames 1 --aps 8",
    "genie --users 2500 --shadowing-db 8 --drops 8 --frames 1",
    "pilot --users 3000 --pilots 2048 --aps 9",
    "pilot --users 20 --symbols 250 --modulation 64qam",
    "vbep --users 40 --symbols 400 --aps 36 --frames 24",
    f"vbep --users 120 --antennas 16 {SCATTERED} --aps 25",
    "vbep --aps 2500 --users 20 --save-estimates",
    "vbep --aps 576 --users 300 --pilots 12 --symbols 30 --clusters --shadowing-db 6",
    "vbep --symbols 3000 --aps 25 --topology ring --loss 0.1 --delay 2 --iterations 4",
    "ep --users 12 --symbols 900 --modulation 16qam --fusion routed --codec compact",
    "ep --users 30 --symbols 800 --aps 36 --fusion raw",
    "gaussian --users 100 --symbols 200 --antennas 4 --codec natural",
    "icd --users 1300 --aps 1 --refit-every 1",
    f"icd --users 320 --antennas 4 {SCATTERED} --aps 2 --refit-every 1",
    "known-channel --users 50 --symbols 500 --aps 25",
    "mmse --users 400 --aps 36",
    "mmse --users 100 --symbols 1000 --antennas 4",
    "refined --users 700 --pilots 2 --aps 9 --swaps 1",
    "refined --aps 144 --users 12 --pilots 2 --power-dbm 40 --frames 40 --restarts 16",
    "refined --aps 144 --symbols 20 --power-dbm 40 --frames 40 --swaps 1",
    "refined --users 16 --pilots 16 --symbols 1500 --iterations 8",
    f"{shlex.quote(str(ROOT))}/examples/refit.py:Refit --users 30 --symbols 400 --modulation 8psk",
]


def estimate(flags: list[str]) -> float:
    sweep, _ = check(parse(flags))
    (point,) = plan(sweep, Transport(), lambda _: None)
    return peak_bytes(point, Transport())


def measure(flags: list[str]) -> tuple[pd.Series, float]:
    """The row of the summary, and the peak resident memory in bytes."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "apnet.run", "--no-report", "--out", out, *flags]
        job = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        notices = job.stderr.read()
        _, status, usage = os.wait4(job.pid, 0)
        if status:
            sys.exit(f"The run with {shlex.join(flags)} failed:\n{notices}")
        row = pd.read_csv(Path(out, "summary.csv")).iloc[0]
    if "Compiling" in notices:  # The compiler's memory is no part of the estimate.
        return measure(flags)
    return row, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def memory(experiment: Experiment) -> pd.DataFrame:
    """The estimate of memory against the peak. Takes ten minutes, and 4 GB."""
    rows = {}
    for run in MEMORY_RUNS[: experiment.scaled(len(MEMORY_RUNS))]:
        quick = [f"{flag} {value}" for flag, value in QUICK.items() if flag not in run.split()]
        flags = shlex.split(" ".join(["--receiver", run, *quick]))
        rows[run] = {"estimate_gb": estimate(flags) / 1e9, "peak_gb": measure(flags)[1] / 1e9}
    return pd.DataFrame(rows).T.eval("ratio = estimate_gb / peak_gb")


def scale(experiment: Experiment) -> pd.DataFrame:
    """Time and peak memory of vbep as the frames, APs and slots grow."""
    rows = {}
    for flags in SCALE_RUNS[: experiment.scaled(len(SCALE_RUNS))]:
        row, peak = measure(["--receiver", "vbep", *flags.split()])
        rows[flags.replace(CLUSTERED, "and clusters")] = {
            "ms a frame": row.seconds / row.frames_run * 1e3,
            "µs an AP and frame": row.seconds / row.frames_run / row.aps * 1e6,
            "Mbit an AP and frame": row.bits_per_frame / row.aps / 1e6,
            "peak GB": peak / 1e9,
        }
    return pd.DataFrame(rows).T


def codec_speed(experiment: Experiment) -> pd.DataFrame:
    """Processor time, the least of three runs, over that of the default rule and codec."""
    codecs: dict[str, Settings] = {
        "categorical, 32 bits": {},
        **{f"categorical, {bits} bits": {"bits": bits} for bits in (16, 2)},
        **{name: {"codec": name} for name in ("natural", "hard", "compact")},
        "tolerance 0.3": {"tolerance": 0.3},
    }

    def seconds(rule: str, codec: Settings) -> float:
        start = time.process_time()
        experiment.simulate(drops=1000, fusion=rule, **codec)
        return time.process_time() - start

    times = {
        rule: {name: min(seconds(rule, codec) for _ in range(3)) for name, codec in codecs.items()}
        for rule in ("consensus", "routed")
    }
    return pd.DataFrame(times) / times["consensus"]["categorical, 32 bits"]
