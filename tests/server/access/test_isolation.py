"""A user of one project learns nothing of another's, from any call or page. A new call fails here until it has a row.

Two rules are checked. Naming something of the hidden project gets the same answer as naming something that does not
exist. And what names nothing gets the same answer before the hidden project exists as while it is busy.

Both projects share a queue and an agent, and have a task and an event of the same name. What they cannot hide is that
a queue's name is taken, and that run ids have gaps.
"""

import re
from types import SimpleNamespace

import pytest

import oncue.server.api.console.site  # noqa: F401  # registers the pages
from oncue.server.api.console.visit import PAGES
from tests.support.console import Visitor, words
from tests.support.raw_calls import METHODS, open_channel, outcome, start_call
from tests.support.waiting import wait_until

MARK, TWIN = "hidden7", "hidden8"  # alike, so that both get the same suggestions
SHARED = f"{{project: infra, queues: {{shared: {{concurrency: unlimited, projects: [mine, {MARK}-project]}}}}}}"
MINE = """
project: mine
tasks:
  backup: {run: echo mine, queue: shared, triggers: [{event: go}, {schedule: {cron: "0 0 1 1 *"}}]}
"""
HIDDEN = f"""
project: {MARK}-project
queues: {{{MARK}-queue: {{concurrency: unlimited}}}}
limits: {{{MARK}-limit: {{concurrency: 1}}}}
calendars: {{{MARK}-calendar: {{country: DE}}}}
defaults: {{queue: shared}}
tasks:
  backup: {{run: echo {MARK}; exit 1, title: {MARK}, triggers: [{{event: go}}, {{schedule: {{every: 1h}}}}]}}
  {MARK}-follower: {{run: date, needs: mine/backup, triggers: [{{after_failure: mine/backup}}]}}
  {MARK}-task:
    run: echo {MARK}
    queue: {MARK}-queue
    triggers: [{{name: looks, watch: {{program: echo 1, every: 1h}}}}, {{event: {MARK}-event}}]
"""

NAMES_NOTHING = [{}]
ONLY_FOR_SERVER_ADMINS = FOR_AGENTS = [{}]  # the test of roles shows that a project's admin is refused


def by_task(**more):
    return lambda x: [{"task": name} | more for name in (x.task, f"{x.project}/{x.task}", f"{x.project}/backup")]


def by_id(x):
    return [{"id": run} for run in x.runs]


def by_ids(x):
    return [{"ids": [run]} for run in x.runs]


def starts(x):
    return [
        *({"run_task": request} for request in by_task()(x)),
        {"fire": {"name": x.event}},
        {"submit": {"run": {"line": "true"}, "queue": x.queue}},
    ]


def referring(x):
    tasks = [
        {"needs": [x.task]},
        {"needs": [f"{x.project}/backup"]},
        {"triggers": [{"after": f"{x.project}/{x.task}"}]},
        {"triggers": [{"schedule": {"calendar": x.calendar}}]},
        {"env": {"KEY": {"secret": x.secret}}},
        {"uses": [f"{x.project}/{x.limit}"]},
        {"uses": [x.limit]},
        {"may_start": [f"{x.project}/{x.task}"]},
        {"renamed_from": x.task},
    ]
    base = {"name": "t", "run": {"line": "true"}, "queue": "shared"}
    files = [{"project": "mine", "tasks": [base | task]} for task in tasks]
    return [{"definitions": file, "dry_run": True} for file in (*files, {"project": x.project})]


day = {"date": {"year": 2020, "month": 1, "day": 1}}

