"""The list of chains, a chain's page, and retrying, aborting and approving."""

from functools import partial

from starlette.responses import Response

from oncue.server.access import VIEWER
from oncue.server.api.console.drawings import chain as chain_graph
from oncue.server.api.console.drawings import time_bars
from oncue.server.api.console.forms.form import number
from oncue.server.api.console.pages.runs import Parts, parts_of, task_of
from oncue.server.api.console.rendering import CHAIN_STATES
from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.chains import reading, retrying
from oncue.server.api.operations.runs import control
from oncue.server.errors import Invalid
from oncue.server.explain.records import Records
from oncue.v1 import chain_service_pb2 as pb
from oncue.v1.run_pb2 import Run
from oncue.v1.run_service_pb2 import ReviewRunsRequest

RUNS_WITH_PARTS = 3
PARTS_SHOWN = 120
TROUBLES_TOLD = 3


def _chain_id(visit: Visit) -> int:
    return number(visit.name, "a chain's id")


@page("/chains")
async def chain_list(visit: Visit) -> Response:
    visit.form = query = visit.query
    found = pb.ListChainsResponse()
    with query.attempt():
        statuses = [status for status, word in CHAIN_STATES.items() if word == query["status"]]
        if query["status"] and not statuses:
            raise Invalid(f"a chain's status is one of {', '.join(CHAIN_STATES.values())}")
        request = pb.ListChainsRequest(
            task=query.text("task"), statuses=statuses, page_size=PAGE_SIZE, page_token=query["page"]
        )
        found = await visit.call(reading.list_chains, request)
    return visit.page("chains/list.html", found=found)


@page("/chains/{name}")
async def chain_page(visit: Visit) -> Response:
    chain: pb.Chain = await visit.call(reading.get_chain, pb.GetChainRequest(id=_chain_id(visit)))
    steps = chain_graph.Steps(chain.runs)
    longest = steps.longest_path(visit.now)
    # Those in trouble or under way come first.
    wholes = sorted((run for run in steps.runs if run.parts.total), key=lambda run: run.status == Run.STATUS_COMPLETED)
    parts = {run.id: await parts_of(visit, run, PARTS_SHOWN) for run in wholes[:RUNS_WITH_PARTS]}
    troubled = [run for run in steps.runs if run.finished_at.seconds and run.status != Run.STATUS_COMPLETED]
    return visit.page(
        "chains/chain.html",
        chain=chain,
        runs=steps.runs,
        longest=longest,
        troubled=[(run, *await _last_words(visit, run, parts.get(run.id))) for run in troubled[:TROUBLES_TOLD]],
        graph=await chain_graph.draw(visit, chain, steps, longest),
        bars=time_bars.draw(chain.runs, visit.now),
        wholes=[(run, parts[run.id]) for run in wholes[:RUNS_WITH_PARTS]],
        name_of=chain_graph.name_of,
        not_started=chain_graph.NOT_STARTED,
        zone=(await task_of(visit, Run(task=chain.task, project=chain.project))).timezone or visit.core.store.timezone,
    )


async def _last_words(visit: Visit, run: Run, parts: Parts | None) -> tuple[Run, list[str]]:
    """The end of what it printed, or what its first failed part did, and which of the two that is."""
    if parts and parts.failed:
        run = parts.failed[0]
    records = Records(visit.core.state, visit.core.read, partial(visit.caller.may, VIEWER))
    return run, await records.last_lines(run)


@page("/chains/{name}/retry", "POST")
async def retry(visit: Visit) -> Response:
    await visit.call(retrying.retry_chain, pb.RetryChainRequest(id=_chain_id(visit), key=visit.call_key))
    return visit.done("Retrying what did not complete")


@page("/chains/{name}/abort", "POST")
async def abort(visit: Visit) -> Response:
    await visit.call(retrying.abort_chain, pb.GetChainRequest(id=_chain_id(visit)))
    return visit.done("Aborting the chain")


@page("/runs/{name}/review", "POST")
async def review(visit: Visit) -> Response:
    verdict, run_id = visit.form["verdict"], number(visit.name, "a run's id")
    if verdict not in ("approve", "reject"):
        raise Invalid("approve or reject")
    await visit.call(
        control.approve_runs if verdict == "approve" else control.reject_runs,
        ReviewRunsRequest(ids=[run_id], comment=visit.form.text("comment")),
    )
    return visit.done(f"{'Approved' if verdict == 'approve' else 'Rejected'} run {run_id}")
