"""Users, tokens and the audit trail, on a real server."""

import threading

import pytest

from oncue.client.errors import AccessError, InvalidError, NotFoundError, RefusedError
from tests.support.raw_calls import open_channel, outcome, start_call
from tests.support.waiting import wait_until


@pytest.fixture
def channel(module_cluster):
    with open_channel(module_cluster.server) as channel:
        yield channel


def new_token(client, user, **roles):
    client.set_user(user, roles=roles)
    return client.create_token(user=user)


def watch(channel, token):
    call = start_call(channel, "WatchRuns", token.text, [{}])
    next(call)
    return call


def test_revoking_ends_that_tokens_streams_and_no_others(module_cluster, channel):
    client = module_cluster.client
    revoked, kept = new_token(client, "ana", default="viewer"), client.create_token(user="ana")
    ended, going_on = watch(channel, revoked), watch(channel, kept)
    client.revoke_token(revoked.token.id)
    assert outcome(ended) == ("UNAUTHENTICATED", "the token has been revoked")
    run = client.submit("true", hold=True)
    assert run.id in (seen.id for changes in going_on for seen in changes.runs)
    with pytest.raises(AccessError):
        module_cluster.connect(revoked.text).whoami()


def test_losing_a_role_ends_streams_and_gaining_one_does_not(module_cluster, channel):
    client = module_cluster.client
    token = new_token(client, "ben", default="viewer")
    call = watch(channel, token)
    client.set_user("ben", roles={"default": "editor"})
    run = module_cluster.connect(token.text).submit("true", hold=True)
    assert run.id in (seen.id for changes in call for seen in changes.runs)
    client.set_user("ben", roles={"default": None})
    assert outcome(call)[0] == "PERMISSION_DENIED"
    with pytest.raises(AccessError, match="viewer role"):
        module_cluster.connect(token.text).runs()


def test_deleting_a_user_revokes_their_tokens_for_good(module_cluster, channel):
    client = module_cluster.client
    token = new_token(client, "cleo", default="viewer")
    call = watch(channel, token)
    client.delete_user("cleo")
    assert outcome(call)[0] == "UNAUTHENTICATED"
    client.set_user("cleo", roles={"default": "viewer"})
    with pytest.raises(AccessError):
        module_cluster.connect(token.text).whoami()


def test_revoking_an_agents_token_ends_its_session(module_cluster, channel):
    client = module_cluster.client
    token = client.create_token(queues=["remote"])
    done = threading.Event()

    def messages():
        yield {"beat": 1, "hello": {"id": "remote-1", "life": "1", "name": "remote-1", "slots": 1}}
        done.wait()

    session = start_call(channel, "Session", token.text, messages())
    try:
        next(session)
        client.revoke_token(token.token.id)
        assert outcome(session)[0] == "UNAUTHENTICATED"
    finally:
        done.set()
    wait_until(lambda: not any(agent.name == "remote-1" and agent.status == "online" for agent in client.agents()))


def test_a_caller_may_revoke_its_own_token_and_is_answered(module_cluster):
    token = new_token(module_cluster.client, "dora", **{"*": "admin"})
    module_cluster.connect(token.text).revoke_token(token.token.id)
    assert token.token.id not in [one.id for one in module_cluster.client.tokens()]


def test_the_built_in_admin_cannot_be_deleted_or_demoted(module_cluster):
    client = module_cluster.client
    with pytest.raises(RefusedError, match="built in"):
        client.delete_user("admin")
    for role in ("editor", None):
        with pytest.raises(RefusedError, match="built in"):
            client.set_user("admin", roles={"*": role})
    assert client.whoami().roles == {"*": "admin"}


def test_setting_a_user_keeps_what_is_not_named(module_cluster):
    client = module_cluster.client
    client.set_user("eve@example.com", roles={"a": "viewer", "b": "editor"}, sees={"x": ["1"], "y": ["2"]})
    user = client.set_user("eve@example.com", roles={"a": None}, sees={"y": []})
    assert (user.roles, user.sees) == ({"b": "editor"}, {"x": ["1"]})


def test_bad_requests_are_refused_and_change_nothing(module_cluster):
    client = module_cluster.client
    before = client.audit()
    for name in ("", " padded", "two\nlines", "nul\0", "x" * 129):
        with pytest.raises(InvalidError):
            client.set_user(name)
    for options in ({}, {"user": "admin", "queues": ["q"]}, {"queues": ["*"]}):
        with pytest.raises(InvalidError):
            client.create_token(**options)
    with pytest.raises(NotFoundError):
        client.create_token(user="unknown")
    with pytest.raises(NotFoundError) as caught:
        client.revoke_token(module_cluster.token)
    assert module_cluster.token not in str(caught.value)
    assert client.audit() == before


def test_changes_are_audited_newest_first_in_pages(module_cluster, channel):
    token = new_token(module_cluster.client, "finn", **{"*": "admin"})
    finn = module_cluster.connect(token.text)
    finn.set_user("gus", roles={"books": "viewer"})
    made = finn.create_token(user="gus").token
    finn.revoke_token(made.id)
    finn.set_secret("ledger", "long enough", project="books")
    finn.delete_secret("ledger", project="books")
    finn.delete_user("gus")
    entries, page = [], ""
    for _ in range(3):
        (answer,) = start_call(channel, "ListAudit", token.text, [{"page_size": 2, "page_token": page}])
        entries += [(entry.user, entry.project, entry.action, entry.subject) for entry in answer.entries]
        page = answer.next_page_token
    assert entries == [
        ("finn", "", "delete user", "gus"),
        ("finn", "books", "delete secret", "ledger"),
        ("finn", "books", "set secret", "ledger"),
        ("finn", "", "revoke token", f"{made.id} for user gus"),
        ("finn", "", "create token", f"{made.id} for user gus"),
        ("finn", "", "set user", "gus: viewer in books"),
    ]
    assert outcome(start_call(channel, "ListAudit", token.text, [{"page_token": "x"}]))[0] == "INVALID_ARGUMENT"


def test_tokens_and_revocations_survive_a_crash_and_the_admin_token_is_replaced(empty_cluster):
    cluster = empty_cluster
    cluster.add_server()
    kept, revoked = new_token(cluster.client, "ana", sales="editor"), cluster.client.create_token(user="ana")
    cluster.client.revoke_token(revoked.token.id)
    old_admin = cluster.token
    cluster.client.revoke_token(old_admin.split("_")[1])
    new_admin = cluster.token
    assert new_admin != old_admin

    cluster.server.restart(kill=True)

    assert cluster.connect(kept.text).whoami().roles == {"sales": "editor"}
    assert cluster.connect(new_admin).whoami().name == "admin"
    for text in (revoked.text, old_admin):
        with pytest.raises(AccessError):
            cluster.connect(text).whoami()
