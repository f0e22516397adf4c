"""Tokens that expire, and when each was last used."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from oncue.client import OncueError
from tests.support.console import Visitor
from tests.support.waiting import wait_until


def listed(cluster, token_id):
    return next(token for token in cluster.client.tokens() if token.id == token_id)


def test_an_expired_token_loses_its_calls_streams_and_console_sessions(module_cluster):
    cluster = module_cluster
    with Visitor(cluster.server.http_url) as visitor:
        visitor.get("/sign-in")  # the first page is slow to load
        made = cluster.client.create_token(user="admin", expires=timedelta(seconds=6))
        client = cluster.connect(token=made.text)
        visitor.sign_in(made.text)
        with pytest.raises(OncueError, match="has expired"):
            list(client.watch_runs())
        assert datetime.now(UTC) >= made.token.expires_at
        with pytest.raises(OncueError, match="the token expired at 20"):
            client.tasks()
        assert visitor.get("/tasks").status_code == 303
    (line,) = (line for line in cluster.cli("token", "list").stdout.splitlines() if made.token.id in line)
    assert "expired" in line


@pytest.mark.parametrize("length", [timedelta(0), timedelta(days=-1), timedelta(days=200 * 365)])
def test_a_length_that_makes_no_sense_is_refused(module_cluster, length):
    with pytest.raises(OncueError, match="between one second and 100 years"):
        module_cluster.client.create_token(user="admin", expires=length)


def test_expiry_and_last_use_are_listed_and_outlast_a_restart(module_cluster):
    cluster = module_cluster
    made = json.loads(cluster.cli("token", "create", "--queue", "q", "--expires", "30d", "--json").stdout)
    token = listed(cluster, made["id"])
    assert (token.expires_at - token.created_at, token.last_used_at) == (timedelta(days=30), None)
    agent = cluster.add_agent(token=made["text"])
    connected = listed(cluster, token.id).last_used_at
    wait_until(lambda: listed(cluster, token.id).last_used_at > connected)  # an open session counts as use
    agent.stop()
    cluster.server.restart()
    after = listed(cluster, token.id)
    assert after.expires_at == token.expires_at and after.last_used_at >= connected
