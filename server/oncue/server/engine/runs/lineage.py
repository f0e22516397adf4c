"""Which chains and rounds a run belongs to.

A chain is a first run and all that follows from it. A round is a chain together with the others that the same event or
scheduled instant began; an `all` joins the outcomes of one round. A round is named by the id of one of its runs, or
by its instant negated, so a first run needs nothing stored to say either.
"""

from collections.abc import Iterator, Sequence
from typing import cast

from oncue.server.engine.details import Details
from oncue.server.engine.state import Round, Run, State, Task
from oncue.server.engine.statuses import COMPLETED, FAILED, RUNNING

# What a follower inherits from the run before it.
INHERITED = ("first", "starters", "joined", "backfill", "dated", "as_of")


def chains_of(run: Run) -> tuple[int, ...]:
    return (run.chain_id or run.id, *run.details.get("joined", ()))


def rounds_of(task: Task, trigger: str, due_at: int, chain: int, details: Details) -> tuple[int, ...]:
    if "rounds" in details:
        return tuple(details["rounds"])
    if "parent" not in details and any(t.definition.timetable and t.definition.name == trigger for t in task.triggers):
        return (-due_at,)
    return (chain,)


def upstream_of(trigger: str, details: Details) -> Sequence[int]:
    """The runs whose end started a run. The parent of a retry is the run that it repeats."""
    if "upstream" in details:
        return details["upstream"]
    return [details["parent"]] if "parent" in details and trigger != "retry" else ()


def is_retry(run: Run) -> bool:
    """A trigger may have that name too."""
    parent = run.details.get("parent")
    return run.trigger == "retry" and parent is not None and parent not in run.details.get("upstream", ())


def started_by(state: State, task: Task, user: str) -> Details:
    """Who began a chain matters only to an approval in it, so a lone run is spared the detail."""
    definition = task.definition
    matters = definition.approval or definition.name in state.followers or definition.from_app or definition.may_start
    return {"starters": [user]} if user and matters else {}


def add_starter(state: State, run: Run, user: str) -> None:
    """For one who repeats or alters work that another began, and who could otherwise approve it alone."""
    if started_by(state, run.task, user):
        state.amend(run, {"starters": sorted({*run.details.get("starters", ()), user})})


def passed_on(job: Run) -> Details:
    """What a run that a job starts inherits from the job's own."""
    details = cast(Details, {key: value for key, value in job.details.items() if key in INHERITED})
    if job.rounds and job.rounds != (job.chain,):
        details["rounds"] = list(job.rounds)
    return details


def is_apart(details: Details) -> bool:
    """Whether a run's chain is for another date than today's: that of a backfill, or of `--due`."""
    return "backfill" in details or "dated" in details


def is_rerun(details: Details) -> bool:
    """Whether a run comes of a backfill, `--due` or a retry."""
    return "as_of" in details or is_apart(details)


def is_past(run: Run) -> bool:
    """A past run does not stand for its task, because a trigger has started the task for a later time."""
    return run.due_at < run.task.latest_due and is_rerun(run.details)


def enter(state: State, run: Run) -> None:
    """Counts an unfinished run in its chains and rounds. A run that nothing precedes or follows needs neither."""
    if run.rounds or run.part_of:
        return
    run.rounds = rounds_of(run.task, run.trigger, run.due_at, run.chain, run.details)
    for key in run.rounds:
        unfinished = open_round(state, key).unfinished
        unfinished[run.task] = unfinished.get(run.task, 0) + 1
    for chain in chains_of(run):
        state.chains.setdefault(chain, {})[run.id] = run


def leave(state: State, run: Run) -> None:
    task = run.task
    for key in run.rounds:
        each = state.rounds[key]
        each.unfinished[task] -= 1
        if not each.unfinished[task]:
            del each.unfinished[task]
            each.ready |= each.blocked.pop(task, {})
            state.dirty_rounds[each] = None
    for chain in chains_of(run):
        runs = state.chains[chain]
        del runs[run.id]
        if not runs:
            del state.chains[chain]


def open_round(state: State, key: int) -> Round:
    return state.rounds.get(key) or state.rounds.setdefault(key, Round(key))


def unfinished(state: State, chain: int) -> list[Run]:
    """Without parts."""
    first = {chain: state.runs[chain]} if chain in state.runs else {}
    return list((first | state.chains.get(chain, {})).values())


def is_unfinished(state: State, chain: int) -> bool:
    return chain in state.chains or chain in state.runs


def own_run(state: State, chain: int, details: Details, name: str) -> int:
    """How a needed task's latest run in a follower's own chains stands: RUNNING, COMPLETED, FAILED, or 0 for none."""
    chains, task, keys = {chain, *details.get("joined", ())}, state.tasks.get(name), details.get("rounds", (chain,))
    found = (state.needed_runs.rounds.get(key, {}).get(name) for key in keys)
    own = [each.outcome for each in found if each and not chains.isdisjoint(each.outcome.chains)]
    last = max(own, key=lambda outcome: outcome.run_id, default=None)
    if any(key in state.rounds and task in state.rounds[key].unfinished for key in keys):
        under_way = (run for each in chains for run in unfinished(state, each) if run.task is task)
        if any(last is None or run.id != last.run_id for run in under_way):
            return RUNNING
    return 0 if last is None else COMPLETED if last.happened else FAILED


def stalled(state: State, chain: int) -> set[Run]:
    """A chain's runs that cannot start until someone mends a failed run which they need, directly or not."""
    found: set[Run] = set()
    stack: list[Run] = []
    needing: dict[str, list[Run]] = {}
    for run in state.chains.get(chain, {}).values():
        for name in run.task.definition.needs if run.awaits and "force" not in run.details else ():
            if name not in run.details.get("met", ()):
                needing.setdefault(name, []).append(run)
                if own_run(state, run.chain, run.details, name) == FAILED:
                    stack.append(run)
    while stack:
        if (run := stack.pop()) not in found:
            found.add(run)
            stack += needing.pop(run.task.definition.name, ())
    return found


def can_go_on(state: State, chain: int) -> bool:
    """Whether it has an unfinished run that is not stalled."""
    runs = state.chains.get(chain, {})
    return chain in state.runs or any(not run.awaits for run in runs.values()) or len(stalled(state, chain)) < len(runs)


def ancestors(state: State, names: Sequence[str]) -> Iterator[Task]:
    """These tasks, and all whose end can lead to one of them, each once and the last name first."""
    seen, stack = set(names), list(names)
    while stack:
        if task := state.tasks.get(stack.pop()):
            yield task
            for trigger in task.every_trigger():
                if (name := trigger.definition.upstream) and name not in seen and trigger.active:
                    seen.add(name)
                    stack.append(name)


def descendants(state: State, start: Task) -> Iterator[Task]:
    """A task, and all that its end can lead to, each once."""
    seen, stack = {start}, [start]
    while stack:
        yield (task := stack.pop())
        for trigger in state.followers.get(task.definition.name, ()):
            if trigger.task not in seen and trigger.active:
                seen.add(trigger.task)
                stack.append(trigger.task)
