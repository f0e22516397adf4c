"""Lists of runs, a run's page, and steering, editing and purging them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from starlette.responses import Response

from oncue.server.access import EDITOR
from oncue.server.api.console.forms import versions
from oncue.server.api.console.forms.form import number
from oncue.server.api.console.links import link
from oncue.server.api.console.pages.tasks import default_params, find_task
from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.chains import retrying
from oncue.server.api.operations.registry import OPERATIONS
from oncue.server.api.operations.runs import control, failures, purging, reading, run_lists
from oncue.server.api.operations.tasks.why import why
from oncue.server.engine.statuses import WORDS
from oncue.server.errors import Invalid, NotFound, Stale
from oncue.server.schedules import local_time
from oncue.taskfile import values
from oncue.v1 import run_service_pb2 as pb
from oncue.v1.run_pb2 import Run
from oncue.v1.task_service_pb2 import TaskInfo, WhyRequest
from oncue.v1.values_pb2 import DateTime, Words

STATUSES = {word: Run.Status.ValueType(status) for status, word in WORDS.items() if word}
PARTS_ON_A_PAGE = 500
FAILED_PARTS = 8
PART_FAILED = (Run.STATUS_FAILED, Run.STATUS_LOST, Run.STATUS_ABORTED)
STEPS = {"hold": "Held", "release": "Released", "cancel": "Cancelled", "abort": "Aborting"}


async def find_run(visit: Visit) -> Run:
    return await visit.call(reading.get_run, pb.GetRunRequest(id=number(visit.name, "a run's id")))


@page("/runs")
async def run_list(visit: Visit) -> Response:
    visit.form = query = visit.query
    found = pb.ListRunsResponse()
    with query.attempt():
        request = pb.ListRunsRequest(
            task=query.text("task"),
            queue=query.text("queue"),
            statuses=_statuses(query.each("status")),
            parts_of=number(query["parts_of"] or "0", "a run's id"),
            awaiting_approval=bool(query["approval"]),
            since=query.read("since", values.parse_when),
            until=query.read("until", values.parse_when),
            agent=query.text("agent"),
            params=query.read("param", _one_param),
            page_size=PAGE_SIZE,
            page_token=query["page"],
        )
        query.check()
        found = await visit.call(run_lists.list_runs, request)
    return visit.page("runs/list.html", found=found, statuses=STATUSES)


def _one_param(text: str) -> dict[str, str]:
    name, found, value = text.partition("=")
    if not found:
        raise ValueError("write a parameter as NAME=VALUE")
    return {name.strip(): value.strip()}


@page("/runs/{name}")
async def run_page(visit: Visit) -> Response:
    run = await find_run(visit)
    task, sentences = await task_of(visit, run), (await visit.call(why, WhyRequest(run_id=run.id))).sentences
    parts = await parts_of(visit, run, PARTS_ON_A_PAGE, visit.query["page"]) if run.parts.total else None
    zone = task.timezone or visit.core.store.timezone
    return visit.page("runs/run.html", run=run, sentences=sentences, parts=parts, zone=zone)


class Parts(NamedTuple):
    page: pb.ListRunsResponse
    failed: Sequence[Run]  # the first few, wherever they stand among 100,000


async def parts_of(visit: Visit, run: Run, count: int, token: str = "") -> Parts:
    found = await visit.call(
        run_lists.list_runs, pb.ListRunsRequest(parts_of=run.id, page_size=count, page_token=token)
    )
    failed = [part for part in found.runs if part.status in PART_FAILED]
    if len(failed) < min(run.parts.failed, FAILED_PARTS):
        request = pb.ListRunsRequest(parts_of=run.id, statuses=PART_FAILED, page_size=FAILED_PARTS)
        failed = list((await visit.call(run_lists.list_runs, request)).runs)
    return Parts(found, failed[:FAILED_PARTS])


@page("/steer", "POST")
async def steer(visit: Visit) -> Response:
    """A button's value is a step, for the ticked runs, or a step and the id of the button's own run."""
    step, _, own = visit.form["step"].partition(" ")
    ids = [number(text, "a run's id") for text in ([own] if own else visit.form.each("id"))]
    if not ids:
        raise Invalid("tick the runs first")
    which = f"run {ids[0]}" if len(ids) == 1 else f"{len(ids)} runs"
    if step == "retry":
        made = (await visit.call(retrying.retry_runs, pb.RetryRunsRequest(ids=ids, key=visit.call_key))).runs
        return visit.done(f"Retrying {which}", link("runs", made[0].id) if len(made) == 1 else "")
    if step == "dismiss":
        await visit.call(failures.dismiss_runs, pb.DismissRunsRequest(ids=ids))
        return visit.done(f"Dismissed {which}")
    if step == "purge":
        await visit.call(purging.purge, pb.PurgeRequest(ids=ids))
        return visit.done(f"Purged {which}", "/runs" if visit.came_from == link("runs", ids[0]) else "")
    if step not in STEPS:
        raise Invalid(f"a run's steps are {', '.join(STEPS)}, retry, dismiss and purge")
    await visit.call(OPERATIONS[f"{step.title()}Runs"], pb.RunIds(ids=ids))
    return visit.done(f"{STEPS[step]} {which}")


@page("/runs/{name}/edit", "GET", "POST")
async def edit(visit: Visit) -> Response:
    run, form = await find_run(visit), visit.form
    visit.caller.require(EDITOR, run.project)
    info = await task_of(visit, run)
    task = info.definition
    start = run.not_before.ToMicroseconds()
    present = {
        "title": run.title,
        "priority": str(run.priority),
        "at": f"{local_time(start, visit.core.store.timezone):%Y-%m-%d %H:%M:%S}" if start else "",
        "script": run.command if run.is_script else "",
        "args": run.args,
        "trigger_path": run.trigger_path,
    } | {f"param.{name}": text for name, text in sorted({**default_params(visit, info), **run.params}.items())}
    if not visit.posted:
        form.values = present | _baseline(run, present)
    else:
        with form.attempt():
            # What was left alone is not sent, so it goes on following the task.
            shown = present | form.under("was.")
            changed = {name: text for name, text in form.values.items() if text != shown.get(name, text)}
            if number(form["version"][:9], "a version") != run.version:
                form.values = present | changed | _baseline(run, present) | {"key": form["key"]}
                theirs = {name.removeprefix("param."): text for name, text in present.items() if text != shown[name]}
                news = "".join(f'; {name} is now "{text}"' for name, text in theirs.items())
                raise Stale(
                    f"someone else changed this run, so nothing was saved{news}. Save again to add your changes"
                )
            request = pb.EditRunsRequest(
                ids=[run.id],
                version=run.version,
                title=changed.get("title"),
                priority=form.read("priority", values.parse_int) if "priority" in changed else None,
                at=(form.read("at", values.parse_when) or DateTime()) if "at" in changed else None,
                script=changed.get("script"),
                args=Words(line=changed["args"]) if "args" in changed else None,
                trigger_path=changed.get("trigger_path"),
                params={name: text for name, text in form.under("param.").items() if f"param.{name}" in changed},
            )
            form.check()
            (saved,) = (await visit.call(control.edit_runs, request)).runs
            return visit.done(f"Saved run {run.id}{remark(saved)}", "" if form["back"] else link("runs", run.id))
    return visit.page("runs/edit.html", run=run, rules=task.param_rules, has_args=bool(task.script or run.is_script))


def remark(run: Run) -> str:
    """What the answer to a submit or an edit says of a time in the past."""
    said = run.reason.partition("; ")[0]
    return f": {said}" if said.endswith("due now") else ""


def _baseline(run: Run, present: dict[str, str]) -> dict[str, str]:
    """Hidden fields that tell the person's own edits from what someone else has changed since."""
    return {"version": str(run.version)} | {f"was.{name}": text for name, text in present.items()}


