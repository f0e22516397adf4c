"""Every form of the console, sent by a user with too low a role. A new form fails here until it has a row."""

import pytest

from oncue.server.api.console.site import PAGES
from tests.support.console import Visitor, token_of

RANKS = ["viewer", "operator", "editor", "admin"]
TASKS = """
project: sales
queues: {sales: {}}
tasks:
  report: {run: date, queue: sales, triggers: [{name: looks, watch: {program: echo 1, every: 1h}}]}
"""
NEW_TASK = "{project: sales, tasks: {new: {run: date, queue: sales}}}"
EVERYONE = {"/sign-in", "/sign-out"}

# The least role in the project that may send each form ("root" is admin in all), and fields that would make it act.
# Run 1 is held.
FORMS = {
    "/tasks/{name}/run": ("operator", {}),
    "/tasks/{name}/switch": ("operator", {}),
    "/tasks/{name}/reset": ("operator", {}),
    "/tasks/{name}/probe": ("operator", {}),
    "/tasks/{name}/delete": ("editor", {}),
    "/tasks/{name}/yaml": ("editor", {"yaml": TASKS, "step": "check"}),
    "/tasks/{name}/edit": ("editor", {"step": "check"}),
    "/tasks/{name}/trigger": ("editor", {"kind": "event", "step": "check"}),
    "/new-task": ("editor", {"yaml": NEW_TASK, "step": "check"}),
    "/new-task/form": ("editor", {"step": "check"}),
    "/new/{name}": ("editor", {"name": "other", "project": "sales", "step": "check"}),
    "/edit/{name}": ("editor", {"concurrency": "2", "step": "check"}),
    "/delete/{name}": ("editor", {}),
    "/steer": ("operator", {"id": "1", "step": "cancel"}),
    "/runs/{name}/edit": ("editor", {"priority": "1"}),
    "/runs/{name}/review": ("operator", {"verdict": "approve"}),
    "/chains/{name}/abort": ("operator", {}),
    "/chains/{name}/retry": ("operator", {}),
    "/purge": ("editor", {"queue": "sales"}),
    "/failures/dismiss": ("operator", {"seen_at": "1"}),
    "/queues/{name}/state": ("operator", {"state": "paused"}),
    "/queues/{name}/add": ("editor", {"command": "date"}),
    "/agents/drain": ("operator", {"agent": "agent-1"}),
    "/agents/restart": ("operator", {"agent": "agent-1"}),
    "/agents/forget": ("root", {"agent": "agent-1"}),
    "/tokens": ("root", {"days": "30"}),  # but for a person who has signed in through the provider
    "/tokens/revoke": ("root", {"token": "any"}),
}
SUBJECTS = {"tasks": "sales:report", "queues": "sales", "new": "queue"} | dict.fromkeys(
    ["edit", "delete"], "queue?name=sales"
)


@pytest.fixture(scope="module")
def visitors(module_cluster):
    module_cluster.apply(TASKS)
    assert module_cluster.client.submit("date", queue="sales", hold=True).id == 1
    found = {rank: Visitor(module_cluster.server.http_url) for rank in RANKS}
    for rank, visitor in found.items():
        visitor.sign_in(token_of(module_cluster, f"a-{rank}", rank, "sales"))
    yield found
    for visitor in found.values():
        visitor.close()


def test_every_form_has_a_row():
    assert FORMS.keys() == {page.path for page in PAGES if "POST" in page.methods} - EVERYONE


@pytest.mark.parametrize("path", FORMS)
def test_a_form_is_refused_below_its_role_and_changes_nothing(module_cluster, visitors, path):
    role, fields = FORMS[path]
    address = path.format(name=SUBJECTS.get(path.split("/")[1], 1))
    before = module_cluster.client.audit(limit=1)
    for rank in RANKS[: RANKS.index(role) if role in RANKS else None]:
        answer = visitors[rank].send_form(address, **fields)
        assert answer.status_code == 403, rank
    assert module_cluster.client.audit(limit=1) == before
