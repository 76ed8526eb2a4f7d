"""The estimate of a run's memory against its measured peak, for every receiver at large sizes.

    python scripts/memory_estimate.py [WORD ...]

Words choose the runs whose flags hold one of them. All runs take ten minutes, and 4 GB.
"""

import os
import subprocess
import sys
import tempfile

from tabulate import tabulate

from apnet.cli.arguments import parse
from apnet.study.plan import plan
from apnet.study.resources import peak_bytes
from apnet.study.sweep import check
from apnet.transport.base import Transport

SCATTERED = "--correlation local-scattering"
# A run's own flags override these.
QUICK = {"--frames": 8, "--iterations": 2}
RUNS = [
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
    "examples/refit.py:Refit --users 30 --symbols 400 --modulation 8psk",
]


def estimate(flags: list[str]) -> float:
    sweep, _ = check(parse(flags))
    (point,) = plan(sweep, Transport(), lambda _: None)
    return peak_bytes(point, Transport())


def measure(flags: list[str]) -> float:
    """The peak resident memory in bytes."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "apnet.run", "--no-report", "--out", out, *flags]
        job = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        said = job.stderr.read()
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"The run with {' '.join(flags)} failed:\n{said}")
    if "Compiling" in said:  # The compiler's memory is no part of the estimate.
        return measure(flags)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def compare(run: str) -> list[object]:
    quick = [f"{flag} {value}" for flag, value in QUICK.items() if flag not in run.split()]
    flags = " ".join(["--receiver", run, *quick]).split()
    estimated, peak = estimate(flags), measure(flags)
    print(f"{estimated / 1e9:.2f} of {peak / 1e9:.2f} GB: {run}", file=sys.stderr)
    return [f"`{run}`", estimated / 1e9, peak / 1e9, estimated / peak]


if __name__ == "__main__":
    chosen = [run for run in RUNS if any(word in run for word in sys.argv[1:] or [""])]
    headers = ["Receiver and flags", "Estimate GB", "Peak GB", "Ratio"]
    print(tabulate(map(compare, chosen), headers, floatfmt=".2f", tablefmt="github"))
