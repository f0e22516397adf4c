"""Checks the default leases by the real clock, which takes 12 minutes: python -m tests.faults.long_outage"""

import tempfile
import time
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.services.proxy import Proxy
from tests.support.services.web import Web
from tests.support.waiting import wait_until

OUTAGE = 11 * 60  # seconds; the short default lease is 10 min
# It prints a number each second until the file `enough` appears, and notes each in a file of its own.
JOB = "n=0; until [ -e enough ]; do n=$((n + 1)); echo $n | tee -a $ONCUE_RUN_ID.$ONCUE_ATTEMPT; sleep 1; done"
TASKS = """
queues: {revoked: {}}
tasks:
  backup: {run: '%(job)s', notify: [{to: 'json://127.0.0.1:%(port)d/'}]}
  retried: {run: '%(job)s', retries: 1}
  revoked: {run: '%(job)s', queue: revoked}
"""


def start(cluster, task):
    run = cluster.client.run(task)
    wait_until(notes(cluster, run).exists)
    return run


def notes(cluster, run):
    return cluster.work / f"{run.id}.1"


def seconds_silent(cluster, run):
    return time.time() - notes(cluster, run).stat().st_mtime


def assert_unharmed(cluster, run):
    ended = cluster.client.wait(run.id, timeout=120)
    assert (ended.status, ended.attempt) == ("completed", 1), ended
    assert cluster.client.output(run.id) == notes(cluster, run).read_bytes()
    print(f"{run.task} completed after {ended.finished_at - ended.started_at}, with all its output")


def main():
    folder = Path(tempfile.mkdtemp(prefix="oncue-outage-"))
    with Web() as web, Cluster(folder / "stopped") as stopped, Cluster(folder / "running") as running:
        told = []
        web.routes["/"] = lambda request: told.append(request.body.decode()) or "{}"
        for cluster in (stopped, running):
            cluster.add_server()
            cluster.apply(TASKS % {"job": JOB, "port": web.server_port})
        stopped.add_agent("--slots", 2)
        link, token = Proxy(running.server.port), running.client.create_token(queues=["revoked"])
        running.add_agent(queues=["default"], server=f"127.0.0.1:{link.port}")
        refused = running.add_agent(queues=["revoked"], token=token.text)
        no_server, retried = start(stopped, "backup"), start(stopped, "retried")
        no_link, no_token = start(running, "backup"), start(running, "revoked")

        stopped.server.stop()
        link.drop()
        running.client.revoke_token(token.token.id)
        time.sleep(OUTAGE)

        killed_after = OUTAGE - seconds_silent(stopped, retried)
        print(f"The job with a retry left was stopped {killed_after:.0f} s into the outage")
        assert 570 < killed_after < 600
        assert max(seconds_silent(*job) for job in [(stopped, no_server), (running, no_link), (running, no_token)]) < 30
        reason = running.client.get_run(no_link.id).reason
        print(reason, *told, sep="\n")
        assert "its lease ends at" in reason
        assert len(told) == 1 and "out of contact for 10 min" in told[0]

        stopped.server.start()
        link.mend()
        for cluster in (stopped, running):
            (cluster.work / "enough").touch()
        refused.process.wait(60)
        refused.env["ONCUE_TOKEN"] = running.client.create_token(queues=["revoked"]).text
        refused.start()
        for cluster, run in [(stopped, no_server), (running, no_link), (running, no_token)]:
            assert_unharmed(cluster, run)
        ended = stopped.client.wait(retried.id, timeout=120)
        assert (ended.status, ended.attempt) == ("completed", 2), ended
    print("All is as it should be")


if __name__ == "__main__":
    main()
