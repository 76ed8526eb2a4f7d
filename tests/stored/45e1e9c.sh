#!/bin/sh
# Run in an empty folder, with the `python` of apnet 45e1e9c.
set -e
small="--aps 4 --users 3 --pilots 2 --symbols 4 --iterations 3 --no-report"
python -m apnet.run $small --topology grid tree ring --power-dbm 0 --drops 3 --frames 4 --out sweep
python -m apnet.run $small --topology tree --receiver vbep --beta 2 3 --frames 8 --out merged
python -m apnet.run $small --receiver vbep mmse genie --fail-aps none 1 --fail-at 2 --frames 8 --out failures
python -m apnet.export capture drops.npz --aps 4 --users 3 --pilots 2 --symbols 4 --drops 3 --frames 4
python -m apnet.export capture frames.mat --aps 4 --users 3 --pilots 2 --symbols 4 --frames 8
python -m apnet.run --capture drops.npz --receiver vbep --iterations 3 --no-report --out replay
python - <<'PYTHON'
import pathlib, apnet, networkx, numpy
from apnet.tally import Tally

small = dict(aps=4, users=3, pilots=2, symbols=4, iterations=3, report=False)
gains = 1e-10 * numpy.arange(1, 13).reshape(4, 3)
apnet.simulate(
    **small, receiver="vbep", topology=networkx.cycle_graph(4), gains=gains, gains_axes="LK",
    frames=8, out="python",
)
record = pathlib.Path("python/run.json")  # It holds absolute paths.
record.write_text(record.read_text().replace(str(pathlib.Path.cwd()), "/studies"))
summary = pathlib.Path("python/summary.csv")
summary.write_text(summary.read_text().replace(str(pathlib.Path.cwd()), "/studies"))

# Ctrl-C in the second batch of the second point.
apnet.study.running.batch_size = lambda *_: 8
add, calls = Tally.add, iter(range(3))
def add_or_stop(*arguments):
    if next(calls, None) is None:
        raise KeyboardInterrupt
    return add(*arguments)
Tally.add = add_or_stop
try:
    apnet.simulate(**small, frames=16, save_estimates=True, out="unfinished")
except KeyboardInterrupt:
    pass
PYTHON
