"""Runs a study's points in turn, and keeps what is done as it comes."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from apnet.algebra.compiler import Compiling
from apnet.crew import Crew
from apnet.errors import InputError
from apnet.memory import reusing_memory
from apnet.point import Point
from apnet.results.accuracy import Row
from apnet.results.estimates import Journal
from apnet.results.folder import Folder, open_folder
from apnet.results.record import describe
from apnet.settings.job import JobSettings
from apnet.study.keeping import kept_arrays
from apnet.study.plan import plan
from apnet.study.progress import Progress
from apnet.study.resources import batch_size, batches
from apnet.study.sweep import check
from apnet.tally import Tally

_SECONDS_BETWEEN_CHECKPOINTS = 0.25
_FEWEST_DROPS = 30


class Outcome(NamedTuple):
    folder: Path
    summary: list[Row]
    job: JobSettings


@reusing_memory()
def run_study(given: Mapping[str, Any], crew: Crew, progress: Progress) -> Outcome:
    sweep, job = check(given)
    crew.watch(job.deadline)
    points = plan(sweep, crew.transport, progress.say)
    notice = "Compiling kernels for this machine and these sizes; later runs reuse them."
    Compiling.announce = cache(lambda: progress.say(notice))
    with open_folder(job.out, points, describe(sweep, crew.transport.size)) as folder:
        done = sum(tally.frames for tally in folder.tallies)
        progress.say(f"{'Going on with' if done else 'Writing to'} {folder.path}")
        progress.start(len(points), sum(map(_frames_wanted, points)) - done)
        try:
            for number in range(len(points)):
                _run_point(number, folder, crew, progress)
        except BaseException:
            with suppress(InputError):  # The first fault is the one to tell.
                folder.save()
            if job.out is None:
                progress.say(f"To go on with this study, add --out {folder.path}")
            raise
        finally:
            progress.clear()
        return Outcome(folder.path, folder.save(), job)


def _frames_wanted(point: Point) -> int:
    return int(point.world.drop_lengths.sum())


def _has_enough(point: Point, tally: Tally) -> bool:
    """Errors cluster by drop, so a point of several drops never stops within its first few."""
    wanted, errors = point.settings["min_errors"], tally.total("wrong")
    if wanted is None or errors is None or errors < wanted:
        return False
    finished = int((tally.done == point.world.drop_lengths).sum())
    return point.world.drops == 1 or finished >= _FEWEST_DROPS


def _run_point(number: int, folder: Folder, crew: Crew, progress: Progress) -> None:
    point, tally = folder.points[number], folder.tallies[number]
    journal = Journal(folder.path, number, point, tally) if point.setup.keep_estimates else None
    if tally.frames < _frames_wanted(point) and not _has_enough(point, tally):
        todo = batches(tally.done, point.world.drop_lengths, batch_size(point, crew.transport))
        saved = clock = _clock()
        for frames, reports in crew.run(point.setup, point.world, todo):
            if journal:
                journal.append(kept_arrays(point.world, frames, reports))
            before, clock = clock, _clock()
            tally = folder.tallies[number] = tally.add(point.setup, frames, reports, clock - before)
            progress.advance(number, len(frames.drop))
            if _has_enough(point, tally):
                break
            if clock > saved + _SECONDS_BETWEEN_CHECKPOINTS:
                folder.checkpoint()
                saved = _clock()
        folder.checkpoint()
    progress.skip(_frames_wanted(point) - tally.frames)
    if journal:
        journal.publish()


def _clock() -> float:
    """It stands still while kernels are compiled or loaded."""
    return time.monotonic() - Compiling.seconds
