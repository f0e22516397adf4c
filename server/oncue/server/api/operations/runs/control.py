"""Holding, releasing, cancelling, aborting and editing runs."""

from collections.abc import Sequence

from oncue.server import views
from oncue.server.access import EDITOR, OPERATOR, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.runs import start_times
from oncue.server.definitions import one_off
from oncue.server.engine import loop, one_offs
from oncue.server.engine.details import Details
from oncue.server.engine.runs import approvals, commands, firing, lineage
from oncue.server.engine.state import Run
from oncue.server.errors import Invalid, OverLimit
from oncue.server.runtime.chores import search_index
from oncue.server.runtime.core import Core
from oncue.server.schedules import show_time
from oncue.v1 import run_service_pb2 as pb
from oncue.v1 import task_pb2

MAX_EDITED_BYTES = 32 << 20
MAX_COMMENT = 1000


def _register(method: str, step: str) -> None:
    @operation(method)
    async def take_step(core: Core, caller: Caller, request: pb.RunIds) -> pb.Runs:
        chosen = await _unfinished(core, caller, request.ids, step, OPERATOR)
        with core.command() as state:
            commands.take_step(state, step, chosen, caller.user)
            _audit(core, caller, step, chosen)
            loop.settle(state)
        return await _answer(core, chosen)


for _method in ("HoldRuns", "ReleaseRuns", "CancelRuns", "AbortRuns"):
    _register(_method, _method.removesuffix("Runs").lower())


@operation("ApproveRuns")
async def approve_runs(core: Core, caller: Caller, request: pb.ReviewRunsRequest) -> pb.Runs:
    return await _review(core, caller, request, "approve")


@operation("RejectRuns")
async def reject_runs(core: Core, caller: Caller, request: pb.ReviewRunsRequest) -> pb.Runs:
    return await _review(core, caller, request, "reject")


async def _review(core: Core, caller: Caller, request: pb.ReviewRunsRequest, step: str) -> pb.Runs:
    chosen = await _unfinished(core, caller, request.ids, step, OPERATOR)
    comment = inputs.line(request.comment, "a comment", MAX_COMMENT)
    with core.command() as state:
        approvals.review(state, chosen, caller.user, comment, approve=step == "approve")
        _audit(core, caller, step, chosen)
        loop.settle(state)
    return await _answer(core, chosen)


@operation("EditRuns")
async def edit_runs(core: Core, caller: Caller, request: pb.EditRunsRequest) -> pb.Runs:
    chosen = await _unfinished(core, caller, request.ids, "edit", EDITOR)
    size = request.args.ByteSize() + sum(len(name + text) for name, text in request.params.items())
    if len(chosen) * size > MAX_EDITED_BYTES:
        raise OverLimit("an edit is limited to 32 MiB of arguments and parameters over all its runs")
    more: Details = {}
    if request.HasField("title"):
        more["title"] = inputs.line(request.title, "a title", inputs.MAX_TITLE_LENGTH)
    if request.HasField("trigger_path"):
        more["trigger_path"] = inputs.line(request.trigger_path, "a trigger path", inputs.MAX_PATH_LENGTH)
    if request.HasField("args"):
        more["args"] = request.args.line or list(request.args.items)
    if request.HasField("script"):
        more["script"] = inputs.line(request.script, "a script's name", inputs.MAX_PATH_LENGTH)
    more["params"] = dict(request.params)
    typed = {run.id: _typed_params(run, request) for run in chosen if run.task.definition.param_rules}
    for run in chosen:
        _check_edit(core, run, request)
        if size and (reason := firing.lack_of_memory(core.state, run.task)):
            raise OverLimit(reason)
    priority = inputs.priority(request.priority) if request.HasField("priority") else 0
    with core.command() as state:
        zone, now = state.catalog.timezone, state.now
        moved = chosen if request.HasField("at") else []
        asked = {run.id: start_times.moment(request.at, zone, now, run.not_before) for run in moved}
        at = {run_id: moment if moment > now else 0 for run_id, moment in asked.items()} or None
        commands.edit(state, chosen, request.version if request.HasField("version") else None, priority, at, more)
        for run in chosen:
            if run.id in typed:
                state.amend(run, {"params": typed[run.id]})
            if request.params or request.HasField("args"):
                lineage.add_starter(state, run, caller.user)
            if request.params:
                search_index.add(state.changes, run.id, run.details["params"])
            _audit(core, caller, "edit", [run], _edits_in_words(request, at[run.id] if at else None, zone))
        loop.settle(state)
    response = await _answer(core, chosen)
    for answer in response.runs:
        start_times.say_if_passed(answer, asked.get(answer.id, now), zone, now)
    return response


def _typed_params(run: Run, request: pb.EditRunsRequest) -> dict[str, str]:
    """All its parameters after the edit, with the new ones as the job gets them."""
    kept = {name: text for name, text in run.details.get("params", {}).items() if name not in request.params}
    return kept | inputs.task_params(run.task.definition, request.params, whole=False)


def _check_edit(core: Core, run: Run, request: pb.EditRunsRequest) -> None:
    definition = run.task.definition
    inputs.params(request.params, definition.params if definition.name else None, f"task {definition.name}")
    inputs.params(run.details.get("params", {}) | dict(request.params), None, "")
    if request.HasField("args") or request.HasField("script"):
        if definition.action != "script":
            raise Invalid(f"run {run.id} is not a script, and only a script has a name and arguments to edit")
        if request.HasField("script") and not run.job:
            raise Invalid(f"run {run.id} takes its script from its task; change the task, or submit a one-off")
        written = one_offs.message_of(run.job) if run.job else definition.message()
        script = request.script if request.HasField("script") else written.script
        changed = task_pb2.Task(script=script, args=request.args, queue=definition.queue)
        one_off(core.state.catalog, changed, project=definition.project, run_as=definition.run_as)


async def _unfinished(core: Core, caller: Caller, ids: Sequence[int], step: str, role: int) -> list[Run]:
    caller.require_anywhere(role)
    lookups.check_count(len(ids), "runs")
    if not ids:
        raise Invalid(f"name a run to {step}")
    chosen = []
    for run_id in dict.fromkeys(ids):
        if run := core.state.runs.get(run_id):
            lookups.check_run(caller, run_id, run.task.definition.project, role)
            chosen.append(run)
        else:
            finished = await lookups.find_run(core, caller, run_id)
            caller.require(role, finished.project)
            commands.check_step(step, run_id, finished.status)
    return chosen


def _audit(core: Core, caller: Caller, step: str, chosen: list[Run], what: str = "") -> None:
    for run in chosen:
        core.audit(caller, run.task.definition.project, step, f"run {run.id}: {what}" if what else f"run {run.id}")


def _edits_in_words(request: pb.EditRunsRequest, at: int | None, zone: str) -> str:
    """Without the values of arguments and parameters, which may be long or private."""
    said = [
        f"{name.replace('_', ' ')} {getattr(request, name)!r}"
        for name in ("title", "priority", "script", "trigger_path")
        if request.HasField(name)
    ]
    if at is not None:
        said.append(f"not before {show_time(at, zone) if at else 'now'}")
    said += ["arguments"] * request.HasField("args") + [f"parameter {name}" for name in sorted(request.params)]
    return ", ".join(said)[:300]


async def _answer(core: Core, chosen: list[Run]) -> pb.Runs:
    response = pb.Runs(runs=[views.live_run(core.state, run) for run in chosen])
    await core.commit()
    return response
