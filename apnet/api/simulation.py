"""`apnet.simulate`: a study in this process."""

import tempfile
from pathlib import Path
from typing import Any

from apnet.api.inputs import Inputs
from apnet.engine.coordinator import Coordinator
from apnet.errors import InputError
from apnet.files.access import PathLike
from apnet.results.reading import Results
from apnet.results.record import INPUTS
from apnet.settings.validation import as_list
from apnet.study.progress import Progress
from apnet.study.running import run_study
from apnet.study.sweep import load_scenario
from apnet.transport.base import Transport


def simulate(
    scenario: PathLike | None = None,
    *,
    out: PathLike | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Results:
    """Run a study in this process, with the settings of the command line; lists make a sweep.

    A topology may be a NetworkX graph, and any file may be an array or a dict of arrays.
    With `out`, the study and its report are kept there; without, nothing is left on disk.

    >>> simulate(receiver="vbep", topology=["grid", "tree"]).summary.messages_per_frame.tolist()
    [960.0, 600.0]
    """
    if out is None:
        (out,) = as_list(load_scenario(scenario).get("out"))[:1] or [None]
    with tempfile.TemporaryDirectory(prefix="apnet-") as scratch:
        progress = _Notices(quiet, scratch)
        inputs = Inputs(Path(out or scratch), progress.notify)
        try:
            given = inputs.settings(scenario, settings) | {"out": str(out or scratch)}
            outcome = run_study(given, Coordinator(Transport()), progress)
        except InputError:
            inputs.discard_unused()
            raise
        results = Results(outcome.folder, in_memory=not out)
    if out and outcome.job.report:
        from apnet.report.page import write_report

        write_report(results)
    return results


class _Notices(Progress):
    """Notices that leave out the temporary folder, and progress only for a long study."""

    silent_seconds = 3.0

    def __init__(self, quiet: bool, scratch: str) -> None:
        super().__init__(quiet)
        self.scratch = scratch

    def notify(self, line: str) -> None:
        if not line.endswith(self.scratch):
            super().notify(line.replace(f"{Path(self.scratch).resolve() / INPUTS}/", ""))
