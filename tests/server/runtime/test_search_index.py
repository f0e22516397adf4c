"""Searches give the same answers wherever the background index has got to."""

import json
import random
from functools import partial

from oncue.server.engine.changes import RunRow
from oncue.server.engine.statuses import ABORTED, COMPLETED, FAILED, HELD, LOST
from oncue.server.runtime.chores import pruner, renames, search_index
from oncue.server.store import failed_chains, history, tables
from tests.server.runtime.test_pruner import add, core  # noqa: F401
from tests.support.stores import on_both, rows, run_row

TASKS = "abc"


class World:
    """Runs that are made, ended, retried, joined and refused a follower, at random."""

    def __init__(self, core):  # noqa: F811
        self.core, self.chance = core, random.Random(3)
        self.runs, self.joined, self.refused = {}, set(), set()

    async def step(self):
        chance, changes, runs = self.chance, self.core.changes, self.runs
        chains = [run.id for run in runs.values() if not run.chain_id]
        chain = chance.choice(chains) if chains and chance.random() < 0.4 else 0
        details = json.dumps({"params": {"N": chance.choice("12")}}, separators=",:")
        new = RunRow._make(run_row(len(runs) + 1, task=chance.choice(TASKS), status=HELD, details=details))
        runs[new.id] = new = new._replace(chain_id=chain)
        if chain and chance.random() < 0.3:
            self.joined.add(key := (new.id, chance.choice(chains)))
            changes.put("joined_runs", key)
        if chains and chance.random() < 0.05:
            self.refused.add(refused := chance.choice(chains))
            changes.put("chain_notes", (refused, "z", ""), refused, 1, "")
        for run in list(runs.values()):
            if not run.finished_at and chance.random() < 0.3:
                runs[run.id] = run._replace(
                    status=chance.choice([COMPLETED] * 9 + [FAILED, LOST, ABORTED]), finished_at=1
                )
                changes.changed_runs.append(runs[run.id][: tables.RUN_CHANGE_WIDTH])
            elif run.status == FAILED and chance.random() < 0.05:
                runs[run.id], changes.retried_runs[run.id] = run._replace(retried_by=new.id), new.id
        await add(self.core, [new])

    def in_failed_chains(self, task):
        bad = {run.id for run in self.runs.values() if run.status not in (COMPLETED, HELD) and not run.retried_by}
        failed = {self.runs[id].chain_id or id for id in bad} | {chain for id, chain in self.joined if id in bad}
        own = [(run.id, run.chain_id or run.id) for run in reversed(self.runs.values()) if run.task == task]
        return [each for each in own if each[1] in failed | self.refused]

    def with_parameter(self, status):
        return [run for run in reversed(self.runs.values()) if '"1"' in run.details and status in (0, run.status)]


@on_both
async def test_failed_chains_and_parameters_with_a_status_are_all_found(core, monkeypatch):  # noqa: F811
    monkeypatch.setattr(search_index, "RUNS_AT_ONCE", 4)
    monkeypatch.setattr(search_index, "PAUSE_SECONDS", 0)
    world, narrowing = World(core), history.Narrowing(params={"N": "1"})

    def found(task, below=999, limit=999):
        return core.store.read(partial(failed_chains.of_task, task=task, within=range(1, below), limit=limit))

    for step in range(1, 121):
        await world.step()
        if step % 7 == 0:
            await search_index.catch_up(core)
        if step % 5 == 0:
            for task in TASKS:
                expected = world.in_failed_chains(task)
                assert found(task) == expected
                assert found(task, step - 9, 2) == [each for each in expected if each[0] < step - 9][:2]
            for status in (0, COMPLETED, FAILED, HELD):
                query = partial(history.newest_runs, status=status, narrowing=narrowing, limit=999)
                assert core.store.read(query) == world.with_parameter(status)
    core.changes.put("settings", ("renaming:1",), json.dumps(["a", "new", 0, 999, 999]))
    await renames.finish(core)
    assert found("new") == world.in_failed_chains("a") != []
    await pruner.purge(core, pruner.Filters())
    assert {id for id, _ in rows(core.store, "suspect_runs")} <= {run[0] for run in rows(core.store, "runs")}


@on_both
async def test_a_run_is_found_by_a_parameter_of_the_largest_size(core):  # noqa: F811
    values = ["_" * 65_000 + last for last in "ab"]
    texts = [json.dumps({"params": {"N": value}}, separators=",:") for value in values]
    await add(core, [run_row(id, details=text) for id, text in enumerate(texts, 1)])
    query = partial(history.newest_runs, narrowing=history.Narrowing(params={"N": values[0]}), limit=9)
    assert [row.id for row in core.store.read(query)] == [1]
