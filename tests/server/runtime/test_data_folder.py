"""Two servers that share a data folder."""

from tests.support.stores import on_postgres
from tests.support.waiting import wait_until


def second_server(cluster, **options):
    server = cluster.add_server(start=False, **options)
    server.folder = cluster.server.folder
    cluster.servers.remove(server)  # so that commands go by the folder alone
    cluster.agents.append(server)  # so that it ends with the cluster
    return server


@on_postgres
def test_local_commands_reach_whichever_server_of_the_folder_leads(empty_cluster, postgres):
    first = empty_cluster.add_server()
    address = first.folder / "address"
    second = second_server(empty_cluster).start()
    assert address.read_text().strip() == first.address

    stranger = second_server(empty_cluster, database=postgres.create_database()).start(wait=False)
    assert stranger.process.wait(60) == 1 and "a --data-dir of its own" in stranger.log
    assert empty_cluster.cli("tasks").returncode == 0

    first.stop()
    wait_until(lambda: second.ready)
    assert address.read_text().strip() == second.address
    assert empty_cluster.cli("tasks").returncode == 0
