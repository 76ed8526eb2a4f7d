#!/bin/sh
# Run in an empty folder, with the `python` of apnet 45e1e9c.
set -e
python -m apnet.run --receiver vbep --power-control 1 --drops 4 --frames 2 --no-report --out controlled
python -m apnet.run --receiver vbep --damping 1 --snr-db 30 --drops 200 --frames 1 --no-report --out diverged