# For each call, its requests in JSON form: a list if they name nothing of the hidden project, or else a function of
# `x`, which has names (project, task, queue, event, secret, calendar, limit) and `runs` (finished, held and running).
PROBES = {
    "WhoAmI": NAMES_NOTHING,
    "SetUser": ONLY_FOR_SERVER_ADMINS,
    "ListUsers": ONLY_FOR_SERVER_ADMINS,
    "DeleteUser": ONLY_FOR_SERVER_ADMINS,
    "CreateToken": ONLY_FOR_SERVER_ADMINS,
    "ListTokens": ONLY_FOR_SERVER_ADMINS,
    "RevokeToken": ONLY_FOR_SERVER_ADMINS,
    "ListLimits": NAMES_NOTHING,
    "DrainAgent": lambda x: [{"agent": x.queue.replace("queue", "agent")}],
    "RestartAgent": lambda x: [{"agent": x.queue.replace("queue", "agent")}],
    "ForgetAgent": ONLY_FOR_SERVER_ADMINS,
    "Backup": ONLY_FOR_SERVER_ADMINS,
    "RotateKey": ONLY_FOR_SERVER_ADMINS,
    "RotateCa": ONLY_FOR_SERVER_ADMINS,
    "SetSecret": lambda x: [{"project": x.project, "name": x.secret, "value": "long enough"}],
    "ListSecrets": lambda x: [{}, {"project": x.project}],
    "DeleteSecret": lambda x: [{"project": project, "name": x.secret} for project in (x.project, "mine")],
    "ListAudit": NAMES_NOTHING,
    "Session": FOR_AGENTS,
    "SendOutput": FOR_AGENTS,
    "FetchAttachment": FOR_AGENTS,
    "SendReadings": FOR_AGENTS,
    "SendAnswer": FOR_AGENTS,
    "Apply": referring,
    "Export": lambda x: [
        {},
        {"project": x.project},
        {"tasks": [x.task]},
        {"tasks": [f"{x.project}/backup"]},
        {"tasks": [x.task], "revision": 1},
    ],
    "ListRevisions": lambda x: [{"task": name} for name in (x.task, "backup", f"{x.project}/backup")],
    "Delete": lambda x: [
        {"kind": kind, "names": [name]}
        for kind in ("task", "queue", "calendar", "limit")
        for name in (getattr(x, kind), f"{x.project}/{getattr(x, kind)}")
    ],
    "Fire": lambda x: [{"name": name} for name in (x.event, f"{x.project}/go")],
    "ListQueues": NAMES_NOTHING,
    "SetQueueState": lambda x: [{"queue": x.queue, "state": "STATE_PAUSED"}],
    "ListScripts": lambda x: [{"queue": x.queue}],
    "ListAgents": NAMES_NOTHING,
    "RunTask": by_task(),
    "RunTasks": lambda x: [{"requests": [request]} for request in by_task()(x)],
    "Submit": lambda x: [
        {"run": {"line": "true"}} | place for place in ({"queue": x.queue}, {"queue": "shared", "project": x.project})
    ],
    "Batch": lambda x: [{"calls": starts(x)}],
    "Batches": lambda x: [{"calls": starts(x)}],
    "Backfill": by_task(since=day, until=day),
    "GetRun": by_id,
    "WaitRun": by_id,
    "ListRuns": lambda x: [
        {},
        {"task": "backup"},
        {"queue": "shared"},
        {"queue": "shared", "in_start_order": True},
        *({"statuses": [f"STATUS_{status}"]} for status in ("HELD", "RUNNING", "FAILED")),
        {"queue": x.queue},
        {"agent": "for-both"},
        {"awaiting_approval": True},
        *({field: run} for field in ("chain", "parts_of") for run in x.runs),
        *by_task()(x),
    ],
    "WatchRuns": NAMES_NOTHING,
    "SearchOutput": by_task(text="e"),
    "ReadOutput": by_id,
    "HoldRuns": by_ids,
    "ReleaseRuns": by_ids,
    "CancelRuns": by_ids,
    "AbortRuns": by_ids,
    "ListFailures": lambda x: [{}, *by_task()(x)],
    "DismissRuns": lambda x: [*by_ids(x), *by_task()(x)],
    "RetryRuns": by_ids,
    "ApproveRuns": by_ids,
    "RejectRuns": by_ids,
    "ListChains": lambda x: [{"with_runs": True}, {"statuses": ["STATUS_FAILED", "STATUS_WAITING"]}, *by_task()(x)],
    "GetChain": by_id,
    "WatchChain": by_id,
    "RetryChain": by_id,
    "AbortChain": by_id,
    "EditRuns": by_ids,
    "Purge": lambda x: [*by_ids(x), {"queue": x.queue}, *by_task()(x)],
    "GetServer": NAMES_NOTHING,
    "CreateSignInLink": NAMES_NOTHING,
    "ListTasks": lambda x: [{}, {"by_next_firing": True}, {"state": "failing"}, {"project": x.project}],
    "GetTask": lambda x: [{"task": "backup"}, *by_task()(x)],
    "SetEnabled": by_task(enabled=False),
    "ResetTrigger": by_task(trigger="looks"),
    "Probe": by_task(trigger="looks"),
    "NextFirings": lambda x: [{}, *by_task()(x)],
    "PreviewSchedule": lambda x: [{"schedule": {"calendar": x.calendar}}, *by_task(schedule={})(x)],
    "ListDecisions": lambda x: [{"task": "backup"}, *by_task()(x)],
    "Why": lambda x: [{"task": "backup"}, *by_task()(x), *({"run_id": run} for run in x.runs)],
}
ENDLESS = {"WatchRuns"}

