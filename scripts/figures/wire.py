"""Check the reported traffic against the byte counters of network interfaces.

Each of 16 ranks gets a network namespace, and they talk TCP across a bridge. The count is what
APs 1 to 15 receive, less what they receive with no fusion; AP 0 is left out because it also
collects the results. Start-up traffic varies, and swamps a small `--share`. Needs Linux, root and
iproute2.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
from experiment import Experiment

from apnet import InputError

RANKS = 16
CASES = [
    "--fusion consensus",
    "--fusion consensus --codec hard",
    "--fusion consensus --loss 0.1",
    "--fusion raw",
    "--fusion routed --codec compact",
]
PREFIX = f"apnet-{os.getpid()}-"
OVER_TCP = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "eth0"}
SECONDS_A_RUN = 300


def ip(line: str) -> str:
    return subprocess.run(
        ["ip", *line.split()], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@contextmanager
def namespaces() -> Iterator[None]:
    """They touch none of the host's interfaces, and take theirs with them when they go."""
    with ExitStack() as stack:
        for name in ("hub", *range(RANKS)):
            ip(f"netns add {PREFIX}{name}")
            stack.callback(ip, f"netns delete {PREFIX}{name}")
            ip(f"-n {PREFIX}{name} link set lo up")
        hub = f"-n {PREFIX}hub link"
        ip(f"{hub} add name hub up type bridge")
        for rank in range(RANKS):
            ip(f"{hub} add name port{rank} type veth peer name eth0 netns {PREFIX}{rank}")
            ip(f"{hub} set port{rank} master hub up")
            ip(f"-n {PREFIX}{rank} address add 192.0.2.{rank + 1}/24 dev eth0")
            ip(f"-n {PREFIX}{rank} link set eth0 up")
        yield


def bytes_received() -> int:
    links = (ip(f"-json -stats -n {PREFIX}{rank} link show eth0") for rank in range(1, RANKS))
    return sum(json.loads(link)[0]["stats64"]["rx"]["bytes"] for link in links)


def run(flags: list[str], apart: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The summary, less its times, and the links."""
    launcher = []
    if apart:
        mpirun = str(Path(sys.executable).with_name("mpirun"))
        launcher = ["ip", "netns", "exec", f"{PREFIX}hub", "timeout", str(SECONDS_A_RUN), mpirun]
        launcher += ["-localhost", "127.0.0.1", "-n", str(RANKS)]
        launcher += ["sh", "-c", f'exec ip netns exec {PREFIX}$PMI_RANK "$@"', "sh"]
    with tempfile.TemporaryDirectory() as out:
        job = [*launcher, sys.executable, "-m", "apnet.run", "--no-report", "--out", out, *flags]
        ended = subprocess.run(job, env=os.environ | OVER_TCP, capture_output=True, text=True)
        if ended.returncode:
            sys.exit(f"{shlex.join(job)} ended with status {ended.returncode}:\n{ended.stderr}")
        summary, links = (pd.read_csv(Path(out, f"{name}.csv")) for name in ("summary", "links"))
    return summary.drop(columns="seconds"), links


def measure(flags: list[str]) -> dict[str, float]:
    summary, links = run(flags, apart=False)
    before = bytes_received()
    summary_apart, links_apart = run(flags, apart=True)
    bits = links.bits_per_frame[links.target > 0].sum() * summary.frames_run.item()
    return {
        "reported bytes": round(bits / 8),
        "counted bytes": bytes_received() - before,
        "same results": summary.equals(summary_apart) and links.equals(links_apart),
    }


def count(experiment: Experiment) -> pd.DataFrame:
    """The reported traffic against the counters of network interfaces. Needs root."""
    if os.geteuid() or not shutil.which("ip"):
        raise InputError("Making network namespaces needs root, and the ip command of iproute2.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the namespaces go.

    common = ["--receiver", "vbep", "--frames", str(experiment.scaled(1024))]
    with namespaces():
        idle = measure([*common, "--fusion", "none"])["counted bytes"]
        rows = {case: measure([*common, *shlex.split(case)]) for case in CASES}
    table = pd.DataFrame.from_dict(rows, orient="index")
    table["counted bytes"] -= idle
    return table.assign(ratio=table["counted bytes"] / table["reported bytes"])
