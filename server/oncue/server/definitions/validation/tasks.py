"""Checks a task and resolves it into a TaskDef."""

import sys
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal

from oncue.server.definitions import capabilities
from oncue.server.definitions.model import Overlap, TaskDef
from oncue.server.definitions.validation import chains
from oncue.server.definitions.validation.commands import check_args, check_command, check_script, check_shell
from oncue.server.definitions.validation.datasets import capabilities_for, check_update
from oncue.server.definitions.validation.images import check_image
from oncue.server.definitions.validation.labels import resolve_agents
from oncue.server.definitions.validation.limits import resolve_overlap_by, resolve_uses
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.params import resolve_param_rules
from oncue.server.definitions.validation.scope import Scope
from oncue.server.definitions.validation.triggers import Host, resolve_triggers
from oncue.server.definitions.validation.variables import check_variables, warn_of_unexpanded
from oncue.server.names import project_of
from oncue.server.schedules import ScheduleError, compile_schedule
from oncue.taskfile.repository.manifests import DIGEST
from oncue.v1 import schedule_pb2, task_pb2

DEFAULT_PRIORITY = 5
MAX_RETRIES = 1_000_000
NO_PARAMS: Mapping[str, str] = MappingProxyType({})
OVERLAPS: dict[int, Overlap] = {1: "skip", 2: "wait", 3: "allow", 4: "replace"}
NOTIFY_WORDS = {number: name.removeprefix("ON_").lower() for name, number in task_pb2.Notify.On.items() if number}


def resolve_task(scope: Scope, task: task_pb2.Task, body: bytes, *, applied_by: str) -> TaskDef:
    """Gives a usable definition whatever faults it reports."""
    # Most tasks set few keys, and asking a message for each costs more than the checks do.
    given = {field.name for field, _ in task.ListFields()}
    name = task.name
    action: Literal["run", "script", "call", "update", "notify"] = task.WhichOneof("action") or "notify"
    resolved = TaskDef(
        name=name,
        project=scope.project,
        body=body,
        title=task.title or name,
        action=sys.intern(action),  # type: ignore[arg-type]
        queue=sys.intern(task.queue or "default"),
        priority=DEFAULT_PRIORITY,
        timezone=scope.catalog.timezone,
        run_as=sys.intern(task.run_as or applied_by),
        enabled=task.enabled or "enabled" not in given,
        user=task.user,
        requires=capabilities.required_by(task),
        params=NO_PARAMS,
        trigger_path=task.trigger_path,
    )
    _resolve_action(scope, task, given, resolved)
    _resolve_timing(scope, task, given, resolved)
    if action != "notify" or "queue" in given:
        scope.queue(("queue",), resolved.queue)
    if "env" in given or "params" in given or "param_rules" in given:
        check_variables(scope, task)
        resolved.params = dict.fromkeys(task.param_rules, "") | dict(task.params) or NO_PARAMS
    if b"$" in body:
        warn_of_unexpanded(scope, task)
    if "*" in task.trigger_path:
        scope.warn(("trigger_path",), "`trigger_path` names one file, and * is no pattern here; see `watch: {folder}`")
    if "run_as" in given:
        _check_run_as(scope, task.run_as)
    if "needs" in given:
        resolved.needs = tuple(dict.fromkeys(scope.key("task", needed) for needed in task.needs))
        for index, needed in enumerate(task.needs):
            scope.find(("needs", index), "task", needed)
    if "may_start" in given:
        resolved.may_start = _resolve_may_start(scope, task.may_start)
    zone_is_sound = "timezone" not in given or scope.zone(("timezone",), task.timezone)
    if "timezone" in given and zone_is_sound:
        resolved.timezone = sys.intern(task.timezone)
    if "triggers" in given:
        host = Host(name, name, resolved.queue, resolved.timezone, resolved.timezone)
        triggers = resolve_triggers(scope, ("triggers",), task.triggers, host)
        # Firing in a zone other than the one asked for would be worse than not firing.
        resolved.triggers = triggers if zone_is_sound else tuple(each for each in triggers if each.kind != "schedule")
    if "param_rules" in given:
        resolve_param_rules(scope, task, resolved)
    if "ship" in given:
        _resolve_ship(scope, task.ship, resolved)
    if "env_files" in resolved.requires:  # a script in an `if` gets the task's variables too
        for trigger in resolved.triggers:
            trigger.requires |= {"env_files"}
    if not given.isdisjoint(chains.KEYS):
        chains.resolve_chain_keys(scope, task, given, resolved)
    for index, trigger in enumerate(resolved.triggers):
        if trigger.by and trigger.by not in resolved.params:
            scope.error(("triggers", index), f"`by` names a parameter, so declare {quote(trigger.by)} under `params`")
    if "uses" in given:
        resolve_uses(scope, task, resolved)
    if "overlap_by" in given:
        resolve_overlap_by(scope, task, resolved)
    if "agents" in given:
        resolve_agents(scope, task.agents, resolved)
    if "expect" in given:
        _resolve_expect(scope, task.expect, resolved)
    if "notify" in given:
        _resolve_notify(scope, task, resolved)
    return resolved


