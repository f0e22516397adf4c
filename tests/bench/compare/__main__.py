"""Runs oncue and its peers in turn, with a PostgreSQL of its own; prints medians, and judges the targets."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.bench.compare import chart, targets
from tests.bench.compare.plan import JOBS, scheduler_of
from tests.bench.tables import number, print_table
from tests.support import releases
from tests.support.manual import ROOT
from tests.support.services.postgres import Postgres

POSTGRES_SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "4GB", "jit": "off"}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.compare", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; default: all")
    parser.add_argument("--peers", type=Path, help="a folder with a venv for each file of requirements; else no peers")
    parser.add_argument("--only", nargs="+", metavar="ENTRANT", help="such as 'oncue up' or 'pgqueuer, tuned'")
    parser.add_argument("--rounds", type=int, default=3, help="0 only reports on what --save holds")
    parser.add_argument("--each", default="", metavar="OPTIONS", help="for every driver, as --each='--n 200'")
    parser.add_argument("--save", type=Path, help="a file to add each result to; the report covers all that it holds")
    parser.add_argument("--svg", type=Path, help="where to draw the chart")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()}")
    return options


def turns(options):
    """Every other round goes backwards, so that a drift in the machine's speed touches all alike."""
    for turn in range(options.rounds):
        for name in options.jobs or JOBS:
            entrants = JOBS[name].entrants | ({} if turn else JOBS[name].once)
            for entrant, words in list(entrants.items())[:: -1 if turn % 2 else 1]:
                if entrant in (options.only or [entrant]) and (options.peers or not scheduler_of(entrant).venv):
                    yield name, entrant, f"{JOBS[name].command} {scheduler_of(entrant).options} {words} {options.each}"


def run_driver(scheduler, words, peers, postgres, env):
    python = peers / scheduler.venv / "bin" / "python" if scheduler.venv else sys.executable
    dsn = postgres.create_database() if scheduler.postgres else ""
    command = [python, "-m", f"tests.bench.compare.drivers.{scheduler.driver}", *shlex.split(words), "--dsn", dsn]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True)
    if dsn:  # Its vacuum would disturb the next entrant.
        postgres.execute(f"DROP DATABASE {dsn.rsplit('/', 1)[1]} WITH (FORCE)")
    if "raise --lead" in done.stderr and "--lead 15" not in words:
        return run_driver(scheduler, f"{words} --lead 15", peers, postgres, env)
    return {"error": done.stderr[-3000:]} if done.returncode else json.loads(done.stdout.splitlines()[-1])


def measure(options):
    with Postgres(fsync=True) as postgres, tempfile.TemporaryDirectory() as folder:
        for name, value in POSTGRES_SETTINGS.items():
            postgres.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        postgres.stop()
        postgres.start()
        environments = {"": {}}
        for name, entrant, words in turns(options):
            scheduler, began = scheduler_of(entrant), time.monotonic()
            if (release := scheduler.release) not in environments:
                environments[release] = releases.install(release, Path(folder))
            result = run_driver(scheduler, words, options.peers, postgres, environments[release])
            shown = f"FAILED\n{result['error']}" if "error" in result else json.dumps(result)
            print(f"[{time.monotonic() - began:3.0f} s] {name}, {entrant}: {shown}", file=sys.stderr, flush=True)
            yield {"job": name, "entrant": entrant} | result


def report(results, svg):
    rounds = defaultdict(lambda: defaultdict(list))
    for result in results:
        if "error" not in result:
            rounds[result.pop("job")][result.pop("entrant")].append(result)
    medians, rows = defaultdict(dict), []
    for name, job in JOBS.items():
        for entrant, found in rounds[name].items():
            median = medians[name][entrant] = {key: statistics.median(one[key] for one in found) for key in found[0]}
            each = "; ".join(number(one[job.figure]) for one in found)
            rows.append([name, entrant, number(median["n"]), f"{number(median[job.figure])} {job.unit}", each])
    print_table(["Job", "Entrant", "Size", "Median", "Rounds"], rows)
    print_table(["Job", "Target", "Measured", "Must", "Goal"], list(targets.judge(medians)))
    if svg:
        svg.write_text(chart.draw(medians))
    if failed := [f"{result['job']}, {result['entrant']}" for result in results if "error" in result]:
        sys.exit(f"\nFailed, and left out of the medians: {'; '.join(failed)}")


def main():
    options = parse_arguments()
    with options.save.open("a+") if options.save else tempfile.TemporaryFile("w+") as file:
        for result in measure(options) if options.rounds else ():
            print(json.dumps(result), file=file, flush=True)
        file.seek(0)
        report(list(map(json.loads, file)), options.svg)


main()
