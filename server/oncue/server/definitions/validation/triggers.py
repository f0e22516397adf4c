"""Checks triggers and resolves each into a TriggerDef, with its name, identity and summary."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from oncue.server.definitions.identities import digest, of_all
from oncue.server.definitions.model import Path, TriggerDef, TriggerKind
from oncue.server.definitions.summaries import summarize_all, summarize_conditions, summarize_watch
from oncue.server.definitions.validation.datasets import capabilities_for, check_condition
from oncue.server.definitions.validation.names import Numbering, quote
from oncue.server.definitions.validation.scope import Scope
from oncue.server.definitions.validation.watches import CHOICE_OF_FILES, resolve_watch, source_identity
from oncue.server.names import relative_name
from oncue.server.schedules import (
    ScheduleError,
    compile_day_filter,
    compile_schedule,
    refuse_schedule_pitfalls,
    summarize,
    summarize_day_filter,
)
from oncue.server.times import HOUR
from oncue.v1 import dataset_pb2, trigger_pb2

DEFAULT_WITHIN = 6 * HOUR
SIGNATURES = ("github", "stripe", "standard")
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CREDENTIAL_HEADERS = ("authorization", "proxy-authorization", "cookie", "x-gitlab-token")


@dataclass(slots=True)
class Host:
    """What a trigger takes from its task, or from being shared."""

    task: str
    event: str
    queue: str
    timezone: str
    day_zone: str  # for `only`
    shared: str = ""


def trigger_names(triggers: Sequence[trigger_pb2.Trigger]) -> list[str]:
    """The first of a kind has no number, so that adding another does not rename it."""
    free = Numbering({trigger.name for trigger in triggers})
    return [
        sys.intern(each.name or free.take(each.shared or each.WhichOneof("kind") or "trigger")) for each in triggers
    ]


def resolve_triggers(
    scope: Scope, path: Path, triggers: Sequence[trigger_pb2.Trigger], host: Host, parent: str = ""
) -> tuple[TriggerDef, ...]:
    """Leaves out those that have a fault. With a parent they are the members of an `all`."""
    resolved, seen = [], set()
    for index, name in enumerate(trigger_names(triggers)):
        trigger, where = triggers[index], (*path, index)
        if trigger.name:
            scope.name((*where, "name"), "trigger", name)
        if name in seen:
            scope.error((*where, "name"), f"two triggers are named {quote(name)}")
            continue
        seen.add(name)
        kind = trigger.WhichOneof("kind")
        if shared := kind == "shared" and scope.catalog.triggers.get(scope.key("trigger", trigger.shared)):
            kind = shared.WhichOneof("kind")
        if parent and kind in ("schedule", "all"):
            scope.error(where, f"`{kind}` cannot be a member of `all`; use after, after_failure, event or watch")
        elif found := resolve_trigger(scope, where, trigger, f"{parent}/{name}" if parent else name, host):
            resolved.append(found)
    return tuple(resolved)


def check_shared_trigger(scope: Scope, trigger: trigger_pb2.Trigger) -> None:
    if trigger.HasField("shared") or any(member.HasField("shared") for member in trigger.all.items):
        scope.error((), "a shared trigger cannot name another shared trigger")
    else:
        resolve_trigger(scope, (), trigger, trigger.name, _shared_host(scope, trigger.name, "", scope.catalog.timezone))


def _shared_host(scope: Scope, name: str, task: str, day_zone: str) -> Host:
    return Host(task, event=name, queue="default", timezone=scope.catalog.timezone, day_zone=day_zone, shared=name)


def resolve_trigger(scope: Scope, path: Path, trigger: trigger_pb2.Trigger, name: str, host: Host) -> TriggerDef | None:
    faults = scope.faults
    kind = trigger.WhichOneof("kind")
    found = None
    match kind:
        case "schedule":
            found = _schedule(scope, path, trigger, name, host)
        case "after" | "after_failure":
            found = _after(scope, (*path, kind), kind, getattr(trigger, kind), name)
        case "event":
            found = _event(scope, (*path, "event"), trigger.event, name, host)
        case "all":
            found = _all(scope, path, trigger, name, host)
        case "watch":
            found = _watch(scope, (*path, "watch"), trigger, name, host)
        case "shared":
            found = _shared(scope, path, trigger.shared, name, host)
        case _:
            scope.error(path, "a trigger needs one of schedule, after, after_failure, event, all and watch")
    if trigger.HasField("within") and kind != "all":
        scope.error((*path, "within"), "`within` goes only beside `all`")
    if trigger.by and kind != "all":
        scope.error((*path, "by"), "`by` goes only beside `all`")
    if trigger.conditions and kind != "schedule":
        scope.error((*path, "if"), "`if` goes only beside `schedule`")
    if trigger.HasField("only"):
        if (found.kind if found else kind) == "schedule":
            scope.error((*path, "only"), "`only` does not go with a schedule; put its keys inside `schedule`")
        else:
            _limit_days(scope, (*path, "only"), trigger, found, host)
    if found is None or scope.faults > faults:
        scope.faults += 1
        return None
    if trigger.HasField("enabled") and not trigger.enabled:
        found.enabled = False
    return found


def _calendar_is_sound(scope: Scope, path: Path, name: str) -> bool:
    """A faulty calendar was reported where it is defined."""
    return not name or (bool(scope.find((*path, "calendar"), "calendar", name)) and scope.calendars(name) != {})


def _schedule(scope: Scope, path: Path, trigger: trigger_pb2.Trigger, name: str, host: Host) -> TriggerDef | None:
    schedule, where = trigger.schedule, (*path, "schedule")
    conditions = []
    for index, condition in enumerate(trigger.conditions):
        check_condition(scope, (*path, "if", index), condition)
        # Copied, because a reference into the task's message would keep all of that in memory.
        conditions.append(dataset_pb2.Condition.FromString(condition.SerializeToString()))
    if not _calendar_is_sound(scope, where, schedule.calendar):
        return None
    spread_by, project = host.task if schedule.HasField("spread") else "", schedule.calendar and scope.project
    key = ("schedule", schedule.SerializeToString(), host.timezone, spread_by, project)
    if key not in scope.resolved:
        try:
            table = compile_schedule(
                schedule, timezone=host.timezone, calendars=scope.calendars(schedule.calendar), task=host.task
            )
        except ScheduleError as error:
            scope.schedule_error(where, error)
            return None
        scope.resolved[key] = table, sys.intern(summarize(schedule))
    table, summary = scope.resolved[key]
    scope.pitfalls(where, lambda: refuse_schedule_pitfalls(schedule))
    if conditions:
        summary += f", {summarize_conditions(conditions)}"
    requires = capabilities_for(scope, [*conditions, *(source for entry in conditions for source in entry.inputs)])
    return TriggerDef(name, "schedule", table.identity, True, summary, table, tuple(conditions), requires=requires)


def _after(scope: Scope, path: Path, kind: TriggerKind, task: str, name: str) -> TriggerDef:
    found = scope.find(path, "task", task)
    if found and found.suspended:
        scope.warn(path, f"the task {quote(task)} is suspended, so this will not fire")
    summary = f"after {task} {'completes' if kind == 'after' else 'fails'}"
    return TriggerDef(name, kind, f"{kind}:{task}", True, summary, upstream=scope.key("task", task))


def _event(scope: Scope, path: Path, event: trigger_pb2.Event, name: str, host: Host) -> TriggerDef:
    if event.name:
        scope.name((*path, "name"), "event", event.name)
    password = scope.text((*path, "password"), event.password)
    # Without this an empty password would quietly mean none.
    if event.HasField("password") and not event.password.HasField("secret"):
        scope.error((*path, "password"), "`password` is empty")
    fired = event.name or host.event
    signature = event.signature.lower()
    if signature and signature not in SIGNATURES:
        scope.error(
            (*path, "signature"), f"`signature` must be one of {', '.join(SIGNATURES)}, not {quote(event.signature)}"
        )
    elif signature and not event.HasField("password"):
        scope.error((*path, "signature"), "`signature` needs the secret that the sender signs with, as `password`")
    for header in event.headers:
        if not HEADER_NAME.fullmatch(header):
            scope.error((*path, "headers"), f"{quote(header)} is not the name of an HTTP header")
        elif header.lower() in CREDENTIAL_HEADERS:
            scope.error((*path, "headers"), f"the header {header} holds a credential, so a job cannot be given it")
    proof = f" with a {signature} signature" if signature else " with its password" if password else ""
    summary = f"when the event {fired} is fired{proof}"
    return TriggerDef(
        name,
        "event",
        f"event:{fired}",
        True,
        summary,
        event=fired,
        password=password,
        signature=signature,
        headers=tuple(event.headers),
    )


def _all(scope: Scope, path: Path, trigger: trigger_pb2.Trigger, name: str, host: Host) -> TriggerDef:
    where = (*path, "all")
    if not trigger.all.items:
        scope.error(where, "`all` needs at least one member")
    members = resolve_triggers(scope, where, trigger.all.items, host, parent=name)
    identities = {member.identity for member in members}
    if len(identities) < len(members):
        scope.error(where, "`all` lists the same member twice")
    for member in members:
        if member.kind == "after" and member.identity.replace("after", "after_failure", 1) in identities:
            task = relative_name(scope.project, member.upstream)
            scope.error(where, f"`all` can never hold both outcomes of {quote(task)} at once")
    within = scope.span(path, trigger, "within", DEFAULT_WITHIN)
    identity = of_all(identities)
    given, by = trigger.HasField("within"), trigger.by.strip()
    summary = summarize_all(members, within) + (f", for each value of {by}" if by else "")
    return TriggerDef(
        name, "all", identity, True, summary, members=members, within=within, within_is_given=given, by=by
    )


def _watch(scope: Scope, path: Path, trigger: trigger_pb2.Trigger, name: str, host: Host) -> TriggerDef | None:
    watch = resolve_watch(scope, path, trigger.watch, queue=host.queue, timezone=host.timezone)
    if watch is None:
        return None
    watch.location = digest(source_identity(scope, watch, *CHOICE_OF_FILES))
    if host.shared:
        watch.shared = name.replace("/", ":")  # so that it cannot be taken for a task's trigger
        watch = scope.resolved.setdefault(("watch", scope.project, name), watch)
    connection = scope.catalog.connections.get(watch.connection)
    summary = sys.intern(summarize_watch(watch, connection.url if connection else ""))
    return TriggerDef(name, "watch", "watch:" + digest(source_identity(scope, watch)), True, summary, watch=watch)


def _shared(scope: Scope, path: Path, shared: str, name: str, host: Host) -> TriggerDef | None:
    row = scope.find(path, "trigger", shared)
    if row is None or row.name not in scope.catalog.triggers:
        return None
    inner_host = _shared_host(scope, shared, host.task, host.day_zone)
    with scope.trusted():
        found = resolve_trigger(scope, path, scope.catalog.triggers[row.name], shared, inner_host)
    if found and name != shared:
        found.name = name
        found.members = tuple(replace(member, name=name + member.name[len(shared) :]) for member in found.members)
    return found


def _limit_days(scope: Scope, path: Path, trigger: trigger_pb2.Trigger, found: TriggerDef | None, host: Host) -> None:
    if not _calendar_is_sound(scope, path, trigger.only.calendar):
        scope.faults += 1
        return
    try:
        test = compile_day_filter(
            trigger.only, timezone=host.day_zone, calendars=scope.calendars(trigger.only.calendar)
        )
    except ScheduleError as error:
        scope.schedule_error(path, error)
        return
    if found:
        found.only = _both(found.only, test) if found.only else test
        found.summary += f", only {summarize_day_filter(trigger.only).removeprefix('only ')}"


def _both(first: Callable[[int], bool], second: Callable[[int], bool]) -> Callable[[int], bool]:
    return lambda due: first(due) and second(due)
