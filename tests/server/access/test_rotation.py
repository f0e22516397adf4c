"""Replacing the key and the certificate authority while serving."""

import hashlib
import itertools
import shutil
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from oncue.client import OncueError
from oncue.server.access.crypto.tls import http_context
from tests.support.patched_servers import WITH_TLS, add_tls_server, patched
from tests.support.stores import on_both, on_postgres, on_sqlite
from tests.support.waiting import wait_until

TASKS = """
tasks:
  work:
    run: test "$KEY" = hush-hush && echo "$N" >> done
    env: {KEY: {secret: key}}
    params: {N: ""}
    overlap: allow
    triggers: [{event: {password: open-sesame}}]
"""
KILL = """
import os, signal
from oncue.server.access.crypto import keyring
from oncue.server.store.store import Store

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def at_rename():
    replace = os.replace
    os.replace = lambda draft, path: die() if str(path).endswith('.key') else replace(draft, path)

def at_commit(name, after):
    commit = Store.commit
    def committing(self, sequence, changes, *more):
        rotating = (name,) in changes.rows.get("settings", {})
        if rotating and not after:
            die()
        commit(self, sequence, changes, *more)
        if rotating:
            die()
    Store.commit = committing

"""


def set_up(cluster):
    cluster.client.set_secret("key", "hush-hush")
    cluster.apply(TASKS)


def keys(path):
    return path.read_text().split()


def fingerprint(pem):
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()


@contextmanager
def load(cluster):
    """Fires events with a password for as long as the block lasts. Each must then have run exactly once."""
    client, stop, ids = cluster.client, threading.Event(), []

    def fire():
        for number in itertools.takewhile(lambda _: not stop.wait(0.02), itertools.count()):
            ids.append(client.fire("work", password="open-sesame", params={"N": str(number)}).runs[0].id)

    def some_more():
        count = len(ids)
        wait_until(lambda: firing.done() or (len(ids) > count + 3 and client.get_run(ids[count + 2]).finished))

    with ThreadPoolExecutor(1) as pool:
        firing = pool.submit(fire)
        try:
            some_more()
            yield some_more
            some_more()
        finally:
            stop.set()
        firing.result()
    assert {client.wait(run, timeout=60).status for run in ids} == {"completed"}
    assert sorted(map(int, (cluster.work / "done").read_text().split())) == list(range(len(ids)))


@on_postgres
def test_both_are_rotated_on_two_servers_under_load_and_no_run_is_lost(empty_cluster):
    cluster = empty_cluster
    leader, own_key = add_tls_server(cluster), cluster.folder / "standby.key"
    shutil.copy(cluster.key_file, own_key)
    standby = add_tls_server(cluster, "--key-file", own_key)
    standby.wait_until(lambda: "standing by" in standby.log)
    set_up(cluster)
    admin, first_token = cluster.client, cluster.token
    agent = cluster.add_agent(token=admin.create_token(queues=["default"]).text)
    with load(cluster) as some_more:
        with pytest.raises(OncueError, match=r"nothing is changed yet.* lacks the new key"):
            admin.rotate_key()
        shutil.copy(cluster.key_file, own_key)
        admin.rotate_key()
        newest = admin.rotate_ca()
        assert len(keys(own_key)) == 2 and keys(own_key) == keys(cluster.key_file)
        own_key.write_text(keys(own_key)[0])
        agent.wait_until(lambda: "new certificate authority" in agent.log)
        some_more()
        leader.kill()
        cluster.leader([standby])
    assert fingerprint(admin.server().ca_certificate) == newest
    assert cluster.token == first_token[:-64] + newest == (standby.folder / "admin.token").read_text().strip()
    assert admin.create_token(user="admin").text.endswith(newest)
    assert {"rotate key", "rotate CA"} <= {entry.action for entry in admin.audit(limit=None)}


@on_postgres
def test_a_standby_that_was_cut_off_during_a_rotation_waits_for_the_new_key(empty_cluster, postgres):
    cluster = empty_cluster
    leader, own_key = cluster.add_server(), cluster.folder / "standby.key"
    shutil.copy(cluster.key_file, own_key)
    standby = cluster.add_server("--key-file", own_key)
    set_up(cluster)
    standby.wait_until(lambda: "standing by" in standby.log)
    standby.freeze()
    name = cluster.database.rpartition("/")[2]
    theirs = f"datname = '{name}' AND application_name LIKE 'oncue standby%'"
    postgres.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {theirs}")
    cluster.client.rotate_key()
    leader.stop()
    standby.thaw()
    standby.wait_until(lambda: "cannot take over" in standby.log)
    assert not standby.ready
    shutil.copy(cluster.key_file, own_key)
    standby.wait_until(lambda: standby.ready)
    assert cluster.client.fire("work", password="open-sesame").runs


# The call, where the server is killed in it, and whether the rotation has then taken effect.
STEPS = [
    ("rotate_key", "at_rename()", False),
    ("rotate_key", "keyring.Keyring.use_key = die", False),
    ("rotate_key", "at_commit('key_check', after=False)", False),
    ("rotate_key", "at_commit('key_check', after=True)", True),
    ("rotate_ca", "at_commit('authority', after=False)", False),
    ("rotate_ca", "at_commit('authority', after=True)", True),
]


