"""Chains, parts, approvals and limits."""

from tests.bench.breadth.features import feature, linear


@feature
def list_chains(world, by):
    return by.clients("chains") | by.grpc("ListChains", page_size=100) | by.cli("chains") | by.page("/chains")


@linear
def show_a_chain(world, by):
    ways = by.clients("chain", world.chain) | by.grpc("GetChain", id=world.chain)
    return ways | by.cli("chain", world.chain) | by.page(f"/chains/{world.chain}")


@linear
def grid_of_chains(world, by):
    return by.page("/tasks/link0")


def _to_the_end(world, by, task):
    def run():
        assert world.client.wait_chain(world.client.run(task).id).ok

    return {"client": run} | by.cli("run", task, "--wait-chain")


@linear
def run_a_chain_with_results(world, by):
    return _to_the_end(world, by, "link0")


@linear
def run_parts_and_a_join(world, by):
    return _to_the_end(world, by, "parts")


@linear
def list_parts(world, by):
    (run,) = world.finished("parts", 1)
    ways = by.clients("runs", parts_of=run, limit=None) | by.grpc("ListRuns", parts_of=run, page_size=world.batch)
    return ways | by.cli("runs", "--parts-of", run, "--limit", 0) | by.page(f"/runs/{run}")


@linear
def retry_a_chain(world, by):
    (run,) = world.finished("failing-parts", 1)
    ways = by.clients("retry_chain", run) | by.grpc("RetryChain", id=run)
    return ways | by.cli("retry", "--chain", run) | by.form(f"/chains/{run}/retry")


@linear
def abort_a_chain(world, by):
    (run,) = world.made("waiting-parts", 1)
    ways = by.clients("abort_chain", run) | by.grpc("AbortChain", id=run)
    return ways | by.cli("abort", "--chain", run) | by.form(f"/chains/{run}/abort")


@linear
def approve(world, by):
    ids = world.made("asks")
    return by.clients("approve", ids) | by.grpc("ApproveRuns", ids=ids) | by.cli("approve", *ids)


@feature
def reject(world, by):
    (run,) = world.made("asks", 1)
    ways = by.clients("reject", run) | by.grpc("RejectRuns", ids=[run])
    return ways | by.cli("reject", run) | by.form(f"/runs/{run}/review", verdict="reject")


@linear
def list_limits(world, by):
    return by.clients("limits") | by.grpc("ListLimits") | by.cli("limits") | by.page("/limits")


@feature
def why_a_limited_run(world, by):
    run = world.limited
    return by.clients("why", run) | by.grpc("Why", run_id=run) | by.cli("why", run) | by.page(f"/runs/{run}")
