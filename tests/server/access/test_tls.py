"""Servers that listen beyond loopback. The tests reach them by loopback all the same."""

import json
import shutil
import subprocess

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from oncue.client.errors import OncueError
from tests.support.certificates import write_certificate
from tests.support.cluster import Cluster
from tests.support.raw_calls import open_channel, outcome, start_call


def add_public_server(cluster, *arguments):
    server = cluster.add_server(*arguments, start=False)
    server.arguments += ["--listen", f"0.0.0.0:{server.port}"]
    return server.start()


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("public")) as cluster:
        add_public_server(cluster)
        yield cluster


def test_an_agent_joins_with_only_an_address_and_a_token(public):
    token = public.cli("token", "create", "--queue", "default", check=True).stdout.strip()
    public.add_agent(token=token)
    public.apply("tasks: {hello: {run: echo over TLS}}")
    assert public.client.output(public.run("hello").id) == b"over TLS\n"


def test_a_token_with_another_fingerprint_is_refused_by_the_client(public):
    with pytest.raises(OncueError, match="fingerprint"):
        public.connect(public.token[:-64] + "0" * 64, retry_for=0).whoami()


def test_plaintext_is_not_served(public):
    with open_channel(public.server) as channel:
        assert outcome(start_call(channel, "WhoAmI", public.token, [{}]))[0] == "UNAVAILABLE"


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_works_through_reflection_with_the_exported_authority(public):
    ca = public.folder / "ca.pem"
    ca.write_text(public.cli("ca", "export", check=True).stdout)
    public.apply("tasks: {called: {run: date, triggers: [{event: {password: open sesame}}]}}")

    def grpcurl(*options, what):
        command = ["grpcurl", "-cacert", ca, *options, public.server.address, what]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        return done.stdout + done.stderr

    assert "oncue.v1.RunService\n" in grpcurl(what="list")
    assert "SERVING" in grpcurl("-servername", "oncue", what="grpc.health.v1.Health/Check")
    run_task = {"what": "oncue.v1.RunService/RunTask"}
    assert "Unauthenticated" in grpcurl("-d", '{"task": "called"}', **run_task)
    made = grpcurl("-H", f"authorization: Bearer {public.token}", "-d", '{"task": "called"}', **run_task)
    assert json.loads(made)["task"] == "called"
    fired = grpcurl("-d", '{"name": "called", "password": "open sesame"}', what="oncue.v1.EventService/Fire")
    assert json.loads(fired)["runs"][0]["task"] == "called"


def test_the_operators_certificate_serves_tokens_without_a_fingerprint_and_the_local_cli(empty_cluster, tmp_path):
    certificate, key, ca = write_certificate(tmp_path)
    server = add_public_server(empty_cluster, "--tls-cert", certificate, "--tls-key", key)
    token = empty_cluster.cli("token", "create", "--user", "admin", check=True).stdout.strip()
    assert token.count("_") == 2
    assert empty_cluster.connect(token, server=f"localhost:{server.port}", ca_file=ca).whoami().name == "admin"


def test_plaintext_can_be_asked_for(empty_cluster):
    server = add_public_server(empty_cluster, "--plaintext")
    with open_channel(server) as channel:
        assert outcome(start_call(channel, "WhoAmI", empty_cluster.token, [{}]))[0] == "OK"


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_standby_shares_the_authority_and_the_admin_token(empty_cluster):
    leader, standby = add_public_server(empty_cluster), add_public_server(empty_cluster)
    assert (standby.folder / "admin.token").read_text() == (leader.folder / "admin.token").read_text()
    token = empty_cluster.client.create_token(user="admin").text
    credentials = grpc.ssl_channel_credentials(empty_cluster.client.server().ca_certificate.encode())
    with grpc.secure_channel(standby.address, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.NOT_SERVING
        assert outcome(start_call(channel, "WhoAmI", token, [{}]))[0] == "UNAVAILABLE"
    leader.stop()
    assert empty_cluster.connect(token).whoami().name == "admin"