def _resolve_action(scope: Scope, task: task_pb2.Task, given: set[str], resolved: TaskDef) -> None:
    if "run" in given:
        check_command(scope, ("run",), task.run)
    elif "script" in given:
        check_script(scope, ("script",), task.script)
    elif "call" in given:
        module, _, function = task.call.partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), function)):
            scope.error(("call",), f"`call` names a Python function as module:name, which {quote(task.call)} does not")
        for key in sorted(given & {"user", "cwd"}):
            scope.error((key,), f"`{key}` does not go with `call`, since a function runs in the agent's workers")
        resolved.app, resolved.from_app = sys.intern(module), task.from_app
    elif "update" in given:
        resolved.connection = check_update(scope, task.update)
        resolved.requires |= capabilities_for(scope, [task.update])
    elif "notify" not in given:
        scope.error((), "a task needs one of `run`, `script`, `call` and `update`, or at least `notify`")
    if "image" in given:
        check_image(scope, task)
    if "shell" in given:
        check_shell(scope, task.shell, task.run)
    if task.from_app and "call" not in given:
        scope.error(("from_app",), "`from_app` goes only with `call`")
    if "args" in given:
        check_args(scope, ("args",), task.args, task.script)


def _resolve_timing(scope: Scope, task: task_pb2.Task, given: set[str], resolved: TaskDef) -> None:
    if "priority" in given:
        if 1 <= task.priority <= 9:
            resolved.priority = task.priority
        else:
            scope.error(("priority",), f"`priority` is from 1 (first) to 9 (last), not {task.priority}")
    if "timeout" in given:
        resolved.timeout = scope.span((), task, "timeout")
    if "retries" in given:
        resolved.retries = task.retries
        if task.retries > MAX_RETRIES:
            scope.error(("retries",), f"`retries` is over the limit of {MAX_RETRIES:,}")
    if "retry_delay" in given:
        resolved.retry_delay = scope.span((), task, "retry_delay", least=0)
    if "start_within" in given:
        resolved.start_within = scope.span((), task, "start_within")
    if "lease" in given:
        resolved.lease = scope.lease(task.lease)
    if "overlap" in given:
        scope.choice((), task, "overlap")
        resolved.overlap = OVERLAPS.get(task.overlap, "")


def _resolve_may_start(scope: Scope, names: Sequence[str]) -> tuple[str, ...]:
    for index, name in enumerate(names):
        if project_of(scope.key("task", name)) != scope.project:
            scope.error(("may_start", index), f"a job may start only tasks of its own project, not {quote(name)}")
        else:
            scope.find(("may_start", index), "task", name)
    return tuple(scope.key("task", name) for name in names)


def _resolve_ship(scope: Scope, ship: task_pb2.Ship, resolved: TaskDef) -> None:
    if ship.paths:
        scope.error(("ship",), "files can be shipped only from a task file on disk, as with `oncue apply FILE`")
    elif ship.digest and not DIGEST.fullmatch(ship.digest):
        scope.error(("ship",), "`digest` is the 64 letters and digits that `oncue export` prints")
    else:
        resolved.ship = sys.intern(ship.digest)


def _check_run_as(scope: Scope, user: str) -> None:
    author, users = scope.author, scope.options.users
    if not scope.is_new or user == author.user:
        return
    hint = "`run_as` names an oncue user; for a system user, write `user`"
    if not author.administers(scope.project):
        scope.error(("run_as",), f"only an admin may apply a task that runs as someone else ({hint})")
    elif users is not None and user not in users:
        scope.error(("run_as",), f"there is no user {quote(user)}: {hint}")


def _resolve_expect(scope: Scope, expect: task_pb2.Expect, resolved: TaskDef) -> None:
    path = ("expect",)
    resolved.success_within = scope.span(path, expect, "success_within")
    if expect.HasField("done_by"):
        daily = schedule_pb2.Schedule(every=schedule_pb2.Interval(days=1), at=[expect.done_by])
        try:
            resolved.done_by = compile_schedule(daily, timezone=resolved.timezone, calendars={}, task="")
        except ScheduleError:
            scope.error((*path, "done_by"), "`done_by` is a time of day, such as 07:00")
    elif not expect.HasField("success_within"):
        scope.error(path, "`expect` needs `success_within` or `done_by`")


def _resolve_notify(scope: Scope, task: task_pb2.Task, resolved: TaskDef) -> None:
    receivers = []
    for index, entry in enumerate(task.notify):
        path = ("notify", index)
        if any(number not in NOTIFY_WORDS for number in entry.on):
            scope.error((*path, "on"), f"`on` takes {', '.join(NOTIFY_WORDS.values())}")
        elif not entry.to.HasField("secret") and not entry.to.HasField("file"):
            scope.error(path, "an entry of `notify` needs `to`")
        else:
            default = "completed" if resolved.action == "notify" else "failed"
            words = frozenset([NOTIFY_WORDS[number] for number in entry.on] or [default])
            if words == {"late"} and not task.HasField("expect"):
                scope.warn((*path, "on"), "a task with no `expect` is never late")
            if words == {"approval"} and not resolved.approval:
                scope.warn((*path, "on"), "a task with no `approval` never awaits one")
            receivers.append((scope.resolved.setdefault(("on", words), words), scope.text((*path, "to"), entry.to)))
    resolved.notify = tuple(receivers)
