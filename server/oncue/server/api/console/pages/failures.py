"""Failures that nobody has retried or dismissed."""

from starlette.responses import Response

from oncue.server.api.console.forms.form import number
from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.runs.failures import dismiss_runs, list_failures
from oncue.v1.run_service_pb2 import DismissRunsRequest, ListFailuresRequest


@page("/failures")
async def failures(visit: Visit) -> Response:
    request = ListFailuresRequest(task=visit.query.text("task"), page_size=PAGE_SIZE, page_token=visit.query["page"])
    return visit.page("runs/failures.html", found=await visit.call(list_failures, request))


@page("/failures/dismiss", "POST")
async def dismiss(visit: Visit) -> Response:
    """All of a task's, or all. What has failed since the page was drawn has not been seen, and stays."""
    request = DismissRunsRequest(task=visit.form["task"], all=True)
    request.finished_by.FromMicroseconds(min(visit.now, number(visit.form["seen_at"], "a time")))
    count = (await visit.call(dismiss_runs, request)).dismissed
    return visit.done(f"Dismissed {count:,} failure{'s' * (count != 1)}")
