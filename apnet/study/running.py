"""Runs a study's points in turn, and keeps what is done as it comes."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.draws import Frames
from apnet.engine.adding import add_batch
from apnet.engine.coordinator import Coordinator
from apnet.engine.emulation import Report
from apnet.engine.memory import reusing_memory
from apnet.errors import InputError
from apnet.lanes.compiler import Compiling
from apnet.metrics.accuracy import Row
from apnet.results.estimates import Journal
from apnet.results.folder import Folder, open_folder
from apnet.results.record import relocated
from apnet.results.state import State
from apnet.settings.job import JobSettings
from apnet.study.describing import describe
from apnet.study.plan import plan
from apnet.study.point import Point
from apnet.study.progress import Progress
from apnet.study.resources import batch_size, batches
from apnet.study.sweep import check
from apnet.world.signals import World

_SECONDS_BETWEEN_CHECKPOINTS = 0.25


class Outcome(NamedTuple):
    folder: Path
    summary: list[Row]
    job: JobSettings


@reusing_memory()
def run_study(given: Mapping[str, Any], coordinator: Coordinator, progress: Progress) -> Outcome:
    sweep, job = check(given)
    coordinator.watch(job.deadline)
    if job.out is not None:
        sweep = {name: [relocated(v, Path(job.out)) for v in sweep[name]] for name in sweep}
    points = plan(sweep, coordinator.transport, progress.notify)
    notice = "Compiling kernels for this machine and these sizes; later runs reuse them."
    Compiling.announce = cache(lambda: progress.notify(notice))
    descriptions = describe(points)
    with open_folder(
        job.out, descriptions, sweep, coordinator.transport.size, progress.notify
    ) as folder:
        started = any(slot.state for slot in folder.slots)
        progress.notify(f"{'Going on with' if started else 'Writing to'} {folder.path}")
        wanted = [
            descriptions[s.position].frames_wanted for s in folder.slots if s.position is not None
        ]
        done = [slot.state.tally.frames for slot in folder.slots if slot.state and not slot.afresh]
        progress.start(len(folder.slots), sum(wanted) - sum(done))
        try:
            for number, slot in enumerate(folder.slots):
                if slot.position is not None:
                    state = folder.begin(number, descriptions[slot.position])
                    _run_point(number, points[slot.position], state, folder, coordinator, progress)
                if slot.state and not slot.entry.superseded:
                    Journal(folder.path, number).publish(slot.state.tally.frames)
        except BaseException:
            with suppress(InputError):  # The first fault is the one to report.
                folder.save()
            if job.out is None:
                progress.notify(f"To go on with this study, add --out {folder.path}")
            raise
        finally:
            progress.close()
        return Outcome(folder.path, folder.save(), job)


def _run_point(
    number: int,
    point: Point,
    state: State,
    folder: Folder,
    coordinator: Coordinator,
    progress: Progress,
) -> None:
    description, tally = state.description, state.tally
    journal = Journal(folder.path, number) if point.setup.keep_estimates else None
    if journal:
        journal.rewind(tally.frames)
    todo = batches(tally.done, description.lengths, batch_size(point, coordinator.transport))
    saved = clock = _clock()
    for frames, reports in coordinator.run(point.setup, point.world, todo):
        if journal:
            folder.check_held()
            journal.append(kept_arrays(point.world, frames, reports))
        before, clock = clock, _clock()
        tally = add_batch(tally, point.setup, frames, reports, clock - before)
        state = folder.slots[number].state = State(description, tally)
        progress.advance(number, len(frames.drop))
        if state.finished and tally.frames < description.frames_wanted:
            break
        if clock > saved + _SECONDS_BETWEEN_CHECKPOINTS:
            folder.checkpoint()
            saved = _clock()
    folder.checkpoint()
    progress.skip(description.frames_wanted - tally.frames)


def kept_arrays(world: World, frames: Frames, reports: Sequence[Report]) -> dict[str, NDArray[Any]]:
    """What `--save-estimates` keeps: a row for each frame, on the scale of an exported capture.

    What the receiver does not estimate, or the world does not know, is left out.
    """
    aps, unit = range(world.aps), math.sqrt(world.noise_power) / world.amplitude
    points = world.amplitude * world.constellation.points
    scores = {ap: score for report in reports for ap, score in report.scores.items()}
    truths = [report.truth for report in reports if report.truth]
    kept: dict[str, NDArray[Any]] = {"drop": frames.drop, "frame": frames.number}
    kept["channel"] = unit * np.array([scores[ap].channel_estimate for ap in aps]).swapaxes(0, 1)
    if scores[0].decisions is not None:
        decisions = np.array([scores[ap].decisions for ap in aps])
        served = np.take_along_axis(decisions, reports[0].servers[None, ..., None], 0)[0]
        kept["symbols"] = points[served]
    if channels := {ap: h for truth in truths for ap, h in (truth.channels or {}).items()}:
        kept["true_channel"] = unit * np.stack([channels[ap] for ap in aps], 1)
    if truths[0].symbols is not None:
        kept["true_symbols"] = points[truths[0].symbols]
    return kept | {"power": (unit * truths[0].scale) ** 2}


def _clock() -> float:
    """It stands still while kernels are compiled or loaded."""
    return time.monotonic() - Compiling.seconds
