"""An app's tasks on a real server and agent."""

import asyncio
import importlib.util
import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from oncue.app import RunFailedError
from oncue.client import AccessError, NotFoundError, OncueError, WaitTimeoutError
from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

JOBS = """
import asyncio, os, time
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from oncue.app import App, current_run
from oncue.client import Client, OncueError

app = App(queues={"serial": {"concurrency": 1}}, limits={"one": {"concurrency": 1}})

@dataclass
class Invoice:
    total: Decimal
    due: date

@app.task
def invoice(total: Decimal, due: date, urgent: bool = False) -> Invoice:
    return Invoice(total * (2 if urgent else 1), due)

@app.task
async def double(n: int) -> int:
    return 2 * n

@app.task(retries=2, retry_delay="0s", no_retry=ValueError)
def fussy(final: bool) -> None:
    print("attempt", current_run().attempt)
    raise (ValueError if final else KeyError)("no such user")

@app.task(schedule={"at": "02:30"})
def meet(me: str = "x", other: str = "x") -> None:
    open(me, "w").close()
    while not os.path.exists(other):
        time.sleep(0.01)

@app.task
def descend(depth: int) -> int:
    return descend.enqueue(depth - 1).get() + 1 if depth else 0

@app.task
async def fan_out(count: int) -> int:
    runs = await double.enqueue_many_async({"n": n} for n in range(count))
    return sum(await asyncio.gather(*(run.get_async() for run in runs)))

@app.task(queue="serial")
def in_serial_queue(again: bool) -> None:
    if again:
        in_serial_queue.enqueue(False).get()

@app.task(uses="one")
def under_limit(again: bool) -> None:
    if again:
        under_limit.enqueue(False).get()

@app.task(overlap="wait")
def taking_turns(again: bool) -> None:
    if again:
        taking_turns.enqueue(False).get()

@app.task(may_start="allowed")
def overstep(other_run: int) -> list[str]:
    with Client() as client:
        calls = [
            lambda: client.run("allowed"),
            lambda: client.run("forbidden"),
            lambda: client.run("allowed", force=True),
            lambda: client.get_run(other_run),
            lambda: client.submit("true"),
            lambda: client.tasks(),
        ]
        return [outcome(call) for call in calls]

def outcome(call):
    try:
        call()
    except OncueError as error:
        return type(error).__name__
    return "done"

@app.task(each={"in": [1, 2, 3], "as": "n"})
def square(n: int) -> int:
    return n * n

@app.task
def sum_of_squares() -> int:
    return sum(square.enqueue().get())

@app.task(approval={"not_by_starter": True})
def pay() -> None: ...

@app.task
def ask_to_pay() -> int:
    return pay.enqueue().id

@app.task
def wait_for_held() -> int:
    return double.options(hold=True).enqueue(21).get()

@app.task
def days() -> list[date]:
    return [date(2027, 1, 4), date(2027, 1, 5)]

@app.task(triggers=[{"after": days}], each={"from": "days", "as": "day"})
def weekday(day: date) -> int:
    return day.isoweekday()

@app.task(triggers=[{"after": weekday}], inputs={"numbers": "weekday"})
def add_up(numbers: list[int]) -> int:
    return sum(numbers)
"""
FILE = f"""
tasks:
  allowed: {{run: echo started}}
  forbidden: {{run: date}}
  from-shell:
    run: echo "$ONCUE_TOKEN" | tee token; {sys.executable} -m oncue.cli run allowed --wait
    may_start: [allowed]
"""
SLOTS = 2


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        (cluster.work / "jobs.py").write_text(JOBS)
        cluster.add_server()
        cluster.cli("apply", "-", "--app", "jobs", input=FILE, check=True)
        token = cluster.client.create_token(queues=["default", "serial"]).text
        cluster.add_agent("--app", "jobs", "--slots", SLOTS, token=token)
        yield cluster


@pytest.fixture(scope="module")
def jobs(cluster):
    spec = importlib.util.spec_from_file_location("jobs", cluster.work / "jobs.py")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONCUE_SERVER", cluster.address)
        patch.setenv("ONCUE_TOKEN", cluster.token)
        patch.setitem(sys.modules, "jobs", module)
        spec.loader.exec_module(module)
        yield module


