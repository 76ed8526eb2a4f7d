"""python -m apnet.export, which is `apnet export`."""

from apnet.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main("export"))
