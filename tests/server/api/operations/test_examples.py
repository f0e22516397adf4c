"""The examples of the README and of the workflows page, played as their comments say."""

import re
from datetime import UTC, datetime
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


def test_a_broken_warehouse_night_is_explained_retried_and_finished(cluster):
    cluster.add_agent(queues=["warehouse"])
    install(cluster, "warehouse")
    cluster.client.set_enabled("night", False, trigger="schedule")
    stock = cluster.work / "sources" / "stock.csv"
    away = stock.rename(stock.with_suffix(".away"))
    # 30 April 2027 is a Friday, and so its month's last working day.
    cluster.client.run("night", due=datetime(2027, 4, 30, tzinfo=UTC))
    wait_until(lambda: len(cluster.client.runs(status=["completed", "failed"])) == 5)
    cluster.cli(
        "fire", "fx-rates", input="rates-are-ready\n", env={"ONCUE_EVENT_PASSWORD": "rates-are-ready"}, check=True
    )

    why = cluster.cli("why", "load", check=True).stdout
    assert "the source sources/stock.csv is missing" in why
    away.rename(stock)
    cluster.cli("retry", re.search(r"oncue retry (\d+)", why)[1], check=True)
    wait_until(lambda: "waiting for the file out/go.flag" in cluster.cli("why", "load").stdout)
    (cluster.work / "out" / "go.flag").touch()
    completed(cluster, "close")
    assert (cluster.work / "out" / "close.txt").read_text().endswith(" 341.50\n")
