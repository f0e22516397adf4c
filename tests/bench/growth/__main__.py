"""Measures oncue at its limits, and prints each figure beside the most that it may be."""

import argparse
import importlib
import sys
import time
from contextlib import nullcontext

from tests.bench.tables import number, print_table, verdict
from tests.support.services.postgres import Postgres

CASES = ["workflows", "limits", "printing", "files", "history", "upgrade"]
CASES += ["tasks", "waiting", "agents", "commands", "firings", "simulate"]


def is_missed(figure):
    return figure.must is not None and figure.value > figure.must


def row(figure):
    return [figure.name, f"{number(figure.value)} {figure.unit}", verdict(figure.value, figure.must), figure.note]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.growth", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size, such as 0.01")
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL of its own in place of SQLite")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    missed = 0
    with Postgres(fsync=True) if options.postgres else nullcontext() as postgres:
        for case in options.cases or CASES:
            began = time.monotonic()
            figures = list(importlib.import_module(f"tests.bench.growth.{case}").measure(options.scale, postgres))
            print_table([f"{case} ({time.monotonic() - began:.0f} s)", "Measured", "Must", ""], list(map(row, figures)))
            missed += sum(map(is_missed, figures))
    sys.exit(f"\n{missed} missed" if missed else 0)


main()
