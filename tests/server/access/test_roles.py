"""Every call of the API, made by every kind of caller. A new call fails here until it has a row in RULES."""

import itertools
from typing import NamedTuple

import pytest

from tests.support.raw_calls import METHODS, open_channel, outcome, start_call
from tests.support.waiting import wait_until

# Each may do all that those before it may. "admin" is the project's; "root" is admin of all projects.
RANKS = ["viewer", "operator", "editor", "admin", "root"]

# Whatever belongs to the project has this in its name, so an answer to an outsider must never hold it.
MARK = "classified"
PROJECT, QUEUE, TASK = f"{MARK}-project", f"{MARK}-queue", f"{MARK}-task"

TASKS = f"""
project: {PROJECT}
queues:
  {QUEUE}: {{concurrency: unlimited}}
tasks:
  {TASK}:
    queue: {QUEUE}
    run: echo {MARK}
    triggers:
      - {{name: yearly, schedule: {{cron: "0 0 1 1 *"}}}}
      - {{name: looks, watch: {{program: echo 1, every: 1h}}}}
      - event: {{name: go}}
"""


class World:
    def __init__(self, cluster):
        self.cluster, self.client = cluster, cluster.client
        self._numbers = itertools.count()
        cluster.apply(TASKS)
        self.client.set_secret(f"{MARK}-secret", "long enough", project=PROJECT)
        roles = {rank: {PROJECT: rank} for rank in RANKS} | {"root": {"*": "admin"}, "outsider": {"other": "admin"}}
        self.tokens = {"nobody": "", "wrong": cluster.token[:-4] + "zzzz"}
        for rank, held in (roles | {"roleless": {}}).items():
            self.client.set_user(f"a-{rank}", roles=held)
            self.tokens[rank] = self.client.create_token(user=f"a-{rank}").text
        self.tokens["agent"] = self.client.create_token(queues=[QUEUE]).text
        self.agent = cluster.add_agent(queues=[QUEUE], token=self.tokens["agent"], name=f"{MARK}-agent")
        self.channel = open_channel(cluster.server)
        self.ran = self.finished()

    def name(self):
        return f"spare-{next(self._numbers)}"

    def finished(self):
        return self.cluster.run(TASK).id

    def failed(self):
        return self.client.wait(self.client.submit("false", queue=QUEUE, title=MARK).id).id

    def submitted(self, **options):
        return self.client.submit("true", queue=QUEUE, title=MARK, **options).id

    def held(self):
        return {"ids": [self.submitted(hold=True)]}

    def running(self, queue=QUEUE):
        run = self.client.submit(f"sleep 60 # {self.name()}", queue=queue)
        wait_until(lambda: self.client.get_run(run.id).status == "running", message=lambda: self.client.why(run.id))
        return {"ids": [run.id]}

    def awaiting_approval(self):
        return {"ids": [self.client.run(self.task("approval: {not_by_starter: false}")).id]}

    def task(self, more=""):
        name = self.name()
        self.cluster.apply(f"{{project: {PROJECT}, tasks: {{{name}: {{run: date, queue: {QUEUE}, {more}}}}}}}")
        return name

    def user(self):
        return self.client.set_user(self.name()).name

    def secret(self):
        name = self.name()
        self.client.set_secret(name, "long enough", project=PROJECT)
        return name


class Rule(NamedTuple):
    role: str  # a rank, "agent", "anyone" for any user's token, or "open" if none is needed
    request: object = None  # in JSON form, or a function of the world that makes one
    filtered: bool = False  # it names nothing, so an outsider gets an answer without the project's things
    ends: tuple[str, ...] = ("OK",)  # for a caller who is allowed


task = {"task": TASK}
trigger = {"task": TASK, "trigger": "looks"}
submit = {"run": {"line": "true"}, "queue": QUEUE}
new_year = {"date": {"year": 2020, "month": 1, "day": 1}}
definitions = {"project": PROJECT, "tasks": [{"name": "applied", "run": {"line": "true"}, "queue": QUEUE}]}
# These name a lease or an agent that does not exist, which the operation may mind.
PAST_THE_DOOR = ("OK", "NOT_FOUND", "FAILED_PRECONDITION", "INVALID_ARGUMENT")

