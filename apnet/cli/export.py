"""Export a study's tables to MATLAB, or simulated signals to a capture file."""

import argparse

import apnet


def main(argv: list[str], program: str) -> None:
    parser = argparse.ArgumentParser(program, description=__doc__)
    kinds = parser.add_subparsers(dest="kind", required=True)
    results = kinds.add_parser("results", help="DIR FILE.mat")
    results.add_argument("folder", help="The study's folder.")
    results.add_argument("file", help="A new .mat file.")
    capture = kinds.add_parser("capture", help="FILE [SCENARIO.toml] [--flag VALUE ...]")
    capture.add_argument("file", help="A new .npz, .mat or .h5 file.")
    capture.add_argument("settings", nargs=argparse.REMAINDER, help="As for `apnet run`.")
    arguments = parser.parse_args(argv)

    if arguments.kind == "results":
        apnet.load(arguments.folder).save_mat(arguments.file)
    else:
        from apnet.cli.arguments import parse

        apnet.save_capture(arguments.file, **parse(arguments.settings))
    print(f"Wrote {arguments.file}")
