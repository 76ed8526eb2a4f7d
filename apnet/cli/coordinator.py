"""Rank 0's part of the command."""

from collections.abc import Sequence

from apnet.cli.arguments import parse
from apnet.cli.summary import render
from apnet.engine.coordinator import Coordinator
from apnet.study.progress import Progress
from apnet.study.running import run_study


def coordinate(argv: Sequence[str], coordinator: Coordinator) -> None:
    outcome = run_study(parse(argv), coordinator, Progress())
    print(render(outcome.summary), flush=True)
    coordinator.dismiss()
    print(f"Results are in {outcome.folder}", flush=True)
    if outcome.job.report:  # Its libraries take longer to load than a small study takes to run.
        from apnet.report.page import write_report
        from apnet.results.reading import Results

        print(f"The report is {write_report(Results(outcome.folder))}")
