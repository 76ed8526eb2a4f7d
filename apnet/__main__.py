"""python -m apnet, which is the `apnet` command."""

from apnet.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