def test_arguments_and_results_come_back_as_annotated_from_code_and_from_text(jobs, cluster):
    run = jobs.invoice.enqueue(Decimal("0.10"), date(2027, 1, 4), urgent=True)
    assert run.get(timeout=60) == jobs.invoice.handle(run.id).get() == jobs.Invoice(Decimal("0.20"), date(2027, 1, 4))
    typed = cluster.run("invoice", params={"total": "1.50", "due": "2027-01-04", "urgent": "no"})
    assert typed.result == {"total": "1.50", "due": "2027-01-04"}
    assert (
        'the argument "total" of invoice is wrong'
        in cluster.run("invoice", params=typed.params | {"total": "x"}).reason
    )


async def test_the_async_twins(jobs):
    runs = await asyncio.gather(*(jobs.double.enqueue_async(n) for n in range(20)))
    assert [await run.get_async(timeout=60) for run in runs] == list(range(0, 40, 2))


@pytest.mark.parametrize(("final", "attempts"), [(True, 1), (False, 3)])
def test_get_raises_with_the_traceback_and_no_retry_ends_the_retries(jobs, final, attempts):
    with pytest.raises(RunFailedError, match=rf"(?s)no such user.*attempt {attempts}\nTraceback.*in fussy"):
        jobs.fussy.enqueue(final).get(timeout=60)


def test_enqueued_runs_go_side_by_side_even_if_the_task_has_a_schedule(jobs):
    for run in jobs.meet.enqueue_many([{"me": "a", "other": "b"}, {"me": "b", "other": "a"}]):
        assert run.get(timeout=60) is None


def test_a_run_can_have_a_time_a_priority_a_hold_and_a_key(jobs, cluster):
    began = datetime.now(UTC)
    later = jobs.double.options(at=timedelta(hours=1), priority=1, key="k").enqueue(1)
    assert jobs.double.options(at=timedelta(hours=2), priority=1, key="k").enqueue(1).id == later.id
    stored = cluster.client.get_run(later.id)
    assert (stored.priority, stored.status, stored.due_at) == (1, "ready", stored.not_before)
    assert began + timedelta(hours=1) <= stored.not_before < began + timedelta(hours=2)
    with pytest.raises(WaitTimeoutError):
        later.get(timeout=0.01)
    held = jobs.double.options(hold=True).enqueue_many([{"n": 2}, {"n": 3}])
    assert [cluster.client.get_run(run.id).status for run in held] == ["held", "held"]
    cluster.client.release(held[0].id)
    assert held[0].get(timeout=60) == 4
    made = cluster.cli("run", "allowed", "--at", "2099-01-04 08:00", "--priority", 2, "--hold", "--json", check=True)
    made = json.loads(made.stdout)
    assert (made["status"], made["priority"], made["not_before"][:16]) == ("held", 2, "2099-01-04T08:00")
    cluster.client.cancel([made["id"], later.id, held[1].id])


def test_jobs_that_wait_for_jobs_do_not_run_out_of_slots_and_share_a_chain(jobs, cluster):
    roots = jobs.descend.enqueue_many([{"depth": 2}] * (SLOTS + 1))
    assert [root.get(timeout=120) for root in roots] == [2] * len(roots)
    runs = cluster.client.runs(task="descend")
    assert sorted(run.message.chain_id for run in runs) == sorted([root.id for root in roots] * 3)
    assert len({run.due_at for run in runs}) == 1
    assert jobs.fan_out.enqueue(5).get(timeout=60) == 20


@pytest.mark.parametrize(
    ("name", "words"), [("in_serial_queue", "queue serial"), ("under_limit", "limit one"), ("taking_turns", "its turn")]
)
def test_a_wait_that_could_never_end_is_refused_and_the_run_follows(jobs, cluster, name, words):
    with pytest.raises(RunFailedError, match=f"RefusedError: .*would never end.*{words}"):
        getattr(jobs, name).enqueue(True).get(timeout=60)
    wait_until(lambda: cluster.client.runs(task=name, status="completed"))


def test_a_job_may_start_only_what_it_is_allowed_and_do_nothing_else(jobs, cluster):
    other = cluster.run("forbidden").id
    assert jobs.overstep.enqueue(other).get(timeout=60) == ["done", *["AccessError"] * 5]