# What `{name}` stands for in a page's path, by the path's first step: things of the user's own, and hidden ones.
SUBJECTS = {
    "tasks": lambda x: ["backup", x.task, f"{x.project}:{x.task}", f"{x.project}:backup"],
    "runs": lambda x: [1, *x.runs],
    "chains": lambda x: [1, *x.runs],
    "queues": lambda x: ["shared", x.queue],
    "new": lambda x: ["queue", "limit", "connection"],
    **dict.fromkeys(
        ["edit", "delete"],
        lambda x: ["queue?name=shared", f"queue?name={x.queue}", f"limit?name={x.project}/{x.limit}"],
    ),
}
STREAMS = {"/changes"}  # it says only that something has changed
# These differ from one moment or call to the next, whatever other projects do.
VOLATILE = re.compile(r"(?:now|heard_at|last_used_at) \{.*?\}|code=[\w-]+|<time.*?</time>|<svg.*?</svg>", re.DOTALL)


def things(prefix, runs):
    kinds = ("project", "task", "queue", "event", "secret", "calendar", "limit")
    return SimpleNamespace(runs=runs, **{kind: f"{prefix}-{kind}" for kind in kinds})


MADE_UP = things(TWIN, [987001, 987002, 987003])


def requests_of(name, x):
    return PROBES[name](x) if callable(PROBES[name]) else PROBES[name]


def visits_of(page, x):
    """Each is a path, and the query or form to send."""
    subjects = SUBJECTS[page.path.split("/")[1]](x) if "{name}" in page.path else [""]
    fields = [{}, {"task": x.task}, {"queue": x.queue}, {"project": x.project}, {"id": x.runs[1], "step": "cancel"}]
    return [
        (page.path.format(name=subject), each) for subject in subjects for each in (fields[:1] if subject else fields)
    ]


class World:
    def __init__(self, cluster):
        self.cluster, admin = cluster, cluster.client
        self.channel = open_channel(cluster.server)
        cluster.apply(SHARED)
        cluster.apply(MINE)
        cluster.add_agent("--slots", 4, queues=["shared", f"{MARK}-queue"], name="for-both")
        assert cluster.run("backup").id == 1
        admin.set_user("outsider", roles={"mine": "admin"})
        self.token = admin.create_token(user="outsider").text
        self.visitor = Visitor(cluster.server.http_url).sign_in(self.token)
        self.alone = self.look_around()

        cluster.apply(HIDDEN)
        admin.set_secret(f"{MARK}-secret", "long enough", project=f"{MARK}-project")
        failed = cluster.run(f"{MARK}-project/backup")
        place = {"queue": "shared", "project": f"{MARK}-project", "title": MARK}
        held, running = admin.submit("true", hold=True, **place), admin.submit("sleep 600", **place)
        wait_until(lambda: admin.get_run(running.id).status == "running")
        self.hidden = things(MARK, [failed.id, held.id, running.id])
        self.in_company = self.look_around()

    def call(self, name, request, project=""):
        call = start_call(self.channel, name, self.token, [request], project=project)
        status, text = outcome(call, first_only=name in ENDLESS)
        return f"{status} {VOLATILE.sub('', text)}"

    def visit(self, method, path, fields):
        answer = (
            self.visitor.get(path, params=fields or None) if method == "GET" else self.visitor.send_form(path, **fields)
        )
        assert answer.status_code < 500
        if not any(MARK in str(sent) for sent in (path, fields)):
            assert MARK not in answer.text, path
        return f"{answer.status_code} {words(SimpleNamespace(text=VOLATILE.sub('', answer.text)))}"

    def look_around(self):
        """All that can be read without naming anything hidden."""
        seen = {}
        for name in PROBES.keys() & METHODS.keys():
            for request, twin in zip(requests_of(name, MADE_UP), requests_of(name, things("", [0] * 3)), strict=True):
                if request == twin:
                    seen[name, str(request)] = self.call(name, request)
        for page in PAGES:
            if "GET" in page.methods and page.path not in STREAMS and not page.public:
                path, fields = visits_of(page, MADE_UP)[0]
                seen[path, ""] = self.visit("GET", path, fields)
        return seen

    def as_if_made_up(self, text):
        for real, made_up in zip(self.hidden.runs, MADE_UP.runs, strict=True):
            text = re.sub(rf"(?<=[Rr]un ){real}\b", str(made_up), text)
        return text.replace(MARK, TWIN)


