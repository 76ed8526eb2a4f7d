"""python -m apnet.report, which is `apnet report`."""

from apnet.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main("report"))
