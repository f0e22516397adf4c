"""A store saved by any release opens whole, and its work goes on. Never change a saved one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from oncue.client import AccessError
from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

SAVED = sorted(path.parent for path in Path(__file__).parent.glob("released/*/store.sql"))


@pytest.fixture(params=SAVED, ids=lambda path: path.name)
def saved(request):
    return request.param


@pytest.fixture
def cluster(saved, tmp_path):
    with Cluster(tmp_path) as cluster:
        server = cluster.add_server(start=False)
        server.folder.mkdir()
        with closing(sqlite3.connect(server.folder / "oncue.db")) as store:
            store.executescript((saved / "store.sql").read_text())
        shutil.copy(saved / "test.key", cluster.key_file)
        cluster.key_file.chmod(0o600)
        server.start()
        yield cluster


def test_every_release_is_among_them():
    assert {"0.1.0", "0.2.0"} <= {path.name for path in SAVED}


@pytest.mark.parametrize("saved", SAVED[:1], indirect=True, ids=lambda path: path.name)
def test_the_longest_runs_of_history_count_for_the_default_lease(cluster):
    completed = {run.task for run in cluster.client.runs(status="completed", limit=None) if run.task}
    with closing(sqlite3.connect(cluster.server.folder / "oncue.db")) as store:
        known = store.execute("SELECT name FROM task_states WHERE extra LIKE '%longest_run%'").fetchall()
    assert completed and completed <= {name for (name,) in known}


def test_a_saved_store_opens_whole_and_goes_on(saved, cluster):
    facts, client = json.loads((saved / "facts.json").read_text()), cluster.client
    for old in facts["runs"]:
        new = client.get_run(old["id"]).to_dict()
        assert {key: new[key] for key in old} == old
    assert client.output(1) == b"saved\n"
    (cluster.work / "old.yaml").write_text(facts["export"])
    assert json.loads(cluster.cli("apply", "old.yaml", "--json", check=True).stdout)["changes"] == []
    assert cluster.connect(token=facts["token"]).whoami().sees == {"shop": ["north"]}
    assert [queue.state for queue in client.queues()] == ["open", "paused"]
    assert (client.get_task("monthly").enabled, client.decisions("monthly")[0].kind) == (False, "off")
    assert "apply" in [entry.action for entry in client.audit()]

    (cluster.work / "count").write_text("42")
    cluster.add_agent()
    (joined,) = client.fire("go", password="open-sesame", payload=b"mended", wait=60).runs
    assert (joined.id > len(facts["runs"]), client.output(joined.id)) == (True, b"mended")
    (watched,) = wait_until(lambda: client.runs(task="watched", status="completed"))
    assert client.output(watched.id) == b"41 42\n"
    assert client.wait(client.release(3)[0].id, timeout=60).ok


@pytest.mark.parametrize("saved", SAVED[1:], indirect=True, ids=lambda path: path.name)
def test_chains_joins_limits_and_shipped_files_go_on(saved, cluster):
    facts, client = json.loads((saved / "facts.json").read_text()), cluster.client
    assert [dict(agent.labels)["role"] for agent in client.agents()] == ["web"]
    assert [(each.number, each.label) for each in client.revisions("total")] == [(2, "two"), (1, "one")]
    assert [run.id for run in client.runs(awaiting_approval=True)] == [facts["awaiting"]]
    with pytest.raises(AccessError, match="expired"):
        cluster.connect(token=facts["tokens"]["expired"]).whoami()
    assert cluster.connect(token=facts["tokens"]["lasting"]).whoami().name == "ada"

    (cluster.work / "mended").touch()
    cluster.add_agent("--label", "role=web", name="another")
    assert client.chain(facts["chain"]).status == "failed"
    client.retry_chain(facts["chain"])
    (total,) = wait_until(lambda: client.runs(task="total"))
    client.approve(total.id)
    assert client.wait(total.id, timeout=60).revision == 2 and client.output(total.id) == b"two [1,2]\n"
    assert client.chain(facts["chain"]).status == "completed"

    assert client.fire("b", params={"REGION": "us"}).runs == []
    assert [run.params for run in client.fire("b", params={"REGION": "eu"}).runs] == [{"REGION": "eu"}]

    spent = client.run("limited", params={"CUSTOMER": "x"})
    assert cluster.run("limited", params={"CUSTOMER": "y"}).ok
    assert "quota" in " ".join(client.why(spent.id)) and client.get_run(spent.id).attempt == 0