RULES = {
    "WhoAmI": Rule("anyone"),
    "SetUser": Rule("root", {"name": "made"}),
    "ListUsers": Rule("root"),
    "DeleteUser": Rule("root", lambda world: {"name": world.user()}),
    "CreateToken": Rule("root", {"user": "a-viewer"}),
    "ListTokens": Rule("root"),
    "RevokeToken": Rule("root", lambda world: {"name": world.client.create_token(user="a-viewer").token.id}),
    "SetSecret": Rule("editor", {"project": PROJECT, "name": "made", "value": "long enough"}),
    "ListSecrets": Rule("editor", filtered=True),
    "DeleteSecret": Rule("editor", lambda world: {"project": PROJECT, "name": world.secret()}),
    "ListAudit": Rule("admin", {"page_size": 1000}, filtered=True),
    "Session": Rule("agent", {"beat": 1, "hello": {"id": "probe", "life": "1", "name": "probe", "slots": 1}}),
    "SendOutput": Rule("agent"),
    "FetchAttachment": Rule("agent", ends=PAST_THE_DOOR),
    "SendReadings": Rule("agent", ends=PAST_THE_DOOR),
    "SendAnswer": Rule("agent", ends=PAST_THE_DOOR),
    "Apply": Rule("editor", {"definitions": definitions}),
    "Export": Rule("viewer", {"project": PROJECT}),
    "ListRevisions": Rule("viewer", task),
    "Delete": Rule("editor", lambda world: {"kind": "task", "names": [world.task()]}),
    "Fire": Rule("operator", {"name": "go"}),
    "ListQueues": Rule("viewer", filtered=True),
    "SetQueueState": Rule("operator", {"queue": QUEUE, "state": "STATE_OPEN"}),
    "ListScripts": Rule("viewer", {"queue": QUEUE}),
    "ListAgents": Rule("viewer", filtered=True),
    "ListLimits": Rule("viewer", filtered=True),
    "DrainAgent": Rule("operator", {"agent": f"{MARK}-agent", "resume": True}),
    "RestartAgent": Rule("operator", {"agent": f"{MARK}-agent"}),
    "ForgetAgent": Rule("root", {"agent": f"{MARK}-agent"}, ends=("FAILED_PRECONDITION",)),
    "RunTask": Rule("operator", task),
    "RunTasks": Rule("operator", {"requests": [task]}),
    "Submit": Rule("editor", submit),
    "Batch": Rule("open"),  # each call in it is checked, as another test shows
    "Batches": Rule("anyone"),
    "Backfill": Rule("operator", task | {"since": new_year, "until": new_year}, ends=("OK", "FAILED_PRECONDITION")),
    "GetRun": Rule("viewer", lambda world: {"id": world.ran}),
    "WaitRun": Rule("viewer", lambda world: {"id": world.ran}),
    "ListRuns": Rule("viewer", filtered=True),
    "WatchRuns": Rule("viewer", filtered=True),
    "SearchOutput": Rule("viewer", task | {"text": "x"}),
    "ReadOutput": Rule("viewer", lambda world: {"id": world.ran}),
    "HoldRuns": Rule("operator", lambda world: {"ids": [world.submitted(trigger_path="absent")]}),
    "ReleaseRuns": Rule("operator", World.held),
    "CancelRuns": Rule("operator", World.held),
    "AbortRuns": Rule("operator", World.running),
    "ListFailures": Rule("viewer", filtered=True),
    "DismissRuns": Rule("operator", lambda world: {"ids": [world.failed()]}),
    "RetryRuns": Rule("operator", lambda world: {"ids": [world.ran], "force": True}),
    "ApproveRuns": Rule("operator", World.awaiting_approval),
    "RejectRuns": Rule("operator", World.awaiting_approval),
    "ListChains": Rule("viewer", filtered=True),
    "GetChain": Rule("viewer", lambda world: {"id": world.ran}),
    "WatchChain": Rule("viewer", lambda world: {"id": world.finished()}),
    "RetryChain": Rule("operator", lambda world: {"id": world.failed()}),
    "AbortChain": Rule("operator", lambda world: {"id": world.submitted(hold=True)}),
    "EditRuns": Rule("editor", lambda world: world.held() | {"priority": 1}),
    "Purge": Rule("editor", lambda world: {"ids": [world.finished()]}),
    "GetServer": Rule("viewer", filtered=True),
    "Backup": Rule("root"),
    "RotateKey": Rule("root"),
    "RotateCa": Rule("root"),
    "CreateSignInLink": Rule("viewer", filtered=True),
    "ListTasks": Rule("viewer", filtered=True),
    "GetTask": Rule("viewer", task),
    "SetEnabled": Rule("operator", task | {"enabled": True}),
    "ResetTrigger": Rule("operator", trigger),
    "Probe": Rule("operator", trigger),
    "NextFirings": Rule("viewer", filtered=True),
    "PreviewSchedule": Rule("viewer", task | {"schedule": {"cron": "* * * * *"}}),
    "ListDecisions": Rule("viewer", task),
    "Why": Rule("viewer", task),
}
ENDLESS = {"Session", "WatchRuns"}
TAKE_A_PASSWORD = {"Fire", "WaitRun"}


