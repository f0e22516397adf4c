"""The other tests run on the oldest Python that is supported. `.ci/run` also installs the newest, from conda-forge."""

from tests.support.manual import ROOT
from tests.support.services.web import Web
from tests.support.waiting import program

TASKS = """
tasks:
  list: {run: 'echo [1, 2] > "$ONCUE_RESULT"'}
  double: {call: "jobs:double", each: {from: list, as: number}, triggers: [{after: list}]}
  count: {run: "true", triggers: [{watch: {json: {url: "%s/count", path: $.count}, every: 1h}}]}
"""
JOBS = """
import importlib, pkgutil, sys

def double(number: int):
    return 2 * number

def import_all():
    for part in ("agent", "app", "cli", "client", "server", "taskfile"):
        for module in pkgutil.walk_packages(importlib.import_module(f"oncue.{part}").__path__, f"oncue.{part}."):
            if not any(word in module.name for word in ("windows", "__main__", "kubernetes", "sftp", "bucket")):
                importlib.import_module(module.name)
    return sys.version_info[:2]
"""


def test_a_server_and_an_agent_work(empty_cluster, monkeypatch):
    python = program(str(ROOT / ".tools/python/bin/python"))
    monkeypatch.setattr("tests.support.cluster.ONCUE", [python, "-m", "oncue.cli"])
    cluster = empty_cluster
    (cluster.work / "jobs.py").write_text(JOBS)
    cluster.add_server()
    cluster.add_agent("--app", "jobs")
    with Web() as web:
        web.routes["/count"] = lambda _: (200, '{"count": 4711}')
        cluster.cli("apply", "-", input=TASKS % web.url, check=True)
        assert "4711" in cluster.cli("probe", "count", check=True).stdout
    cluster.cli("run", "list", "--wait-chain", check=True)
    client = cluster.client
    assert client.get_run(client.runs(task="double")[0].id).result == [2, 4]
    imported = client.wait(client.submit(call="jobs:import_all").id, timeout=120)
    assert imported.ok and imported.result >= [3, 14], client.output(imported.id)
