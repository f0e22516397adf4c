"""Runs and decisions get their tasks' full names, and runs get their chains, in one pass over each table."""

import json
from collections.abc import Collection

from oncue.server.store.migrations.second.sql import IN_BATCH, as_json, batches, run

COMPLETED = 3
ASKED_FOR = "'manual', 'retry', 'backfill'"
RENAME = f"SET task = project || '/' || task WHERE {IN_BATCH} AND task <> '' AND project <> 'default'"


def upgrade() -> None:
    for batch in batches("runs"):
        _link(batch)
        run(f"UPDATE runs {RENAME} AND finished_at <> 0", batch)
    # An unfinished run follows its task, which may have moved to another project since.
    run(
        "UPDATE runs SET task = d.project || '/' || d.name FROM definitions AS d "
        "WHERE runs.finished_at = 0 AND d.kind = 'task' AND d.name = runs.task AND d.project <> 'default'"
    )
    for batch in batches("decisions"):
        run(f"UPDATE decisions {RENAME}", batch)


def _link(batch: dict[str, int]) -> None:
    """Each follower and retry has recorded its parent, which has a lower id, and so already knows its chain."""
    query = f"""SELECT id, task, "trigger", details FROM runs WHERE {IN_BATCH} AND details LIKE '%"parent"%'"""
    rows = run(f"{query} ORDER BY id", batch).all()
    parents = {run_id: parent for run_id, _, _, text in rows if (parent := json.loads(text).get("parent"))}
    if not parents:
        return
    chains = chains_of({parent for parent in parents.values() if parent < batch["first"]})
    for run_id, parent in parents.items():
        chains[run_id] = chains.get(parent) or parent
    pairs = ", ".join(f"({run_id:d}, {chains[run_id]:d})" for run_id in parents)
    # The range keeps PostgreSQL from reading the whole table for each batch.
    run(f"UPDATE runs SET chain_id = column2 FROM (VALUES {pairs}) AS v WHERE id = column1 AND {IN_BATCH}", batch)
    retries = [
        {"new": run_id, "old": parents[run_id], "task": task}
        for run_id, task, trigger, _ in rows
        if trigger == "retry" and run_id in parents
    ]
    if retries:
        # Another task's trigger may be named retry too. The old run may have its full name already.
        run("UPDATE runs SET retried_by = :new WHERE id = :old AND task IN (:task, project || '/' || :task)", retries)


def chains_of(run_ids: Collection[int]) -> dict[int, int]:
    """The first run of a chain has 0, and a run that was purged is left out."""
    listed = ", ".join(f"{run_id:d}" for run_id in run_ids)
    return dict(run(f"SELECT id, chain_id FROM runs WHERE id IN ({listed})").all()) if run_ids else {}


def summarize() -> None:
    """Each task learns the latest time that a trigger started it for, and its longest run, for the default lease."""
    query = f"""
        SELECT name, extra, due, longest FROM task_states JOIN (
            SELECT task,
                max(CASE WHEN "trigger" NOT IN ({ASKED_FOR}) AND due_at <= created_at THEN due_at ELSE 0 END) AS due,
                max(CASE WHEN status = {COMPLETED} THEN finished_at - started_at END) AS longest
            FROM runs GROUP BY task
        ) AS history ON task = name
    """
    rows = []
    for name, extra, due, longest in run(query).all():
        if longest is not None:
            extra = as_json(json.loads(extra or "{}") | {"longest_run": max(1, longest)})
        rows.append({"name": name, "extra": extra, "due": due})
    if rows:
        run("UPDATE task_states SET extra = :extra, latest_due = :due WHERE name = :name", rows)
