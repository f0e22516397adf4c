"""What a lost attempt printed arrives after the server has given it up."""

from tests.support.agent_rig import SHORT_LEASE
from tests.support.services.postgres import Postgres
from tests.support.stores import on_sqlite
from tests.support.waiting import wait_until

TASK = f"""
tasks:
  last:
    run: echo first words; until [ -e go ]; do sleep 0.05; done; echo last words; touch ended
    lease: {SHORT_LEASE}s
"""


@on_sqlite
def test_late_output_is_kept_though_the_database_is_away_when_it_comes(empty_cluster):
    cluster = empty_cluster
    with Postgres() as postgres:
        server = cluster.add_server(database=postgres.create_database())
        agent = cluster.add_agent()
        cluster.apply(TASK)
        run = cluster.client.run("last")
        wait_until(lambda: cluster.client.output(run.id))  # An agent that froze while starting it would be killed.
        agent.freeze()
        (cluster.work / "go").touch()
        wait_until((cluster.work / "ended").exists)
        assert cluster.client.wait(run.id, timeout=60).status == "lost"
        postgres.stop(crash=True)
        agent.thaw()
        server.wait_until(lambda: "the store cannot be written" in server.log)
        postgres.start()
        wait_until(lambda: cluster.client.get_run(run.id).attempts[0].late_report)
        assert cluster.client.output(run.id) == b"first words\nlast words\n"
        assert "Traceback" not in server.log