@page("/purge", "GET", "POST")
async def purge(visit: Visit) -> Response:
    """Counts first. Only the runs that were counted are deleted, and not those that have finished since."""
    visit.caller.require_anywhere(EDITOR)
    form, count, checked = visit.form, None, ""
    if not visit.posted:
        form.values = {"older_than": "30d"} | visit.query.values
    else:
        with form.attempt():
            request = pb.PurgeRequest(
                task=form.text("task"),
                queue=form.text("queue"),
                statuses=_statuses(form.each("status")),
                older_than=form.read("older_than", values.parse_duration),
                all=bool(form["all"]),
            )
            form.check()
            digest, _, counted_at = form["checked"].partition(" ")
            checked = f"{versions.digest(request)} {visit.now}"
            if (form["step"], digest) == ("purge", versions.digest(request)):
                request.finished_by.FromMicroseconds(
                    min(visit.now, number(counted_at, "a time")) - request.older_than.ToMicroseconds()
                )
                count = (await visit.call(purging.purge, request)).purged
                return visit.done(f"Purged {count:,} run{'s' * (count != 1)}", "" if form["back"] else "/runs")
            request.dry_run = True
            count = (await visit.call(purging.purge, request)).purged
    return visit.page("runs/purge.html", count=count, checked=checked)


async def task_of(visit: Visit, run: Run) -> TaskInfo:
    """An empty one for a one-off, and once the task is deleted."""
    with suppress(NotFound):
        if run.task:
            return await find_task(visit, f"{run.project}/{run.task}")
    return TaskInfo()


def _statuses(words: list[str]) -> list[Run.Status.ValueType]:
    if not set(words) <= {"", *STATUSES}:
        raise Invalid(f"a status is one of {', '.join(STATUSES)}")
    return [STATUSES[word] for word in words if word]
