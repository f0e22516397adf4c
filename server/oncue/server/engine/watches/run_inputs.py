"""What a run is told about the changes that made it, and what its end settles.

Each change of a watch has a number, and each file is owed under the number of its last change. A run is given the
files up to its own number, but for those of earlier runs that are unfinished. So a failed run leaves no gap, and runs
that overlap share no file.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from oncue.server.engine.memory import View
from oncue.server.engine.runs import lifecycle, lineage
from oncue.server.engine.state import Run, State, Task, Trigger
from oncue.server.engine.statuses import COMPLETED, READY
from oncue.server.engine.watches import ledgers

_BY_A_PERSON = "cancelled by "  # how the reason of such a run begins


class Cause(NamedTuple):
    """A change that led to a run. It is stored in the run's details."""

    trigger: str
    change: int
    value: str
    view: int = 0  # its id, which outlasts a new name or pattern of the trigger; 0 in runs of release 0.1.0
    after: int = 0  # the changes up to this belong to other runs; set as the run starts


def admit(state: State, run: Run) -> None:
    """Pins a new run to the agent that has its files, and holds it if a restore has left its change in doubt."""
    if run.finished_at:
        return
    _pin(state, run)
    if run.status == READY and is_in_doubt(run):
        lifecycle.hold(state, run)


def is_in_doubt(run: Run) -> bool:
    """Whether its change may have been dealt with after the backup that the store was restored from."""
    return any(t.seen.doubtful and _after(run, t, v, c) < t.seen.doubtful <= c.change for t, v, c in _sources(run))


def attach(state: State, run: Run, leaving: Iterable[Trigger] = ()) -> None:
    """Fixes what a run is given. Done as it starts, because an earlier run may have completed while it waited.

    It is done sooner if its triggers are `leaving` its task.
    """
    sources = list(_sources(run, leaving))
    is_repeat = run.attempt > 1 or lineage.is_retry(run)
    if not sources or ("previous" in run.details and (is_repeat or len(sources) < len(run.details["watches"]))):
        return
    causes = [cause._replace(view=view.id, after=_after(run, trigger, view, cause)) for trigger, view, cause in sources]
    files = {path for (_, view, _), cause in zip(sources, causes, strict=True) for path in _owed(state, view, cause)}
    state.amend(run, {"previous": sources[-1][0].seen.done, "watches": list(causes)})
    if any(trigger.definition.watch and trigger.definition.watch.lists_files for trigger, _, _ in sources):
        state.amend(run, {"attachments": sorted({*run.details.get("attachments", ()), "files"})})
        state.changes.put("attachments", (run.id, "files"), "".join(f"{p}\n" for p in sorted(files)).encode())
    for (trigger, _, _), cause in zip(sources, causes, strict=True):
        _end_doubt(trigger, cause)


def files_of(state: State, run: Run) -> list[str]:
    """The files of a run that are still owed, once `attach` has been called."""
    return sorted({path for _, view, cause in _sources(run) for path in _owed(state, view, cause)})


def mark_done(state: State, run: Run, paths: Iterable[str]) -> None:
    """Settles some of a run's files, however the run ends. One that has changed again since stays owed."""
    paths = set(paths)
    for _, view, cause in _sources(run):
        owed = ledgers.of(state, view).owed
        ledgers.settle(state, view, sorted(path for path in paths if cause.after < owed.get(path, 0) <= cause.change))


def run_ended(state: State, run: Run) -> None:
    for trigger, view, cause in _sources(run):
        if run.status == COMPLETED:
            ledgers.settle(state, view, _owed(state, view, cause))
            if cause.change > trigger.seen.done_change:
                trigger.seen = replace(trigger.seen, done=cause.value, done_change=cause.change)
        elif not run.attempt and run.reason.startswith(_BY_A_PERSON):
            _settle_restored(state, run, trigger, view, cause._replace(after=_after(run, trigger, view, cause)))
        # The run may have moved its files away. The agent that ran it has looked already.
        watch = trigger.watch
        ran_elsewhere = "parts" in run.details or (watch and watch.agent and run.agent_id not in ("", watch.agent.id))
        if watch and watch.agent and watch.definition.lists_files and ran_elsewhere:
            state.outbound_to(watch.agent).reads[watch.id] = None