def test_a_command_starts_a_task_with_a_token_that_is_masked_and_ends_with_its_attempt(cluster):
    run = cluster.run("from-shell")
    output = cluster.client.output(run.id).decode()
    assert run.ok and output.startswith(f"oncue_run{run.id}_***") and "started\n" in output, output
    with pytest.raises(AccessError, match="attempt"):
        cluster.connect((cluster.work / "token").read_text()).run("allowed")


def test_a_run_that_a_job_started_is_shown_below_that_job(jobs, cluster):
    root = jobs.descend.enqueue(2)
    root.get(timeout=60)
    first, second, third = cluster.client.wait_chain(root.id).runs
    assert [(run.parent_id, run.upstream_ids) for run in (second, third)] == [(first.id, []), (second.id, [])]
    lines = cluster.cli("chain", root.id, check=True).stdout.splitlines()
    indents = [line.index("descend #") for line in lines if "descend #" in line]
    assert len(indents) == 3 and indents == sorted(set(indents))
    assert f"made by the job of run {first.id} at" in " ".join(cluster.cli("why", second.id).stdout.split())


def test_a_job_can_wait_for_a_run_with_parts_on_a_full_agent(jobs):
    assert [run.get(timeout=120) for run in jobs.sum_of_squares.enqueue_many([{}] * SLOTS)] == [14] * SLOTS


def test_whoever_started_a_job_cannot_approve_what_it_starts(jobs, cluster):
    cluster.client.set_user("ana", roles={"default": "operator"})
    ana = cluster.connect(cluster.client.create_token(user="ana").text)
    held = ana.wait(ana.run("ask_to_pay").id, timeout=60).result
    with pytest.raises(OncueError, match=r"began|start"):
        ana.approve(held)
    cluster.client.approve(held)
    assert cluster.client.wait(held, timeout=60).ok


def test_each_and_inputs_fill_typed_arguments(jobs, cluster):
    jobs.days.enqueue()
    (run,) = wait_until(lambda: cluster.client.runs(task="add_up", status=["completed", "failed"]))
    assert run.result == 3, run.reason
    assert jobs.add_up.enqueue([4, 5]).get(timeout=60) == 9


def test_enqueue_works_in_a_child_that_is_forked_after_the_first_call(jobs, cluster):
    code = """
import jobs, os
assert jobs.double.enqueue(1).get(60) == 2
for n in range(3):
    if not (pid := os.fork()):
        os._exit(jobs.double.enqueue(n).get(60))
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 2 * n == jobs.double.enqueue(n).get(60)
"""
    env = cluster.environment(ONCUE_SERVER=cluster.address, ONCUE_TOKEN=cluster.token)
    del env["GRPC_ENABLE_FORK_SUPPORT"]
    subprocess.run([sys.executable, "-c", code], cwd=cluster.work, env=env, check=True, timeout=120)


def test_a_task_that_was_never_applied_says_how_to_apply_it(jobs):
    with pytest.raises(NotFoundError, match="oncue apply --app"):
        jobs.app.task(name="new")(lambda: None).enqueue()


def test_a_job_goes_on_waiting_through_a_restart_of_the_server(jobs, cluster):
    run = jobs.wait_for_held.enqueue()
    (held,) = wait_until(lambda: cluster.client.runs(task="double", status="held"))
    cluster.server.restart()
    cluster.client.release(held.id)
    assert run.get(timeout=120) == 42


def test_a_handle_refuses_at_once_a_run_that_is_not_its_tasks(jobs, cluster, monkeypatch):
    held, whole = jobs.double.options(hold=True).enqueue(1), jobs.square.enqueue()
    assert jobs.square.handle(whole.id).get(timeout=60) == [1, 4, 9]
    for run in (held, cluster.client.runs(parts_of=whole.id)[0]):
        with pytest.raises(NotFoundError, match=f"task square has no run {run.id}"):
            jobs.square.handle(run.id).get(timeout=5)
        with pytest.raises(NotFoundError, match="task square has no run"):
            asyncio.run(jobs.square.handle(run.id).get_async(timeout=5))
    cluster.client.cancel(held.id)
    monkeypatch.setenv("ONCUE_PROJECT", "another")
    with pytest.raises(NotFoundError, match="task square has no run"):
        jobs.square.handle(whole.id).get()
