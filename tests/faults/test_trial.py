"""The short fault run, and proof that its verdict can fail. `python -m tests.faults` is the long one."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.faults import faults
from tests.faults.trial import trial
from tests.faults.verdict import violations

pytestmark = pytest.mark.timeout(600)


def test_through_every_kind_of_fault_nothing_is_lost_doubled_overlapped_or_stuck(tmp_path):
    outcome = trial(tmp_path, seed=1, runs=2000, fault_count=len(faults.DECK), seconds=45)
    assert outcome.violations == []
    assert len(outcome.evidence.acknowledged) >= 2000
    for check, spoil in SPOILERS:
        assert any(found.startswith(check) for found in violations(spoilt(outcome.evidence, spoil))), check


def spoilt(evidence, spoil):
    fields = ("id", "task", "status", "reason", "attempt", "finished", "ok", "params", "result", "due_at", "chain_id")
    fields += ("part_of", "item", "started_at")
    runs = {run.id: SimpleNamespace(**{name: getattr(run, name) for name in fields}) for run in evidence.runs.values()}
    copy = replace(evidence, runs=runs, journal=list(evidence.journal), outputs=dict(evidence.outputs))
    copy.acknowledged = dict(evidence.acknowledged)
    spoil(copy)
    return copy


def first(evidence, task):
    return next(run for run in evidence.runs.values() if run.task == task)


def cut_short(evidence, task, reason, struck):
    times = {"started_at": evidence.struck[0].began, "finished_at": evidence.struck[-1].ended}
    attempt = SimpleNamespace(number=1, agent="agent-1", status="lost", reason=reason, **times)
    evidence.cut_short, evidence.struck = [(first(evidence, task).id, attempt)], struck


SPOILERS = [
    ("lost", lambda seen: setattr(first(seen, "shell"), "params", {})),
    ("doubled", lambda seen: seen.journal.append(seen.journal[0]._replace(run=0))),
    ("started twice", lambda seen: seen.journal.append(seen.journal[0])),
    ("overlapping", lambda seen: seen.journal.append(seen.journal[0]._replace(mark="clash"))),
    ("overlapping", lambda seen: seen.journal.insert(0, seen.journal[0]._replace(attempt=99))),
    ("misreported", lambda seen: seen.journal.clear()),
    ("output missing", lambda seen: seen.outputs.update({first(seen, "story").id: b"2\n"})),
    ("killed needlessly", lambda seen: cut_short(seen, "story", "its lease lapsed", seen.struck)),
    ("killed needlessly", lambda seen: cut_short(seen, "shell", "its lease lapsed", [])),
    ("killed needlessly", lambda seen: cut_short(seen, "shell", "its agent restarted without it", [])),
    ("instants", lambda seen: seen.runs.update({0: first(seen, "tick")})),
    ("chains", lambda seen: setattr(first(seen, "tail"), "chain_id", 0)),
    ("chains", lambda seen: seen.journal.extend([line for line in seen.journal if line.task == "tail"])),
    ("chains", lambda seen: seen.acknowledged.update({"head-0": seen.acknowledged["head-1"]})),
    ("parts", lambda seen: setattr(first(seen, "roll"), "id", -1)),
    ("parts", lambda seen: seen.journal.append(seen.journal[0]._replace(mark="astray"))),
    ("rate", lambda seen: [setattr(run, "started_at", first(seen, "rated").started_at) for run in seen.runs.values()]),
    ("stuck", lambda seen: setattr(first(seen, "serial"), "finished", False)),
]


def test_a_seed_fixes_the_plan():
    def plan(seed):
        return faults.plan(seed, 200, 600, 4, disks=True)

    assert plan(7) == plan(7) != plan(8)
    assert sum(map(len, plan(7))) == 200
