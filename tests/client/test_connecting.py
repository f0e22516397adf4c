import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from oncue.client import Client, UnavailableError
from tests.support.certificates import write_certificate
from tests.support.services.proxy import Proxy


def test_a_server_that_accepts_and_never_speaks_is_passed_over(empty_cluster):
    server = empty_cluster.add_server()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        client = empty_cluster.connect(server=[f"127.0.0.1:{mute.getsockname()[1]}", server.address])
        assert client.whoami().name == "admin"


def test_waiting_and_following_outlast_a_killed_server(cluster):
    client = cluster.client
    run = client.submit("echo one; while [ ! -e go ]; do sleep 0.02; done; echo two")
    output = client.stream_output(run.id)
    assert next(output) == b"one\n"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.wait, run.id, timeout=120)
        cluster.server.restart(kill=True)
        (cluster.work / "go").touch()
        assert b"".join(output) == b"two\n"
        assert waiting.result().ok


def test_tls_trusts_the_pinned_ca_or_a_given_one_and_nothing_else(empty_cluster, tmp_path):
    certificate, key, ca = write_certificate(tmp_path, "localhost")
    port = empty_cluster.add_server("--tls-cert", certificate, "--tls-key", key).port
    pinned = empty_cluster.token
    unpinned, fingerprint = pinned.rsplit("_", 1)
    assert len(fingerprint) == 64

    def whoami(address, token, **options):
        with Client(address, token=token, retry_for=0, **options) as client:
            return client.whoami().name

    assert whoami(f"127.0.0.1:{port}", pinned) == "admin"
    assert whoami(f"localhost:{port}", unpinned, ca_file=ca) == "admin"
    with pytest.raises(UnavailableError, match="not the server that made this token"):
        whoami(f"127.0.0.1:{port}", f"{unpinned}_{'0' * 64}")
    with pytest.raises(UnavailableError, match="not trusted"):
        whoami(f"https://127.0.0.1:{port}", unpinned)  # For localhost, gRPC may give the refusal at ::1 instead.
    with pytest.raises(UnavailableError, match="not made out to 127"):
        whoami(f"127.0.0.1:{port}", unpinned, ca_file=ca)
    with pytest.raises(UnavailableError, match="https://"):
        whoami(f"127.0.0.1:{port}", unpinned)


def test_a_pinned_token_is_not_sent_to_a_server_without_tls(empty_cluster):
    empty_cluster.add_server()
    with pytest.raises(UnavailableError, match="does not use TLS"):
        empty_cluster.connect(f"{empty_cluster.token}_{'0' * 64}", retry_for=0).whoami()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_call_gets_past_a_frozen_leader_and_makes_one_run(empty_cluster):
    leader, standby = empty_cluster.add_server(), empty_cluster.add_server()
    client = empty_cluster.connect(server=[f"localhost:{server.port}" for server in (leader, standby)])
    before = client.submit("true")
    leader.freeze()
    after = client.submit("true")
    leader.thaw()
    assert [run.id for run in client.runs()] == [after.id, before.id]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_behind_a_load_balancer_it_does_not_stay_with_a_standby(empty_cluster):
    leader, standby = empty_cluster.add_server(), empty_cluster.add_server()
    with Proxy(standby.port) as balancer:
        client = empty_cluster.connect(server=f"127.0.0.1:{balancer.port}", retry_for=0)
        with pytest.raises(UnavailableError, match="not the leader"):
            client.whoami()
        balancer.target = ("127.0.0.1", leader.port)
        assert client.whoami().name == "admin"
