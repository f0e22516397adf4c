"""Past a limit, a real server with capped memory refuses, names the limit, and goes on working."""

import psutil
import pytest

from oncue.client import OncueError

KIB, MIB = 2**10, 2**20
EVENTS = ", ".join(f"{{event: e{number}}}" for number in range(1000))


@pytest.fixture(scope="module")
def cluster(module_cluster):
    psutil.Process(module_cluster.server.pid).rlimit(psutil.RLIMIT_DATA, (1500 * MIB, 1500 * MIB))
    module_cluster.apply("""
        queues: {unserved: {}}
        tasks:
          sized:
            run: 'wc -c < "$ONCUE_PAYLOAD"; printf %s "$P" | wc -c'
            params: {P: ""}
            triggers: [{event: {}}]
          result: {run: 'printf "%${N}s" 1 > "$ONCUE_RESULT"', params: {N: "1"}}
          crowded: {run: "true", queue: unserved, triggers: [{event: {}}]}
          flood: {run: "true", triggers: [{watch: {program: ["yes"]}, enabled: false}]}
    """)
    return module_cluster


def tasks(count, text):
    return "tasks:\n" + "".join(f"  t{number}: {text}\n" for number in range(count))


FILES = {
    "size": (lambda: "#" * (16 * MIB + 1), "limit of 16 MiB"),
    "nesting": (lambda: "x-a: " + "[" * 32 + "]" * 32, "limit of 32 levels"),
    "triggers from defaults": (
        lambda: f"defaults: {{triggers: [{EVENTS}]}}\n" + tasks(5000, "{run: x}"),
        "limit of 1,000,000 triggers",
    ),
    "members of a shared trigger": (
        lambda: f"triggers: {{wide: {{all: [{EVENTS}]}}}}\n" + tasks(20_000, "{run: x, triggers: [wide]}"),
        "limit of 1,000,000 triggers",
    ),
}


@pytest.mark.parametrize("case", FILES)
def test_a_task_file_past_a_limit_is_refused(cluster, case):
    make, expected = FILES[case]
    before = len(cluster.client.tasks())
    done = cluster.cli("apply", "-", input=make())
    assert done.returncode == 2
    assert expected in done.stderr
    assert len(cluster.client.tasks()) == before


def test_parameters_and_a_payload_may_reach_their_limits_and_not_pass_them(cluster):
    client, most = cluster.client, 64 * KIB - len("P")
    (run,) = client.fire("sized", params={"P": "x" * most}, payload=bytes(MIB)).runs
    assert client.wait(run.id, timeout=60).ok
    assert client.output(run.id).split() == [b"%d" % MIB, b"%d" % most]
    with pytest.raises(OncueError, match="64 KiB"):
        client.fire("sized", params={"P": "x" * (most + 1)})
    with pytest.raises(OncueError, match="1 MiB"):
        client.fire("sized", payload=bytes(MIB + 1))


def test_a_result_may_reach_its_limit_and_not_pass_it(cluster):
    assert cluster.run("result", params={"N": str(MIB)}).result == 1
    run = cluster.run("result", params={"N": str(MIB + 1)})
    assert run.status == "failed"
    assert "1 MiB" in run.reason


def test_a_source_that_never_ends_is_cut_off(cluster):
    done = cluster.cli("probe", "flood")
    assert done.returncode == 1
    assert "16 MiB" in done.stdout + done.stderr


def test_no_call_takes_a_task_past_its_waiting_runs(cluster):
    client = cluster.client
    old = client.run_many("crowded", [{}] * 2).ids
    client.cancel(old)
    for _ in range(25):
        made = client.run_many("crowded", [{}] * 10_000)
        assert not made.refusals
    with pytest.raises(OncueError, match="250,000 waiting runs"):
        client.run("crowded")
    assert "250,000 waiting runs" in client.fire("crowded").no_runs[0].reason

    client.cancel(made.ids[0])
    with pytest.raises(OncueError, match="250,000 waiting runs"):
        client.retry(old)
    assert len(client.retry(old[0])) == 1
    assert client.get_task("crowded").waiting == 250_000
