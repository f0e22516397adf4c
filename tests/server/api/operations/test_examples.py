"""The examples of the README and of the chains page, played as their comments say."""

from zipfile import ZipFile

from tests.support.examples import copy_example
from tests.support.waiting import wait_until


def install(cluster, name):
    copy_example(cluster, name)
    cluster.cli("apply", "tasks.yaml", check=True)


def completed(cluster, task, count=1):
    return wait_until(lambda: len(runs := cluster.client.runs(task=task, status="completed")) >= count and runs)


def test_the_archive_is_made_verified_and_cleaned_up_after(cluster):
    cluster.add_agent()
    install(cluster, "archive")
    completed(cluster, "verify")
    (archive, *_) = completed(cluster, "archive")
    assert sorted(ZipFile(cluster.work / archive.result["archive"]).namelist()) == ["expenses.csv", "notes.txt"]
    cluster.cli("fire", "archive", check=True)
    completed(cluster, "verify", 2)
    cluster.client.fire("archive", params={"FOLDER": "missing"})
    completed(cluster, "clean-up")
    assert "no good archive" in (cluster.work / "out" / "failures.log").read_text()


def test_a_broken_warehouse_night_is_mended_with_one_command_and_approved(cluster):
    cluster.add_agent("--slots", 8)
    install(cluster, "warehouse")
    client = cluster.client
    client.set_enabled("discover", False, trigger="schedule")
    (lock := cluster.work / "sources" / "stock.lock").touch()
    cluster.cli("fire", "fx-rates", input="rates-are-ready\n", check=True)

    night = cluster.cli("run", "discover", "--wait-chain")
    assert night.returncode == 1 and "oncue retry --chain 1" in night.stdout, night.stdout + night.stderr
    assert "the source system has locked stock" in cluster.cli("why", "check", check=True).stdout
    (failed,) = client.runs(task="load")
    assert f"run {failed.id} of load failed".encode() in client.output(completed(cluster, "page")[0].id)
    parts = client.runs(parts_of=failed.id)
    assert [part.item for part in parts] == ["customers", "orders", "returns", "stock", "suppliers"]
    assert max(sum(one.started_at <= part.started_at < one.finished_at for one in parts) for part in parts) == 3

    lock.unlink()
    cluster.cli("retry", "--chain", 1, check=True)
    (publish,) = wait_until(lambda: client.runs(awaiting_approval=True))
    assert (publish.task, client.chain(1).status) == ("publish", "waiting")
    cluster.cli("approve", publish.id, check=True)
    chain = client.wait_chain(1, timeout=60)
    assert chain.ok and client.output(publish.id) == b"published 11 rows\n"
    ran = sorted(run.task for run in chain.runs if run.task != "close")
    assert ran == ["backup", "check", "discover", "load", "load", "page", "publish"]
    retry = client.get_run(failed.id).retried_by
    assert [part.item for part in client.runs(parts_of=retry) if part.id > retry] == ["stock"]
    assert cluster.run("close").ok
    assert (cluster.work / "out" / "close.txt").read_text().endswith(" 341.50\n")
