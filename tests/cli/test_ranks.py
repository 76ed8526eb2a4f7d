"""The number of ranks changes no figure but the time."""

import numpy as np
import pytest
from harness import launch, simulated_capture, table

from apnet.study.catalogue import BUILT_IN


def outcome(folder, ranks, arguments):
    done = launch(*arguments, "--out", folder / str(ranks), ranks=ranks)
    assert done.returncode == 0, done.stderr
    tables = {
        file.stem: table(file.parent, file.stem) for file in (folder / str(ranks)).glob("*.csv")
    }
    for row in tables["summary"]:
        del row["seconds"]
        assert np.isfinite(float(row["nmse_db"] or row["ser"]))
    saved = sorted((folder / str(ranks)).glob("estimates/*.npz"))
    return tables, [np.load(file)["channel"].tobytes() for file in saved]


def test_the_papers_network_on_1_3_and_16_ranks(tmp_path):
    arguments = ["--drops", 30, "--frames", 11, "--power-dbm", 8, "--iterations", 6]
    one, three, sixteen = (outcome(tmp_path, ranks, arguments) for ranks in (1, 3, 16))
    assert one == three == sixteen


def test_a_capture_is_handed_out_by_the_coordinator(tmp_path):
    np.savez(tmp_path / "c.npz", **simulated_capture(aps=4, drops=20, frames=1))
    arguments = [
        "--capture",
        tmp_path / "c.npz",
        "--save-estimates",
        "--fusion",
        "consensus",
        "raw",
    ]
    assert outcome(tmp_path, 1, arguments) == outcome(tmp_path, 3, arguments)


@pytest.mark.parametrize("seed", range(4))
def test_random_networks_on_any_number_of_ranks(tmp_path, seed):
    rng = np.random.default_rng(seed)
    aps = int(rng.integers(2, 8))
    links = [(ap, rng.integers(ap)) for ap in range(1, aps)]
    links += [rng.choice(aps, 2, replace=False) for _ in range(rng.integers(4))]
    links = sorted({(int(min(link)), int(max(link))) for link in links})
    (tmp_path / "t.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in links))
    arguments = [
        *("--topology", tmp_path / "t.csv", "--seed", seed, "--iterations", 4),
        *("--users", rng.integers(1, 6), "--pilots", rng.integers(1, 4)),
        *("--symbols", rng.integers(1, 6), "--drops", rng.integers(1, 9), "--frames", 7),
        *("--receiver", *rng.choice(list(BUILT_IN["receiver"]), 2), "vbep"),
        *("--fusion", *BUILT_IN["fusion"], "--codec", *BUILT_IN["codec"]),
        *[
            (),
            ("--loss", 0.2, "--tolerance", 0.1),
            ("--delay", 1, "--bits", 4),
            ("--fail-aps", 1, "--fail-at", 3),
        ][seed],
    ]
    ranks = aps + 1 if seed % 2 else int(rng.integers(2, aps + 1))
    assert outcome(tmp_path, 1, arguments) == outcome(tmp_path, ranks, arguments)
