"""The launch scripts, in a copy of the checkout, with shell scripts for Python and MPI."""

import shutil
import subprocess

import pytest
from harness import ROOT

TOOLS = "bash cat chmod cmp cp dirname mkdir rm sed sort touch tr"
PYTHON = """#!/bin/sh
version={version}
case "$*" in
    *version_info*) echo $version ;;
    *realpath*) echo "$0" ;;
    "-m venv --clear"*)
        rm -rf "$4"; mkdir -p "$4/bin"; touch "$4/bin/pip"
        sed "2s/.*/version=$version/" "$0" >"$4/bin/python"; chmod +x "$4/bin/python" ;;
    "-m pip"*) echo "install on $version" ;;
    *) echo "$version $*" ;;
esac
"""
SHIM = '$(cat .python-version 2>/dev/null || echo "${PYENV_VERSION:-3.15}")'
RAN = "3.14 -m apnet.run"


class Machine:
    def __init__(self, folder):
        self.folder, self.bin, self.root = folder, folder / "bin", folder / "the checkout"
        for part in ("launch", "scripts"):
            shutil.copytree(ROOT / part, self.root / part)
        (self.root / ".python-version").write_text("3.14\n")
        (self.root / "pyproject.toml").touch()
        self.bin.mkdir()
        for tool in TOOLS.split():
            (self.bin / tool).symlink_to(shutil.which(tool))
        self.add("mpirun", '#!/bin/sh\nshift 2; exec "$@"')
        self.add_python("python3", "3.15")

    def add(self, name, text):
        (self.bin / name).write_text(text)
        (self.bin / name).chmod(0o755)

    def add_python(self, name, version):
        self.add(name, PYTHON.format(version=version))

    def run(self, script="launch/local", **variables):
        options = {"cwd": self.folder, "capture_output": True, "text": True, "timeout": 60}
        variables["PATH"] = str(self.bin)
        done = subprocess.run([self.root / script], env=variables, check=False, **options)
        return done.stdout.splitlines() if done.returncode == 0 else done.stderr


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_the_named_version_is_installed_once_and_again_after_a_change(machine):
    machine.add_python("python3.14", "3.14")
    assert machine.run() == ["install on 3.14", RAN]
    assert machine.run() == [RAN]
    (machine.root / "pyproject.toml").write_text("changed")
    assert machine.run() == ["install on 3.14", RAN]


def test_a_shim_gives_the_version_of_the_checkout_from_any_folder(machine):
    machine.add_python("real", "3.14")
    machine.add("python3", f'#!/bin/sh\n[ {SHIM} = 3.14 ] && exec real "$@"')
    assert machine.run() == ["install on 3.14", RAN]


def test_a_venv_of_another_version_is_rebuilt_once_there_is_a_python_for_it(machine):
    assert machine.run(PYTHON="python3") == ["install on 3.15", "3.15 -m apnet.run"]
    (machine.root / ".venv/old").touch()
    assert "pyenv install 3.14" in machine.run()
    assert (machine.root / ".venv/old").exists()
    machine.add_python("python3.14", "3.14")
    assert machine.run() == ["install on 3.14", RAN]
    assert not (machine.root / ".venv/old").exists()


@pytest.mark.parametrize("name", ["old", "missing"])
def test_an_unsuitable_python_is_refused(machine, name):
    machine.add_python("old", "3.9")
    assert "not Python 3.14 or later" in machine.run(PYTHON=name)


def test_the_mpi_tests_have_a_time_limit_where_there_is_one(machine):
    machine.add_python("python3.14", "3.14")
    assert machine.run("scripts/test")[-1].startswith("3.14 -m mpi4py")
    machine.add("timeout", '#!/bin/sh\necho "limited $*"')
    assert machine.run("scripts/test")[-1].startswith("limited -k 10 300 mpirun")


def test_slurms_copy_of_the_script_finds_the_checkout(machine):
    machine.add_python("python3.14", "3.14")
    machine.add("scontrol", f'#!/bin/sh\necho "   Command={machine.root}/launch/slurm --aps 4"')
    spooled = shutil.copy(machine.root / "launch/slurm", machine.folder / "slurm_script")
    job = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4", "SLURM_SUBMIT_DIR": str(machine.folder)}
    assert machine.run(spooled, **job)[-1] == f"{RAN} --out results/slurm-7"
