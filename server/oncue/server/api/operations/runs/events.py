"""Events that outside programs fire."""

import asyncio
from collections.abc import Collection, Iterable, Mapping

from oncue.server import views
from oncue.server.access import OPERATOR, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.runs import web_hooks
from oncue.server.api.operations.runs.reading import until_finished
from oncue.server.api.operations.runs.starting import repeated_run
from oncue.server.engine import loop
from oncue.server.engine.runs import firing
from oncue.server.engine.state import Trigger
from oncue.server.engine.triggers import events
from oncue.server.engine.watches import watermarks
from oncue.server.errors import Denied, OverLimit
from oncue.server.names import bare_name, full_name, project_of
from oncue.server.runtime import idempotency
from oncue.server.runtime.core import Core
from oncue.server.times import SECOND
from oncue.v1 import event_service_pb2 as pb

MAX_PAYLOAD_BYTES = 1 << 20
PAYLOAD_TOO_LARGE = "a payload is limited to 1 MiB"
REFUSED = (
    "there is no such event, or the password is wrong; an event with no password needs an operator's token, "
    "and a signed one its sender's signature"
)


@operation("Fire", token_optional=True)
async def fire(
    core: Core, caller: Caller, request: pb.FireRequest, headers: Mapping[str, str] = events.NO_HEADERS
) -> pb.FireResponse:
    response = await begin_fire(core, caller, request, headers)
    await core.commit()
    if request.HasField("wait"):
        await wait_for_runs(core, request, response)
    return response


async def begin_fire(
    core: Core, caller: Caller, request: pb.FireRequest, headers: Mapping[str, str] = events.NO_HEADERS
) -> pb.FireResponse:
    """All but the commit, which a batch shares, and the wait.

    `headers` are those of POST /events/NAME, by names in lower case.
    """
    name, triggers = bare_name(request.name), _opened(core, caller, request, headers)
    if request.unless_password and not request.password:
        if not triggers or any(one.definition.password for one in _listeners(core, name, _projects(triggers))):
            raise Denied(REFUSED)  # nothing was guessed, so nothing is slowed
    elif not triggers:
        await core.access.slow_guess(name)
        raise Denied(REFUSED)
    projects = sorted(_projects(triggers))
    # The body of a web hook may differ when its sender repeats it.
    key = idempotency.key_of(request, f"fire {name} {projects}", compare=not web_hooks.is_web_hook(headers))
    if earlier := await core.keys.earlier_answer(key):
        runs = [await repeated_run(core, run_id) for run_id in earlier["runs"]]
        return pb.FireResponse(runs=runs, no_runs=earlier["no_runs"])
    # An apply may have changed the triggers while the key was looked up.
    if key.text and not key.is_new and not (triggers := _opened(core, caller, request, headers)):
        raise Denied(REFUSED)
    if len(payload := request.payload) > MAX_PAYLOAD_BYTES:
        raise OverLimit(PAYLOAD_TOO_LARGE)
    params = {}
    if request.params:
        declared = {name for trigger in triggers for name in trigger.task.definition.params}
        params = inputs.params(request.params, declared, f"event {request.name}")
        for task in (one.task.definition for one in triggers if one.task.definition.param_rules):
            inputs.task_params(task, {key: params[key] for key in params.keys() & task.params}, whole=False)
    with core.command() as state:
        level = watermarks.of(request.value) if request.HasField("value") else None
        outcomes = events.fire(
            state, triggers, params, payload, level, headers and web_hooks.as_text(headers), caller.user
        )
        made = [outcome.run for _, outcome in outcomes if outcome.run]
        no_runs = [
            {
                "task": bare_name(task.definition.name),
                "reason": outcome.reason,
                "refused": outcome.refused,
                "no_room": outcome.refused and bool(firing.lack_of_room(state, [task])),
            }
            for task, outcome in outcomes
            if not outcome.run
        ]
        if not all(outcome.refused for _, outcome in outcomes):
            core.keys.put(state, key, {"runs": [run.id for run in made], "no_runs": no_runs})
            for project in projects if caller.token_id and not request.password else ():
                core.audit(caller, project, "fire", name)
        loop.settle(state)
    return pb.FireResponse(runs=[views.live_run(state, run) for run in made], no_runs=no_runs)  # type: ignore[arg-type]


async def wait_for_runs(core: Core, request: pb.FireRequest, response: pb.FireResponse) -> None:
    seconds = request.wait.ToMicroseconds() / SECOND
    ended = await asyncio.gather(*(until_finished(core, run.id, seconds) for run in response.runs))
    for run, latest in zip(response.runs, ended, strict=True):
        if latest:
            run.CopyFrom(latest)


def _opened(core: Core, caller: Caller, request: pb.FireRequest, headers: Mapping[str, str]) -> list[Trigger]:
    """The triggers that a call fires. Another project's trigger of the same name must not get its payload."""
    name = bare_name(request.name)
    named = project_of(request.name) if "/" in request.name else caller.project
    listeners = _listeners(core, name, [named] if named else None)
    if web_hooks.is_signed(headers) and (signed := web_hooks.open_signed(core.access, listeners, request, headers)):
        return signed

    def has_password(trigger: Trigger) -> bool:
        project, secret = trigger.task.definition.project, trigger.definition.password
        return (
            bool(secret)
            and not trigger.definition.signature
            and core.access.password_matches(project, secret, request.password)
        )

    def takes_token(trigger: Trigger) -> bool:
        return not trigger.definition.password and caller.may(OPERATOR, trigger.task.definition.project)

    unlocked = set(filter(has_password, listeners)) if request.password else set()
    if not (projects := _projects(unlocked)):
        # Triggers with a password count too, or a missing or wrong one would send the event to a namesake.
        own = [full_name(project, name) for project in _projects(listeners) if caller.may(OPERATOR, project)]
        projects = {project_of(lookups.only_match(caller, "event", own))} if any(map(takes_token, listeners)) else set()
    return [
        one for one in listeners if one in unlocked or (one.task.definition.project in projects and takes_token(one))
    ]


def _listeners(core: Core, name: str, projects: Collection[str] | None) -> list[Trigger]:
    every = core.state.listeners.get(name, ())
    return [trigger for trigger in every if projects is None or trigger.task.definition.project in projects]


def _projects(triggers: Iterable[Trigger]) -> set[str]:
    return {trigger.task.definition.project for trigger in triggers}
