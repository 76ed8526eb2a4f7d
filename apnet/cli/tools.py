"""What the small commands, apnet.report and apnet.export, have in common."""

import sys
from collections.abc import Callable

from apnet.cli.streams import ignore_closed_pipes
from apnet.errors import InputError
from apnet.run import BAD_INPUT


def run_tool(main: Callable[[], None]) -> None:
    ignore_closed_pipes()
    try:
        main()
    except InputError as error:
        print(f"apnet: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
