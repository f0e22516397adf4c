"""Holds what callers were told, and what the server says, against what the jobs wrote."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta

from tests.faults.jobs import FOLLOWERS, ITEMS, ONE_CHANCE, PRINTS, RATES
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
    agents: list  # their names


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
        parts,
        rate,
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
            yield f"attempt {line.attempt} of run {line.run} ({line.task}) found no room in its queue or limit"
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
        if run.ok and not has_parts(run) and (run.id, run.attempt) not in ends:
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
    made = Counter((run.chain_id, run.task) for run in evidence.runs.values() if not run.part_of)
    for run in evidence.runs.values():
        for task in FOLLOWERS if run.task == "head" else ():
            if made[run.id, task] != run.ok:
                yield f"run {run.id} ended {run.status}, and its chain has {made[run.id, task]} runs of {task}"
    last_writer = {}
    for line in evidence.journal:
        if run := evidence.runs.get(line.run):
            if line.task in ("tail", "side") and last_writer.get(run.chain_id) == "join":
                yield f"the join of chain {run.chain_id} began before run {run.id} of {run.task} had ended"
            last_writer[run.chain_id] = line.task
            if line.task in FOLLOWERS and evidence.acknowledged.get(line.note.partition("/")[0]) != run.chain_id:
                yield f"run {run.id} of {run.task} is in chain {run.chain_id}, but was given {line.note}"


def has_parts(run):
    return run.task in ("side", "roll") and not run.part_of


def parts(evidence):
    items = defaultdict(list)
    for run in evidence.runs.values():
        items[run.part_of].append(run.item)
    for run in filter(has_parts, evidence.runs.values()):
        if sorted(items[run.id]) != sorted(ITEMS if run.task == "side" else evidence.agents):
            yield f"run {run.id} of {run.task} has parts for {items[run.id]}"
    yield from (
        f"part {line.run} ran on another agent than its own" for line in evidence.journal if line.mark == "astray"
    )


def rate(evidence):
    """By the server's clock, since a job may begin long after it was leased. Retried attempts count too."""
    for task, (most, span) in RATES.items():
        starts = {(run.id, run.attempt): run.started_at for run in evidence.runs.values() if run.task == task}
        starts |= {(id, old.number): old.started_at for id, old in evidence.cut_short if evidence.runs[id].task == task}
        times = sorted(filter(None, starts.values()))
        for first, last in zip(times, times[most:], strict=False):
            if last - first < timedelta(seconds=span):
                yield f"{most + 1} attempts of {task} started between {first} and {last}"


def stuck(evidence):
    return (f"run {run.id} of {run.task} is {run.status}" for run in evidence.runs.values() if not run.finished)
