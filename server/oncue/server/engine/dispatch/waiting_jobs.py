"""Keeps a job that waits for another run from deadlocking.

An agent's slot only spares the machine, so a waiting job lends it. A place in a queue, a limit or `overlap` may guard
something, so the job keeps it, and a wait that could never end is refused.
"""

from collections.abc import Collection, Mapping
from itertools import islice

from oncue.server.engine.dispatch import dispatcher
from oncue.server.engine.gate import Gate
from oncue.server.engine.queues import gates, limits, requirements
from oncue.server.engine.state import Queue, Run, State
from oncue.server.engine.statuses import READY

Waits = Mapping[Run, Collection[Run]]  # the runs that each job is waiting for

_MAX_PARTS_TRIED = 32


def help_along(state: State, waits: Waits, awaited: Run) -> str:
    """Starts the awaited run if all that it lacks is a slot. Returns why it can never end, or ""."""
    if _waits_for_itself(waits, awaited):
        return "is waiting for the job that waits for it"
    for run in _ready_runs(state, awaited):
        shut = [gate for gate in _gates(state, run) if _holds_back(gate, run)]
        if not shut:
            _lend_slot(state, waits, run)
        elif any(_is_filled_by(gate, waits) for gate in shut):
            stuck = _stuck_jobs(state, waits)
            for gate in shut:
                if _is_filled_by(gate, stuck):
                    return f"waits {gate.explain(run.rank)}"
    return ""


def _waits_for_itself(waits: Waits, run: Run) -> bool:
    """As when a job enqueues with the key of its own run, and so gets that run back."""
    seen: set[Run] = set()
    ahead = list(waits.get(run, ()))
    while ahead and run not in seen:
        if (other := ahead.pop()) not in seen:
            seen.add(other)
            ahead += waits.get(other, ())
    return run in seen


def _ready_runs(state: State, awaited: Run) -> list[Run]:
    """The run, or the next of its parts."""
    runs = awaited.parts.unfinished.values() if awaited.parts else [awaited]
    ready = (run for run in runs if run.status == READY and run.not_before <= state.now and not run.awaits)
    return list(islice(ready, _MAX_PARTS_TRIED))


def _holds_back(gate: Gate, run: Run) -> bool:
    # Room that is kept for another run does not count, since that run may be waiting for a limit that the job holds.
    return gate.room() <= 0 if isinstance(gate, limits.Counted) else gate.is_shut(run.rank)


def _gates(state: State, run: Run) -> tuple[Gate, ...]:
    return gates.queue_gate(run), *gates.gates_of(state, run)


def _lend_slot(state: State, waits: Waits, run: Run) -> None:
    if run.task.requirements.action in ("each", "notify"):  # they take no slot
        return None
    path = run.trigger_path
    for agent in requirements.candidates(state, run.queue, requirements.of_run(run)):
        lent = sum(job.id in agent.runs for job in waits)
        if agent.available and agent.free + lent > 0 and (not path or agent.paths.get(path)):
            return dispatcher.lease(state, run, agent, state.random.getrandbits(63))
    return None


def _is_filled_by(gate: Gate, jobs: Collection[Run]) -> bool:
    """Whether the gate stays shut for as long as these jobs run."""
    if isinstance(gate, gates.Needs):
        return any(job.task.definition.name == gate.name for job in jobs)
    if isinstance(gate, limits.Concurrency):
        return gate.limit.definition.concurrency <= sum(job.id in gate.holders for job in jobs)
    room = gate.definition.concurrency if isinstance(gate, Queue) else isinstance(gate, gates.Overlap)
    return 0 < room <= sum(gate in run.gates for run in _with_wholes(jobs))


def _with_wholes(jobs: Collection[Run]) -> set[Run]:
    """A run with parts lasts as long as they do, and it is the one that holds their task's `overlap`."""
    return {*jobs, *(job.whole for job in jobs if job.whole)}


def _stuck_jobs(state: State, waits: Waits) -> set[Run]:
    """The largest set of jobs of which each waits for a run that cannot end before one of the set has."""
    stuck = set(waits)

    def is_blocked(awaited: Run) -> bool:
        needed = (gate for run in _ready_runs(state, awaited) for gate in _gates(state, run))
        return awaited in _with_wholes(stuck) or any(_is_filled_by(gate, stuck) for gate in needed)

    while free := [job for job in stuck if not any(map(is_blocked, waits[job]))]:
        stuck.difference_update(free)
    return stuck