def runs_of(trigger: Trigger, view: View) -> Iterator[tuple[Run, Cause]]:
    """The unfinished runs that a view has led to, oldest first."""
    for run in trigger.task.runs.values():
        for entry in run.details.get("watches", ()):
            if _is_of(cause := Cause(*entry), trigger, view):
                yield run, cause


def owes_without_run(state: State, trigger: Trigger, view: View) -> bool:
    covered = max((cause.change for _, cause in runs_of(trigger, view)), default=0)
    return any(change > covered for change in ledgers.of(state, view).owed.values())


def move_runs(state: State, trigger: Trigger, source: View, target: View) -> None:
    """Hands the owed files of one view, with their runs, to another view of what has proved to be the same folder."""
    ledgers.move_owed(state, source, target)
    for run, moved in list(runs_of(trigger, source)):
        causes = (Cause(*entry) for entry in run.details["watches"])
        state.amend(run, {"watches": [c._replace(view=target.id) if c == moved else c for c in causes]})
        _pin(state, run)
    if trigger.parent and owes_without_run(state, trigger, target):
        trigger.seen = replace(trigger.seen, pending=True)  # What its `all` holds still names the other view.


def pin_runs(state: State, task: Task) -> None:
    """After another agent has taken a view over. A run that is under way is pinned too, for its next attempt."""
    for run in [run for run in task.runs.values() if "watches" in run.details]:
        _pin(state, run)


def _pin(state: State, run: Run) -> None:
    local = [view for t, view, _ in _sources(run) if t.definition.watch and t.definition.watch.is_local]
    if local and run.details.get("pin") != local[-1].agent:
        state.amend(run, {"pin": local[-1].agent})
        lifecycle.requeue(state, run)


def _settle_restored(state: State, run: Run, trigger: Trigger, view: View, cause: Cause) -> None:
    """After a restore, a person cancels the runs whose work has been done. Their files must not come again."""
    if run.created_at >= state.restored_at:
        cause = cause._replace(change=min(cause.change, trigger.seen.doubtful))
    ledgers.settle(state, view, _owed(state, view, cause))
    _end_doubt(trigger, cause)


def _end_doubt(trigger: Trigger, cause: Cause) -> None:
    if cause.after < trigger.seen.doubtful <= cause.change:
        trigger.seen = replace(trigger.seen, doubtful=0)


def _owed(state: State, view: View, cause: Cause) -> list[str]:
    return [path for path, change in ledgers.of(state, view).owed.items() if cause.after < change <= cause.change]


def _after(run: Run, trigger: Trigger, view: View, cause: Cause) -> int:
    after = 0
    for other, theirs in runs_of(trigger, view):
        if other is run:
            break
        if theirs.change < cause.change and "aborting" not in other.details:
            after = max(after, theirs.change)
    return after


def _sources(run: Run, leaving: Iterable[Trigger] = ()) -> Iterator[tuple[Trigger, View, Cause]]:
    """The causes whose watch still exists, each with its trigger and view."""
    triggers = dict.fromkeys([*run.task.every_trigger(), *leaving])
    for entry in run.details.get("watches", ()):
        cause = Cause(*entry)
        for trigger in triggers:
            yield from ((trigger, view, cause) for view in trigger.seen.views if _is_of(cause, trigger, view))


def _is_of(cause: Cause, trigger: Trigger, view: View) -> bool:
    if cause.view:
        return cause.view == view.id
    # Release 0.1.0 numbered changes from far higher up, so such a run cannot pass for one from after a reset.
    is_first = view.id == trigger.seen.views[0].id
    return is_first and cause.trigger == trigger.definition.name and cause.change <= (trigger.seen.change or 0)
