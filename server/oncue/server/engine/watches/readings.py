"""Takes in what a watch reads, and fires each of its triggers for what is new to that trigger."""

from msgspec.structs import replace

from oncue.server.engine.chains import joins
from oncue.server.engine.decisions import decide
from oncue.server.engine.details import Details
from oncue.server.engine.memory import View
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import MAX_REASON, Agent, State, Trigger
from oncue.server.engine.statuses import RUNNING
from oncue.server.engine.watches import assignment, checks, files, ledgers, run_inputs, values, views, watermarks
from oncue.server.engine.watches.run_inputs import Cause
from oncue.v1.reading_pb2 import Reading


def take(state: State, agent: Agent, watch_id: str, reading: Reading | None) -> None:
    """Takes a reading, or None for the same one as before."""
    watch = state.watches.get(watch_id)
    if watch is None or watch.agent is not agent:
        return
    if reading is not None:
        watch.reading, watch.behind = reading, dict(watch.triggers)
    if (reading := watch.reading) is None:
        return
    watch.read_at = state.now
    if watch.behind:
        listed, unusable = files.Listed(reading.listing), checks.problem(state, watch.definition, reading)
        watch.error = reading.doubt[:MAX_REASON]
        # A trigger stays behind while a gate refuses it, and so is offered the change again.
        for trigger in list(watch.behind):
            if problem := unusable or _misfit(state, trigger, agent, reading, listed):
                watch.error = problem
                decide(state, trigger, "error", f"its watch could not be read: {problem}")
            elif _offer(state, trigger, agent, reading, listed):
                del watch.behind[trigger]
                if trigger.last_decision and trigger.last_decision.kind == "error":
                    trigger.last_decision = None
    assignment.hand_back(state, watch)


def preview(state: State, trigger: Trigger, agent: Agent, reading: Reading) -> tuple[str, bool]:
    """Why a reading cannot be used, and else whether it would fire. It changes nothing."""
    assert trigger.definition.watch
    listed, view = files.Listed(reading.listing), views.find(trigger, agent, reading.listing.place)
    problem = checks.problem(state, trigger.definition.watch, reading)
    if problem := problem or _misfit(state, trigger, agent, reading, listed):
        return problem, False
    if trigger.definition.watch.lists_files:
        return "", bool(files.compare(state, trigger, view, listed).news)
    return "", values.fires(state, trigger, view, reading)


def _misfit(state: State, trigger: Trigger, agent: Agent, reading: Reading, listed: files.Listed) -> str:
    """Why a sound reading cannot be compared with what this trigger has stored."""
    assert trigger.definition.watch
    view = views.find(trigger, agent, reading.listing.place)
    if view.agent != agent.id and trigger.definition.watch.is_local:
        view = View(0)  # Machines may mount one share at different points.
    return watermarks.mismatch(trigger, watermarks.of(reading.value)) or files.lost_anchor(state, view, listed)


def _offer(state: State, trigger: Trigger, agent: Agent, reading: Reading, listed: files.Listed) -> bool:
    """False if a gate refuses the change."""
    assert trigger.definition.watch
    view = views.find(trigger, agent, reading.listing.place)
    if trigger.definition.watch.lists_files:
        return _offer_files(state, trigger, agent, view, reading, listed)
    is_first, fires = trigger.seen.change is None, values.fires(state, trigger, view, reading)
    view = views.store(state, trigger, replace(view, agent=agent.id))
    if fires or trigger.seen.pending:
        if not _fire(state, trigger, view, reading, may_be_done=view.checked_at < state.restored_at):
            return False
    elif is_first:
        _store_first(trigger, reading)
    values.store(state, trigger, view, reading, is_news=is_first or fires)
    _mark_checked(state, trigger, view)
    return True


def _offer_files(
    state: State, trigger: Trigger, agent: Agent, view: View, reading: Reading, listed: files.Listed
) -> bool:
    listing, before = reading.listing, view
    owing = [other for other in trigger.seen.views if other is not view and files.has_owed(state, other, listed)]
    difference = files.compare(state, trigger, view, listed)
    view = replace(view, agent=agent.id, place=listing.place, anchor=listing.anchor, scope=views.scope_of(trigger))
    if listing.place and not listing.hashing and not listing.unsettled and not difference.news:
        view = replace(view, hashed_until=max(listing.changed_micros, default=0))
    is_handover = trigger.seen.last_view != view.id
    view = views.store(state, trigger, view)
    ledgers.record(state, view, difference.quiet)
    if is_handover and owing:  # The other agent may be gone for good, and this one has its files.
        for other in owing:
            run_inputs.move_runs(state, trigger, other, view)
        difference = files.compare(state, trigger, view, listed)
        ledgers.record(state, view, difference.quiet)
    elif before.agent != agent.id:
        run_inputs.pin_runs(state, trigger.task)

    news = difference.news
    if view.checked_at < state.restored_at:
        earlier = {path: news[path] for path in news if listed.arrived_at.get(path, 0) <= state.restored_at}
        if earlier or run_inputs.owes_without_run(state, trigger, view):
            if not _fire(state, trigger, view, reading, may_be_done=True):
                return False
            ledgers.record(state, view, earlier, trigger.seen.change or 0)
        news = {path: news[path] for path in news if path not in earlier}
        _mark_checked(state, trigger, view)
    if news or trigger.seen.pending:
        if not _fire(state, trigger, view, reading):
            return False
        ledgers.record(state, view, news, trigger.seen.change or 0)
    elif trigger.seen.change is None:
        _store_first(trigger, reading)
    return True


def _store_first(trigger: Trigger, reading: Reading) -> None:
    level = watermarks.of(reading.value)
    trigger.seen = replace(trigger.seen, change=0, level=level, done=watermarks.as_text(level))


def _mark_checked(state: State, trigger: Trigger, view: View) -> None:
    if view.checked_at < state.restored_at:
        views.store(state, trigger, replace(view, checked_at=state.restored_at))


def _fire(state: State, trigger: Trigger, view: View, reading: Reading, *, may_be_done: bool = False) -> bool:
    """Numbers a change, and gives it to a run. `may_be_done` says that a restore has made the store forget it."""
    level, change = watermarks.of(reading.value), (trigger.seen.change or 0) + 1
    value = watermarks.as_text(level)
    details = Details(value=value, watches=[Cause(trigger.definition.name, change, value, view.id)])
    is_merged = not may_be_done and _merge(state, trigger, view, details)
    if not is_merged and joins.signal(state, trigger, state.now, details).refused:
        return False
    seen = trigger.seen
    doubtful = change if may_be_done else seen.doubtful
    trigger.seen = replace(seen, change=change, level=level or seen.level, pending=False, doubtful=doubtful)
    return True


def _merge(state: State, trigger: Trigger, view: View, details: Details) -> bool:
    """Adds a change to a run of this view that has not started, if there is one."""
    only = trigger.definition.only
    if trigger.task.definition.overlap or trigger.parent or (only and not only(state.now)):
        return False
    for run, cause in run_inputs.runs_of(trigger, view):
        is_waiting = run.status != RUNNING and not run.attempt and not lineage.is_retry(run)
        if run.details.get("approval"):
            continue  # nobody has approved this change
        if is_waiting and cause.change > trigger.seen.doubtful and run.created_at >= state.restored_at:
            state.amend(run, details)
            decide(state, trigger, "merged", f"the change was merged into waiting run {run.id}")
            return True
    return False
