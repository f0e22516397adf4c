"""No call or definition makes the server's memory grow without limit, or stops it."""

import asyncio

import pytest

from oncue.client import AsyncClient, InvalidError, RefusedError
from oncue.server.api.buffers import Buffers
from oncue.server.errors import OverLimit
from tests.support.console import token_of
from tests.support.raw_calls import open_channel, outcome, start_call
from tests.support.waiting import wait_until

MEBIBYTE = 1 << 20
LARGE = "x" * 65_000


def test_buffers_refuse_a_user_past_the_limit_and_nobody_else():
    buffers = Buffers(per_user=2 * MEBIBYTE, total=3 * MEBIBYTE, refusal=OverLimit)
    with buffers.holding("ana", 2 * MEBIBYTE), buffers.holding("ana", 100), buffers.holding("bo", MEBIBYTE):
        for user in ("ana", "bo"):
            with pytest.raises(OverLimit):
                buffers.holding(user, MEBIBYTE)
        with buffers.holding("cy", 9 * MEBIBYTE), pytest.raises(OverLimit):
            buffers.check("cy")
    with buffers.holding("ana", MEBIBYTE), buffers.holding("ana", MEBIBYTE):
        buffers.check("ana")


def test_the_parameters_of_waiting_runs_are_limited_in_bytes(module_cluster):
    module_cluster.apply("""
        queues: {unserved: {}}
        defaults: {queue: unserved}
        tasks: {bulky: {run: x, params: {DATA: ""}}, other: {run: x}}
    """)
    client, channel = module_cluster.client, open_channel(module_cluster.server)
    batch = {"requests": [{"task": "bulky", "params": {"DATA": LARGE}}] * 360}
    made = [n for _ in range(3) for n in next(start_call(channel, "RunTasks", module_cluster.token, [batch])).ids if n]
    assert 1000 < len(made) < 1040
    with pytest.raises(RefusedError, match="64 MiB of parameters"):
        client.run("bulky", params={"DATA": LARGE})
    assert client.run("other").id
    assert outcome(start_call(channel, "CancelRuns", module_cluster.token, [{"ids": made[:5]}]))[0] == "OK"
    assert client.run("bulky", params={"DATA": LARGE}).id
    channel.close()


def test_unread_streams_are_refused_past_a_limit_and_hold_up_no_other_user(module_cluster):
    module_cluster.apply("tasks: {loud: {run: head -c 12000000 /dev/zero}}")
    run, token = module_cluster.run("loud"), token_of(module_cluster, "idle", "viewer")
    # With a small window that never grows, what is not read stays with the server.
    with open_channel(module_cluster.server, ("grpc.http2.bdp_probe", 0)) as channel:
        streams = [start_call(channel, "ReadOutput", token, [{"id": run.id}]) for _ in range(80)]

        def refusal():
            status, details = outcome(start_call(channel, "ReadOutput", token, [{"id": run.id}]), first_only=True)
            return status == "RESOURCE_EXHAUSTED" and details

        assert "16 MiB for each user" in wait_until(refusal)
        assert module_cluster.client.output(run.id) == bytes(12_000_000)
        for stream in streams:
            stream.cancel()
        wait_until(lambda: not refusal())


def test_a_task_that_names_a_large_secret_too_often_is_refused_or_fails_its_run(module_cluster):
    module_cluster.client.set_secret("large", "small at first")
    env = ", ".join(f"V{number}: {{secret: large}}" for number in range(200))
    module_cluster.apply(f"tasks: {{greedy: {{run: 'true', env: {{{env}}}}}, modest: {{run: 'true'}}}}")
    module_cluster.client.set_secret("large", LARGE)
    with pytest.raises(InvalidError, match="over the limit of 1 MiB"):
        module_cluster.apply(f"tasks: {{greedier: {{run: 'true', env: {{{env}}}}}}}")
    run = module_cluster.run("greedy")
    assert run.status == "failed" and "over the limit of 1 MiB" in run.reason
    assert module_cluster.run("modest").ok and "the engine failed" not in module_cluster.server.log


@pytest.mark.parametrize(("depth", "status"), [(100, "completed"), (101, "failed"), (900, "failed")])
def test_a_result_may_be_nested_only_so_deep(module_cluster, depth, status):
    (module_cluster.work / "deep.json").write_text("[[]," + "[" * (depth - 1) + "]" * depth)
    module_cluster.apply("""tasks: {deep: {run: 'cat deep.json > "$ONCUE_RESULT"'}}""")
    run = module_cluster.run("deep")
    assert run.status == status and (run.ok or "more than 100 levels" in run.reason)
    if depth == 900:
        module_cluster.cli("runs", "--task", "deep", "--json", check=True)


@pytest.mark.parametrize("call", ["run", "fire", "submit"])
def test_a_key_that_comes_again_with_other_parameters_is_refused(module_cluster, call):
    module_cluster.apply("tasks: {keyed: {run: 'true', params: {A: '', B: ''}, triggers: [{event: keyed}]}}")

    def start(**params):
        made = getattr(module_cluster.client, call)("true" if call == "submit" else "keyed", params=params, key="k")
        return made.runs[0].id if call == "fire" else made.id

    assert start(A="1", B="2") == start(B="2", A="1")
    with pytest.raises(InvalidError, match="other parameters") as refused:
        start(A="1", B="3")
    assert refused.value.reason == "key_reused"


async def test_a_refusal_in_a_batch_has_its_reason_too(module_cluster):
    async with AsyncClient(module_cluster.address, token=module_cluster.token) as client:
        errors = await asyncio.gather(*(client.run("nothing") for _ in range(3)), return_exceptions=True)
    assert [error.reason for error in errors] == ["not_found"] * 3
