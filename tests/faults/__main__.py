"""The long fault run: python -m tests.faults --help"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

# Before gRPC is imported: with its fork handlers, a PostgreSQL that is started as another user may die at once.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
from tests.faults.trial import trial

parser = argparse.ArgumentParser(
    prog="python -m tests.faults", description="Runs jobs through faults, and checks them."
)
parser.add_argument("--seed", type=int, default=1, help="chooses the faults, their moments and their lengths")
parser.add_argument("--runs", type=int, default=100_000, help="that callers ask for; schedules and chains add more")
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seconds", type=float, default=900, help="over which the runs and faults are spread")
parser.add_argument("--agents", type=int, default=4)
parser.add_argument("--sqlite", action="store_true", help="one server on SQLite, in place of two on PostgreSQL")
options = parser.parse_args()

_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # the links keep every socket until the end
folder, began = Path(tempfile.mkdtemp(prefix="oncue-faults-")), time.monotonic()
print(f"The logs and the journal are in {folder}")
outcome = trial(
    folder,
    seed=options.seed,
    runs=options.runs,
    fault_count=options.faults,
    seconds=options.seconds,
    agents=options.agents,
    sqlite=options.sqlite,
)
runs = outcome.evidence.runs.values()
print(f"\nSeed {options.seed}, {time.monotonic() - began:.0f} s")
print(f"{outcome.faults.total()} faults: {dict(sorted(outcome.faults.items()))}")
print(f"{len(outcome.evidence.acknowledged)} acknowledged, {len(runs)} runs: {dict(Counter(r.status for r in runs))}")
print(f"Runs by task: {dict(Counter(run.task for run in runs))}")
missed = sum(decision.count for decision in outcome.evidence.decisions if decision.kind == "missed")
print(f"{sum(run.attempt - 1 for run in runs)} retries, {missed} instants recorded as missed")
gone = [fault for fault in outcome.evidence.struck if fault.kind in ("agent kill", "agent reload")]
outlived = sum(
    any(fault.name == run.agent and run.started_at < fault.began < run.finished_at for fault in gone)
    for run in runs
    if run.ok and run.task in ("story", "saga")
)
print(f"{outlived} long printing jobs completed though their agent was killed or restarted under them")
print(f"{len(outcome.violations)} violations", *outcome.violations[:50], sep="\n")
sys.exit(bool(outcome.violations))
