"""Fixtures for every area. ONCUE_TEST_DATABASE=postgresql puts every cluster on PostgreSQL."""

import os
import signal

import pytest

# Read when gRPC is imported. With its fork handlers, a child that is started as another user may die at once.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

# Under `nohup` every child would inherit an ignored SIGHUP, which oncue then leaves ignored.
signal.signal(signal.SIGHUP, signal.SIG_DFL)

DEFAULT_DATABASE = os.environ.get("ONCUE_TEST_DATABASE") or "sqlite"


@pytest.fixture(scope="session", autouse=True)
def _same_examples_every_time():
    """Even with `derandomize`, Hypothesis draws on the constants of whatever modules earlier tests have imported."""
    from hypothesis.internal.conjecture import providers

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(providers, "_get_local_constants", providers.Constants)
        yield


@pytest.fixture(scope="session")
def postgres():
    """A server that tests share, so none may stop it."""
    from tests.support.services.postgres import Postgres

    with Postgres() as server:
        yield server


def _new_database(request):
    kind = getattr(request, "param", DEFAULT_DATABASE)
    assert kind in ("sqlite", "postgresql")
    return request.getfixturevalue("postgres").create_database() if kind == "postgresql" else ""


@pytest.fixture
def database(request):
    """The URL of an empty database, or "" for SQLite. To choose:

    @pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
    """
    return _new_database(request)


@pytest.fixture
def empty_cluster(tmp_path, database):
    """Nothing runs yet: call `add_server` and `add_agent`."""
    from tests.support.cluster import Cluster

    with Cluster(tmp_path / "cluster", database) as cluster:
        yield cluster


@pytest.fixture
def cluster(empty_cluster):
    """A server, and an agent for the default queue."""
    empty_cluster.add_server()
    empty_cluster.add_agent()
    return empty_cluster


@pytest.fixture(scope="module")
def module_cluster(request, tmp_path_factory):
    """Like `cluster`, but shared by the tests of a file."""
    from tests.support.cluster import Cluster

    with Cluster(tmp_path_factory.mktemp("cluster"), _new_database(request)) as cluster:
        cluster.add_server()
        cluster.add_agent()
        yield cluster