@pytest.fixture(scope="module")
def world(module_cluster):
    world = World(module_cluster)
    yield world
    world.channel.close()


def ask(world, name, caller, request):
    call = start_call(world.channel, name, world.tokens[caller], [request or {}])
    return outcome(call, first_only=name in ENDLESS)


def allowed_callers(rule):
    if rule.role == "agent":
        return ["agent", "root"]
    if rule.role in ("anyone", "open"):
        return [*RANKS, "outsider", "roleless"] + ["nobody"] * (rule.role == "open")
    return RANKS[RANKS.index(rule.role) :] + ["outsider"] * rule.filtered


def refusals(name, caller):
    if caller == "nobody" and name in TAKE_A_PASSWORD:
        return {"UNAUTHENTICATED", "PERMISSION_DENIED"}
    if caller in ("nobody", "wrong"):
        return {"UNAUTHENTICATED"}
    # Whether another project's thing exists need not be told.
    return {"PERMISSION_DENIED", "NOT_FOUND"} if caller in ("outsider", "roleless") else {"PERMISSION_DENIED"}


def test_every_call_has_a_rule():
    assert RULES.keys() == METHODS.keys()


@pytest.mark.parametrize("name", METHODS)
def test_a_call_admits_exactly_the_callers_with_its_role(world, name):
    rule = RULES[name]
    allowed = allowed_callers(rule)
    make_request = rule.request if callable(rule.request) else lambda world: rule.request
    faults = {}
    request = make_request(world)
    for caller in sorted(world.tokens.keys() - allowed):
        status, text = ask(world, name, caller, request)
        if status not in refusals(name, caller):
            faults[caller] = status, text[:200]
    for caller in allowed:
        status, text = ask(world, name, caller, make_request(world))
        if status not in rule.ends or (caller == "outsider" and MARK in text):
            faults[caller] = status, text[:200]
    assert not faults


