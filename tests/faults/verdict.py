"""Holds what callers were told, and what the server says, against what the jobs wrote."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta

from tests.faults.jobs import ONE_CHANCE, PRINTS
from tests.support.ticks import unaccounted

AFTERMATH = timedelta(seconds=25)


@dataclass
class Evidence:
    acknowledged: dict  # the id that each of the callers' numbers was answered with
    runs: dict  # by id, as the server has them at the end
    journal: list
    outputs: dict  # of the runs that print
    decisions: list  # of `tick`, among them the instants that the server says it dropped
    cut_short: list  # each attempt that was retried or lost, with its run's id
    struck: list  # the faults


def violations(evidence):
    checks = (
        lost,
        doubled,
        started_twice,
        overlapping,
        misreported,
        output_missing,
        killed_needlessly,
        instants,
        chains,
        stuck,
    )
    return [f"{check.__name__.replace('_', ' ')}: {found}" for check in checks for found in check(evidence)]


def lost(evidence):
    for number, run_id in evidence.acknowledged.items():
        run = evidence.runs.get(run_id)
        if run is None or run.params.get("N") != number:
            yield f"{number} was acknowledged as run {run_id}, which is {run}"
    for run in evidence.runs.values():
        # These may run out of retries. `killed_needlessly` asks why.
        spent = run.task in ONE_CHANCE or (run.task == "linger" and run.attempt == 2)
        if run.finished and not run.ok and not (spent and run.status == "lost"):
            yield f"run {run.id} of {run.task} ended {run.status}: {run.reason}"


def doubled(evidence):
    makers = defaultdict(set)
    for line in evidence.journal:
        makers[line.task, line.note].add(line.run)
    for (task, note), ids in makers.items():
        if len(ids) > 1:
            yield f"{note} of {task} was done by the runs {sorted(ids)}"


def started_twice(evidence):
    starts = Counter((line.run, line.attempt) for line in evidence.journal if line.mark == "begin")
    return (f"attempt {attempt} of run {run}" for (run, attempt), count in starts.items() if count > 1)


def overlapping(evidence):
    newest = {}
    for line in evidence.journal:
        if line.mark == "clash":
            yield f"attempt {line.attempt} of run {line.run} ({line.task}) found its serial queue busy"
        if line.attempt < newest.get(line.run, 0):
            yield f"attempt {line.attempt} of run {line.run} ({line.task}) wrote {line.mark} after a later one"
        newest[line.run] = max(line.attempt, newest.get(line.run, 0))


def misreported(evidence):
    ends = {(line.run, line.attempt) for line in evidence.journal if line.mark == "end"}
    for line in evidence.journal:
        run = evidence.runs.get(line.run)
        if run is None or run.task != line.task or run.attempt < line.attempt:
            yield f"the server knows nothing of {line}"
    for run in evidence.runs.values():
        if run.ok and (run.id, run.attempt) not in ends:
            yield f"run {run.id} of {run.task} completed, but attempt {run.attempt} never reached its end"
        if run.ok and run.task == "function" and run.result != run.params["N"]:
            yield f"run {run.id} has the result {run.result!r}"


def output_missing(evidence):
    for run_id, output in evidence.outputs.items():
        run = evidence.runs[run_id]
        printed = PRINTS[run.task]
        if output != printed if run.ok else not printed.startswith(output):
            yield f"run {run_id} of {run.task} printed {len(printed)} bytes, and has {len(output)}"


def killed_needlessly(evidence):
    """Only the death of its supervisor may end an attempt early, or else a short lease while contact was broken."""
    for run_id, attempt in evidence.cut_short:
        # A fault's effect outlasts it by a failover, or by the time that it takes to notice a silent link.
        near = [
            fault
            for fault in evidence.struck
            if fault.began < attempt.finished_at
            and fault.ended > attempt.started_at - AFTERMATH
            and (fault.name == attempt.agent or not fault.kind.startswith("agent"))
        ]
        if "lease" in attempt.reason:
            needed = near and evidence.runs[run_id].task not in ONE_CHANCE
        else:
            needed = attempt.status == "lost" and any(fault.kind == "agent kill supervisor" for fault in near)
        if not needed:
            yield f"attempt {attempt.number} of run {run_id} on {attempt.agent} was {attempt.status}: {attempt.reason}"


def instants(evidence):
    for task, decisions in (("tick", evidence.decisions), ("tick-all", [])):
        due = sorted(run.due_at for run in evidence.runs.values() if run.task == task)
        if (gap := unaccounted(due, decisions)) or len(set(due)) != len(due):
            yield f"{len(set(due))} instants of {task} made {len(due)} runs, and {gap} are not accounted for"


def chains(evidence):
    tails = Counter(run.parent_id for run in evidence.runs.values() if run.task == "tail")
    for run in evidence.runs.values():
        if run.task == "head" and tails[run.id] != run.ok:
            yield f"run {run.id} ended {run.status}, and started {tails[run.id]} runs"


def stuck(evidence):
    return (f"run {run.id} of {run.task} is {run.status}" for run in evidence.runs.values() if not run.finished)
