"""Where a trigger stands: what it last saw, what it waits for and what comes next."""

import shlex

from oncue.server.definitions import summaries
from oncue.server.engine.chains import arrivals, matching
from oncue.server.engine.state import State, Trigger
from oncue.server.engine.triggers import events, scheduled
from oncue.server.engine.watches import watermarks
from oncue.server.explain.sentences import quoted
from oncue.server.schedules import show_span, show_time

MAX_VALUES = 5


def describe(state: State, trigger: Trigger) -> str:
    definition = trigger.definition
    head = f"Trigger {quoted(definition.name)}: {definition.summary}."
    return f"{head} {_standing(state, trigger)}".strip() if trigger.enabled else f"{head} It is disabled."


def describe_member(state: State, member: Trigger) -> str:
    assert member.parent
    awaited, last = summaries.awaited(member.definition), matching.latest(member)
    if not member.enabled:
        return f"Disabled, and not waited for: {awaited}."
    when = show_time(last.at, member.task.definition.timezone) if last else ""
    if matching.latest(member, state.now):
        return f"Happened at {when}{_for_values(state, member)}: {awaited}."
    stale = f" The last was at {when}, over {show_span(member.parent.definition.within)} ago." if last else ""
    return f"Still missing: {awaited}.{stale} {_standing(state, member)}".strip()


def missing(join: Trigger, at: int) -> list[Trigger]:
    return [member for member in join.members if member.enabled and not matching.latest(member, at)]


def _for_values(state: State, member: Trigger) -> str:
    join = member.parent and member.parent.join
    if not (join and join.trigger.definition.by):
        return ""
    values = [each.outcome.value for each in arrivals.held_by(member) if matching.has_happened(join, each, state.now)]
    more = f" and {len(values) - MAX_VALUES:,} more" if len(values) > MAX_VALUES else ""
    return f", for {join.trigger.definition.by} {', '.join(map(quoted, values[:MAX_VALUES]))}{more}"


def is_stuck(trigger: Trigger) -> bool:
    """Whether it will not fire unless someone steps in."""
    if not trigger.enabled:
        return True
    if watch := trigger.watch:
        return watch.agent is None or bool(watch.error) or trigger in watch.behind
    return bool(trigger.definition.timetable) and (
        not trigger.next_at or bool(scheduled.fired_until(trigger, trigger.next_at))
    )


def _standing(state: State, trigger: Trigger) -> str:
    if not trigger.active:
        return ""
    if trigger.definition.timetable:
        return _schedule(trigger)
    if events.fires_itself(state, trigger):
        return (
            f"It seems to fire itself: each of its last {trigger.echoes:,} events came while the chain of the one "
            "before was running. If that is not meant, take the event out of the job, or disable the trigger."
        )
    if trigger.watch:
        return _watch(state, trigger)
    if len(trigger.members) > 1 and len(missing(trigger, state.now)) == len(trigger.members):
        return "It is waiting for all of them."
    value = watermarks.as_text(watermarks.stored(trigger))
    return f"The last value was {value}." if value else ""


def _schedule(trigger: Trigger) -> str:
    timezone = trigger.task.definition.timezone
    reading = ""
    if checks := trigger.schedule.checks:
        reading = f"Its `if` for {show_time(checks[0][0], timezone)} is being read. "
    if last := scheduled.fired_until(trigger, trigger.next_at):
        return (
            f"{reading}Its instants up to {show_time(last, timezone)} fired while the clock was ahead, and are skipped "
            f"now. To let them fire again, run `oncue trigger reset {trigger.task.definition.name} "
            f"{shlex.quote(trigger.definition.name)}`."
        )
    if trigger.next_at:
        slowed = ", having slowed down because it fails or is refused" if trigger.schedule.failures else ""
        return f"{reading}It fires next at {show_time(trigger.next_at, timezone)}{slowed}."
    if scheduled.is_spent(trigger):
        return "It has made all the runs that `max_runs` allows, and fires no more."
    if (awaited := trigger.schedule.awaiting) is not None:
        return reading or f"It fires again after run {awaited} has ended."
    if trigger.definition.timetable and trigger.definition.timetable.once:
        return f"{reading}Its one time has passed."
    return f"{reading}It has no further firing: it has expired, or no coming day matches."


def _watch(state: State, trigger: Trigger) -> str:
    watch = trigger.watch
    assert watch
    value = watermarks.as_text(watermarks.stored(trigger))
    stored = f" The stored value is {value}." if value else ""
    if watch.agent is None and any(agent.available for agent in state.queues[watch.definition.queue].agents):
        return (
            f"Nothing reads it yet. It waits for the agent that read it last, or for one of queue "
            f"{watch.definition.queue} that knows this source and may read on its own machine.{stored}"
        )
    if watch.agent is None:
        return f"Nothing reads it, because no agent of queue {watch.definition.queue} is available.{stored}"
    if watch.reading is None:
        return f"Agent {watch.agent.name} is reading it.{stored}"
    agent, at = f"Agent {watch.agent.name}", show_time(watch.read_at, trigger.task.definition.timezone)
    if watch.error and watch.error == watch.reading.doubt:
        return f"{agent} read it at {at}, but cannot be sure: {watch.error}.{stored}"
    if watch.error:
        return f"{agent} could not read it at {at}: {watch.error.rstrip('.')}.{stored}"
    saw = "a change that could not fire yet" if trigger in watch.behind else "no new change"
    return f"{agent} read it at {at} and saw {saw}.{stored}"
