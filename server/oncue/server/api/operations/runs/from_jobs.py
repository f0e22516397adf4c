"""Calls that a running job makes with its attempt's token: it may start some tasks and follow their runs."""

import asyncio
import hmac
from contextlib import suppress

from oncue.server.access import OPERATOR, Caller
from oncue.server.api.operations import lookups
from oncue.server.definitions.model import TaskDef
from oncue.server.engine.dispatch import waiting_jobs
from oncue.server.engine.state import Run
from oncue.server.engine.statuses import RUNNING
from oncue.server.errors import Denied, Unauthenticated, WrongState
from oncue.server.names import bare_name, full_name
from oncue.server.runtime import job_specs
from oncue.server.runtime.core import Core

TOKEN_ID_PREFIX = "run"  # the ids of other tokens are hexadecimal
METHODS = ("RunTask", "RunTasks", "GetRun", "WaitRun", "ReadOutput")

_ENDED = "this token belonged to a job's attempt that has ended, or is mistyped"
_LOOK_AGAIN_SECONDS = 0.25


def identify(core: Core, method: str, token_id: str, secret: str) -> Caller:
    digits = token_id.removeprefix(TOKEN_ID_PREFIX)
    run = core.state.runs.get(int(digits)) if digits.isdecimal() and len(digits) < 19 else None
    if not run or run.status != RUNNING or not hmac.compare_digest(secret, job_specs.credential(core.access, run)):
        raise Unauthenticated(_ENDED)
    if method not in METHODS:
        raise Denied("a job's token can start tasks and follow their runs, and do nothing else")
    project = run.task.definition.project
    return Caller(run.run_as, roles={project: OPERATOR}, project=project, attempt=(run.id, run.token))


def run_of(core: Core, caller: Caller) -> Run | None:
    """The run whose job is calling, if a job is."""
    if not caller.attempt:
        return None
    run = core.state.runs.get(caller.attempt[0])
    if not run or (run.status, run.token) != (RUNNING, caller.attempt[1]):
        raise Unauthenticated(_ENDED)
    return run


def check_start(job: Run, wanted: TaskDef, *, force: bool) -> None:
    _check_allowed(job, wanted)
    if force:
        raise Denied("a job cannot force a run")
    if "aborting" in job.details:
        raise WrongState(f"run {job.id} is being aborted, so it starts nothing more")


def _check_allowed(job: Run, wanted: TaskDef | None) -> None:
    own = job.task.definition
    same_app = wanted and own.from_app and wanted.from_app and (own.project, own.app) == (wanted.project, wanted.app)
    if not wanted or not (same_app or wanted.name in own.may_start):
        what = bare_name(wanted.name) if wanted else "that run's task"
        raise Denied(f"a job of {bare_name(own.name)} may not start or follow {what}: list it under `may_start`")


async def check_read(core: Core, caller: Caller, run_id: int) -> None:
    if not (job := run_of(core, caller)):
        return
    if live := core.state.runs.get(run_id):
        lookups.check_run(caller, run_id, live.task.definition.project, OPERATOR)
        name = live.task.definition.name
    else:
        ended = await lookups.find_run(core, caller, run_id)
        name = full_name(ended.project, ended.task)
    _check_allowed(job, core.state.catalog.tasks.get(name))


async def wait_for_change(core: Core, caller: Caller, run_id: int, changed: asyncio.Event) -> None:
    """Waits for the event. A job meanwhile lends its slot to the run, and is refused if that could never start."""
    job, awaited = run_of(core, caller), core.state.runs.get(run_id)
    if not (job and awaited):
        await changed.wait()
        return
    waits = core.job_waits
    waits.setdefault(job, []).append(awaited)
    try:
        while not changed.is_set() and run_of(core, caller):
            with core.command() as state:
                cause = waiting_jobs.help_along(state, waits, awaited)
            if cause:
                raise WrongState(f"this wait would never end: run {run_id} {cause}", reason="deadlock")
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _LOOK_AGAIN_SECONDS)
    finally:
        waits[job].remove(awaited)
        if not waits[job]:
            del waits[job]
