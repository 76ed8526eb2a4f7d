"""The kernel cache."""

import shutil
import subprocess
import sys

import pytest
from harness import ROOT, environment

from apnet.lanes import sources

PROGRAM = """
import numpy as np
from apnet.lanes import layout
from apnet.algebra.categorical import decide
print(layout.unpack(decide(layout.pack(np.array([[1.0, 3.0, 2.0]]))), 1)[0])
"""


def test_an_edit_to_a_helper_in_another_file_takes_effect(tmp_path):
    shutil.copytree(ROOT / "apnet", tmp_path / "apnet")
    options = {"cwd": tmp_path, "env": environment(NUMBA_CACHE_DIR=str(tmp_path / "cache"))}

    def run():
        return float(subprocess.check_output([sys.executable, "-c", PROGRAM], **options))

    assert run() == 2
    helper = tmp_path / "apnet/lanes/functions.py"
    helper.write_text(helper.read_text().replace("a.select(a > b, b)", "a.select(a < b, b)"))
    assert run() == 3


@pytest.mark.parametrize(
    "statement",
    [
        "from apnet.algebra.helper import f",
        "from apnet.algebra.helper import *",
        "from apnet.algebra import helper",
        "from apnet.algebra import (\n    f,  # (so)\n    helper as h,\n)",
        "from apnet.algebra \\\n    import f, helper",
        "import apnet.algebra.helper",
        "import os, apnet.algebra.helper as h",
        "import os; from apnet.algebra import helper",
        "def f():\n    from apnet.algebra.helper import g",
        "lazy from apnet.algebra import helper",
        "lazy import apnet.algebra.helper",
        "from ..algebra import helper",
        "from ..algebra.helper import f",
        "from . import relay",
        "from .relay import f",
    ],
)
def test_the_fingerprint_follows_every_form_of_import(tmp_path, monkeypatch, statement):
    package = tmp_path / "apnet"
    monkeypatch.setattr(sources, "_PACKAGE", package)
    files = {
        "__init__.py": "from apnet import unused",
        "unused.py": "",
        "algebra/__init__.py": "from .exported import f",
        "algebra/exported.py": "",
        "algebra/helper.py": "",
        "part/relay.py": "from apnet.algebra.helper import f",
        "part/kernels.py": statement,
    }

    def fingerprint(edited=None):
        for name, text in files.items():
            (package / name).parent.mkdir(exist_ok=True)
            (package / name).write_text(text + "\nx = 1" * (name == edited))
        sources.fingerprint.cache_clear()
        sources._read.cache_clear()
        return sources.fingerprint(package / "part/kernels.py")

    unnoticed = {name for name in files if fingerprint(name) == fingerprint()}
    assert unnoticed == {"unused.py"} | (set() if "relay" in statement else {"part/relay.py"})


def decide(tmp_path, before):
    program = f"from apnet.lanes import compiler\n{before}\n{PROGRAM}"
    variables = environment(NUMBA_CACHE_DIR=str(tmp_path))
    options = {"env": variables, "capture_output": True, "text": True, "timeout": 100}
    return subprocess.run([sys.executable, "-c", program], check=False, **options)


@pytest.mark.parametrize("error", [None, "ENOSYS", "ENOLCK"])
def test_a_killed_compiler_holds_nobody_up_even_without_flock(tmp_path, error):
    refuse = f"""
import errno, fcntl
def flock(*_):
    raise OSError(errno.{error}, "no flock")
fcntl.flock = flock
""" * bool(error)
    die = """
import numba, os
numba.core.dispatcher.Dispatcher.compile = lambda *_: os.kill(os.getpid(), 9)
"""
    assert decide(tmp_path, refuse + die).returncode == -9
    announce = "compiler.Compiling.announce = lambda: print('compiling')"
    cold, warm = (decide(tmp_path, refuse + announce) for _ in range(2))
    assert (cold.stdout, cold.stderr) == ("compiling\n2.0\n", "")
    assert (warm.stdout, warm.stderr) == ("2.0\n", "")