@pytest.mark.parametrize(
    ("name", "selection"),
    [
        ("ListRuns", task),
        ("ListRuns", {"queue": QUEUE}),
        ("ListRuns", {"queue": QUEUE, "in_start_order": True}),
        ("ListRuns", {"statuses": ["STATUS_HELD"]}),
        ("ListTasks", {"project": PROJECT}),
        ("ListTasks", {"by_next_firing": True}),
        ("NextFirings", task),
        ("Export", {"tasks": [TASK]}),
        ("Export", {}),
        ("Export", {"tasks": [TASK], "revision": 1}),
        ("ListSecrets", {"project": PROJECT}),
        ("Why", lambda world: {"run_id": world.ran}),
    ],
)
def test_no_way_of_asking_shows_an_outsider_the_projects_things(world, name, selection):
    world.held()
    request = selection(world) if callable(selection) else selection
    assert MARK in ask(world, name, "editor", request)[1]
    status, text = ask(world, name, "outsider", request)
    assert status in ("PERMISSION_DENIED", "NOT_FOUND") or (status == "OK" and MARK not in text)


@pytest.mark.parametrize("selection", [{"all": True}, task, {"queue": QUEUE}])
def test_an_outsider_purges_none_of_the_projects_runs(world, selection):
    ask(world, "Purge", "outsider", selection)
    assert world.client.get_run(world.ran).status == "completed"


@pytest.mark.parametrize(
    ("caller", "admitted"), [("nobody", 0), ("outsider", 0), ("viewer", 0), ("operator", 2), ("editor", 3)]
)
def test_each_call_of_a_batch_is_authorised_by_itself(world, caller, admitted):
    calls = [{"run_task": task}, {"fire": {"name": "go"}}, {"submit": submit}]
    for method in ("Batch",) if caller == "nobody" else ("Batch", "Batches"):
        (response,) = start_call(world.channel, method, world.tokens[caller], [{"calls": calls}])
        assert [answer.code == 0 for answer in response.answers] == [True] * admitted + [False] * (3 - admitted)


def test_passwords_cannot_be_tried_on_a_stream(world):
    guess = {"calls": [{"fire": {"name": "go", "password": "guess"}}]}
    assert ask(world, "Batches", "operator", guess)[0] == "INVALID_ARGUMENT"


def test_a_key_does_not_give_one_caller_the_runs_of_another(world):
    assert ask(world, "RunTask", "operator", task | {"key": "shared"})[0] == "OK"
    assert ask(world, "RunTask", "outsider", task | {"key": "shared"})[0] in ("PERMISSION_DENIED", "NOT_FOUND")


@pytest.mark.parametrize("queue", [QUEUE, "default"])
def test_a_queue_does_not_admit_another_projects_work(world, queue):
    assert ask(world, "Submit", "outsider", submit | {"queue": queue, "project": "other"})[0] != "OK"


def test_watching_runs_shows_only_the_callers_projects(world):
    world.cluster.apply("{project: other, queues: {theirs: {}}}")
    watching = start_call(world.channel, "WatchRuns", world.tokens["outsider"], [{}])
    next(watching)
    world.held()
    own = world.client.submit("true", queue="theirs", hold=True)
    assert next(run.id for changes in watching for run in changes.runs) == own.id
    watching.cancel()


def test_an_agents_token_covers_only_its_queues(world):
    hello = {"id": "greedy", "life": "1", "name": "greedy", "slots": 1}
    for queues in (["default"], [QUEUE, "default"]):
        assert (
            ask(world, "Session", "agent", {"beat": 1, "hello": hello | {"queues": queues}})[0] == "PERMISSION_DENIED"
        )
    ask(world, "Session", "agent", {"beat": 1, "hello": hello | {"unclaimed_queues": True}})
    assert [list(agent.queues) for agent in world.client.agents() if agent.name == "greedy"] == [[QUEUE]]


def test_an_agents_token_cannot_take_the_place_of_another_queues_agent(world):
    world.running("default")
    other = next(agent for agent in world.client.agents() if agent.name == world.cluster.agent.name)
    ids = [path.read_text().strip() for path in world.cluster.agent.folder.glob("agents/*/id")]
    (whole,) = (each for each in ids if each.startswith(other.id) and each != other.id)
    hello = {"id": whole, "life": "1", "name": "impostor", "slots": 1}
    assert ask(world, "Session", "agent", {"beat": 1, "hello": hello})[0] == "PERMISSION_DENIED"