@pytest.fixture(scope="module")
def world(module_cluster):
    world = World(module_cluster)
    yield world
    world.channel.close()
    world.visitor.close()


def test_every_call_has_a_probe():
    assert PROBES.keys() == METHODS.keys()


def test_what_names_nothing_is_answered_as_if_the_other_project_did_not_exist(world):
    assert "echo mine" in world.alone["GetTask", "{'task': 'backup'}"] and "backup" in world.alone["/tasks", ""]
    assert {key: (text, world.alone[key]) for key, text in world.in_company.items() if text != world.alone[key]} == {}


@pytest.mark.parametrize("name", [name for name, probes in PROBES.items() if callable(probes)])
def test_a_call_cannot_tell_another_projects_thing_from_none(world, name):
    for real, made_up in zip(requests_of(name, world.hidden), requests_of(name, MADE_UP), strict=True):
        if real != made_up:
            assert world.as_if_made_up(world.call(name, real)) == (answer := world.call(name, made_up)), real
            assert MARK not in answer


@pytest.mark.parametrize("name", ["GetTask", "ListTasks", "ListRuns", "NextFirings", "Export", "ListSecrets", "Why"])
def test_choosing_another_project_shows_nothing_of_it(world, name):
    for request in requests_of(name, MADE_UP):
        real, made_up = (world.call(name, request, x.project) for x in (world.hidden, MADE_UP))
        assert world.as_if_made_up(real) == made_up and MARK not in made_up


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.path not in STREAMS and not page.public and page.path != "/sign-out"],
    ids=lambda page: page.path,
)
def test_a_page_cannot_tell_another_projects_thing_from_none(world, page):
    for method in page.methods:
        for real, made_up in zip(visits_of(page, world.hidden), visits_of(page, MADE_UP), strict=True):
            if real != made_up:
                assert world.as_if_made_up(world.visit(method, *real)) == world.visit(method, *made_up), real


def test_metrics_name_nothing_of_another_project(world):
    from_afar = {"Authorization": f"Bearer {world.token}", "X-Forwarded-For": "192.0.2.1"}
    status, text = world.cluster.server.get("/metrics", from_afar)
    assert status == 200 and 'project="mine",task="backup"' in text and MARK not in text


def test_all_that_asking_changed_nothing_in_the_hidden_project(world):
    admin = world.cluster.client
    assert [admin.get_run(run).status for run in world.hidden.runs] == ["failed", "held", "running"]
    assert all(task.enabled for task in admin.tasks()) and len(admin.runs()) == 4


def test_a_chain_shows_nothing_of_another_projects_followers(world):
    cluster, admin = world.cluster, world.cluster.client
    cluster.apply(f"""
        project: {MARK}-project
        defaults: {{queue: shared, run: exit 1, triggers: [{{after: mine/backup}}]}}
        tasks:
          {MARK}-fails: {{}}
          {MARK}-awaits-approval: {{approval: true}}
          {MARK}-is-refused: {{needs: backup}}
          {MARK}-joins: {{triggers: [{{all: [{{after: mine/backup}}, {{event: {MARK}-never}}]}}]}}
    """)
    run = cluster.run("mine/backup").id
    wait_until(lambda: admin.runs(task=f"{MARK}-fails", status="failed"))
    calls = [(name, {"id": run}) for name in ("GetChain", "WatchChain", "RetryChain", "AbortChain", "GetRun")]
    calls += [("Why", {"run_id": run}), ("ListRuns", {"chain": run}), ("ListChains", {"with_runs": True})]
    answers = {name: world.call(name, request) for name, request in calls}
    assert MARK not in str(answers) + "".join(world.look_around().values())
    assert "status: STATUS_COMPLETED\ntask:" in answers["GetChain"] and "run_count: 1\n" in answers["GetChain"]
    assert world.call("ListChains", {"statuses": ["STATUS_FAILED", "STATUS_WAITING"]}) == "OK "
    for path in (f"/chains/{run}", f"/runs/{run}"):
        assert world.visit("GET", path, {}).startswith("200")
    assert [each.status for each in admin.runs(task=f"{MARK}-awaits-approval")] == ["held"]
