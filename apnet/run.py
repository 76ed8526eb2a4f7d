"""python -m apnet.run, which is `apnet run`."""

from apnet.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main("run"))
