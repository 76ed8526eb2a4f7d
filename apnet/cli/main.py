"""The `apnet` command. A subcommand is a module beside this one, imported only when it runs."""

import difflib
import sys
from importlib import import_module

from apnet.cli.output import explain, ignore_closed_pipes
from apnet.core.version import VERSION
from apnet.errors import InputError
from apnet.transport.launcher import detect_launch

_SUBCOMMANDS = ("run", "report", "export")
_HELP = """usage: apnet {run,report,export} ...

Emulate a cell-free massive MIMO network.

  run        Run a study, alone or as `mpirun -n 16 apnet run`.
  report     Draw a study's figures and report.html again.
  export     Export a study's tables to MATLAB, or simulated signals to a capture file.
  --version  Show apnet's version.

`apnet run --help` lists the settings."""


def main(subcommand: str | None = None) -> int:
    """Return the exit status. `python -m apnet.run` and its siblings name their subcommand."""
    ignore_closed_pipes()
    if subcommand:
        name, argv, program = subcommand, sys.argv[1:], f"python -m apnet.{subcommand}"
    else:
        name, *argv = sys.argv[1:] or ["--help"]
        program = f"apnet {name}"
    try:
        if name in _SUBCOMMANDS:
            return import_module(f"apnet.cli.{name}").main(argv, program) or 0
        if detect_launch().rank == 0:  # Under a launcher, one answer is enough.
            print(_answer(name))
    except InputError as error:
        return explain(error)
    return 0


def _answer(word: str) -> str:
    """To a first argument that is no subcommand."""
    if word in ("-h", "--help", "help"):
        return _HELP
    if word == "--version":
        return f"apnet {VERSION}"
    close = difflib.get_close_matches(word.lower(), [*_SUBCOMMANDS, "--version", "--help"], n=1)
    hint = f"did you mean {close[0]}?" if close else "choose run, report or export."
    if word.lower().endswith(".toml") or (word.startswith("--") and not close):
        hint = "settings and scenarios go after `apnet run`."
    raise InputError(f"There is no command {word!r}; {hint}")