@on_sqlite
def test_a_kill_at_any_step_leaves_a_store_that_opens_with_all_its_secrets(empty_cluster):
    cluster = empty_cluster
    server = add_tls_server(cluster)
    set_up(cluster)
    cluster.add_agent()
    admin, impatient, done = cluster.client, cluster.connect(retry_for=0), 0
    server.stop()
    for call, kill, takes_effect in [*STEPS, ("", "", False)]:
        server.env = patched(cluster, WITH_TLS % server.http_port + KILL + kill)
        server.start()
        assert admin.fire("work", password="open-sesame", wait=60).runs[0].ok
        assert sum(entry.action.startswith("rotate") for entry in admin.audit(limit=None)) == done
        if call:
            wait_until(lambda: _answers(impatient))
            with pytest.raises(OncueError):
                getattr(impatient, call)()
            assert server.process.wait(60) == -9
            done += takes_effect
    assert len(keys(cluster.key_file)) == 2  # each try took up the key that the first had added


@on_postgres
def test_a_standby_takes_over_from_a_leader_that_is_killed_in_a_rotation(empty_cluster, postgres):
    cluster, steps = empty_cluster, STEPS[2:]
    leader, standby = (cluster.add_server(start=False) for _ in range(2))
    kills = [kill for _, kill, _ in steps] + ["", ""]

    def start(server):
        server.env = patched(cluster, WITH_TLS % server.http_port + KILL + kills.pop(0))
        server.start()

    start(leader)
    start(standby)
    set_up(cluster)
    admin, done = cluster.client, 0
    cluster.add_agent(token=admin.create_token(queues=["default"]).text)
    with load(cluster) as some_more:
        for call, _, takes_effect in steps:
            with pytest.raises(OncueError):
                getattr(cluster.connect(server=leader.address, retry_for=0), call)()
            assert leader.process.wait(60) == -9
            postgres.execute("UPDATE leadership SET lease_ends_at = 0", cluster.database.rpartition("/")[2])
            leader, standby = cluster.leader([standby]), leader
            start(standby)
            some_more()
            done += takes_effect
            assert sum(entry.action.startswith("rotate") for entry in admin.audit(limit=None)) == done


def _answers(client):
    try:
        return client.server()
    except OncueError:
        return False


@on_both
def test_the_old_key_opens_only_old_backups(empty_cluster, tmp_path):
    cluster = empty_cluster
    server = cluster.add_server()
    set_up(cluster)
    (tmp_path / "old.backup").write_bytes(b"".join(cluster.client.backup()))
    assert str(cluster.key_file) in cluster.cli("key", "rotate", check=True).stdout
    server.stop()
    new, old = keys(cluster.key_file)
    restored = ["--data-dir", tmp_path / "restored", "--key-file", cluster.key_file]
    cluster.cli("restore", tmp_path / "old.backup", *restored, check=True)
    cluster.key_file.write_text(old)
    assert server.start(wait=False).process.wait(60) and "or last rotated to" in server.log
    cluster.key_file.write_text(new)
    server.start()
    assert cluster.client.fire("work", password="open-sesame").runs


@on_sqlite
def test_an_agent_stops_trusting_the_old_authority_and_old_tokens_and_files_go_on(empty_cluster, tmp_path):
    cluster = empty_cluster
    server = add_tls_server(cluster)
    first = cluster.client.server().ca_certificate
    (tmp_path / "ca.pem").write_text(first)
    token = cluster.client.create_token(user="admin").text
    agent = cluster.add_agent(token=cluster.client.create_token(queues=["default"]).text)
    (tmp_path / "old.backup").write_bytes(b"".join(cluster.client.backup()))
    agent.stop()
    for _ in range(2):
        cluster.cli("ca", "rotate", check=True)
    assert cluster.client.server().ca_certificate != first
    assert cluster.connect(token=token).whoami() and cluster.connect(token[:-65], ca_file=tmp_path / "ca.pem").whoami()
    agent.start()
    agent.wait_until(lambda: "new certificate authority" in agent.log)
    agent.stop()

    # A server from the backup has the old authority's key, as a thief of it would.
    server.stop()
    shutil.rmtree(server.folder)
    cluster.cli("restore", tmp_path / "old.backup", check=True)
    server.start()
    agent.start(wait=False)
    agent.wait_until(lambda: "its CA has another fingerprint" in agent.log)


def test_the_console_presents_the_new_authority_at_once(site):
    keyring = site.keyring()
    context = http_context(replace(site.settings, http="192.0.2.1:7421"), lambda: keyring.authority)
    keyring.authority = keyring.authority.successor()
    trusting = ssl.create_default_context(cadata=keyring.authority.certificate.decode())
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    # An address is not sent as a name, and the certificate must be chosen all the same.
    ends = trusting.wrap_bio(back, there, server_hostname="192.0.2.1"), context.wrap_bio(there, back, server_side=True)
    for end in ends * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    assert ends[0].getpeercert()
