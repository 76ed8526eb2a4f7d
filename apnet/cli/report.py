"""Draw a study's figures and report.html again."""

import argparse

import apnet


def main(argv: list[str], program: str) -> None:
    parser = argparse.ArgumentParser(program, description=__doc__)
    parser.add_argument("folder", help="The study's folder.")
    folder = parser.parse_args(argv).folder
    print(f"The report is {apnet.write_report(folder)}")
