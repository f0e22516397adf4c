import pytest

from oncue.server.definitions.urls import split_password
from tests.support.catalogs import FULL, Shelf, actions, errors


@pytest.fixture
def shelf():
    return Shelf()


def test_every_literal_becomes_a_secret_named_after_its_place(shelf):
    plan = shelf.apply(FULL)
    assert plan.secrets == {
        **{f"task/{name}/notify": "json://alerts.invalid/hush-1" for name in ("extract", "load", "report")},
        "connection/shop/password": "hush-2@",
        "connection/api/bearer": "hush-3",
        "connection/api/x-key": "hush-4",
        "connection/crm/client_secret": "hush-5",
        "trigger/deploy": "hush-6",
        "task/extract/event": "hush-7",
        "connection/task/load/watch/password": "hush-8",
        "task/report/all/event": "hush-9",
    }
    assert "hush" not in repr(plan) + shelf.export("sales")
    assert (
        shelf.catalog.connections[shelf.task("sales/load").triggers[1].watch.connection].url
        == "https://me@feed.invalid/v"
    )


def test_a_changed_literal_is_a_change(shelf):
    shelf.apply(FULL)
    plan = shelf.apply(FULL.replace("hush-7", "other"))
    assert actions(plan) == {"secret task/extract/event": "changed", "task extract": "changed"}
    assert plan.secrets == {"task/extract/event": "other"}


def test_a_literal_added_to_an_export_does_not_overwrite_its_neighbour(shelf):
    shelf.apply("tasks: {t: {run: a, notify: [{to: 'json://old'}]}}")
    shelf.apply("tasks: {t: {run: a, notify: [{to: 'json://new'}, {to: {secret: task/t/notify}}]}}")
    assert [shelf.secrets["default", name] for _, name in shelf.task("t").notify] == ["json://new", "json://old"]


def test_a_secret_must_exist_in_the_tasks_own_project(shelf):
    shelf.secrets["other", "key"] = "x"
    plan = shelf.plan("project: p\ntasks: {t: {run: a, env: {K: {secret: key}}}}")
    assert errors(plan) == {"tasks.t.env.K": "there is no secret 'key'; set it with `oncue secret set key --project p`"}


@pytest.mark.parametrize(
    "file",
    [
        "connections: {c: {url: 'me:hush@db/shop'}}",
        "connections: {c: {url: 'ftp://me:hush@h', password: hush, bearer: hush}}",
        "connections: {c: {url: 'https://h', oauth2: {token_url: 'https://me:hush@h'}}}",
        "tasks: {t: {run: a, notify: [{to: hush}]}}",
        "tasks: {t: {run: a, triggers: [{watch: {http: {connection: c, url: 'v?token=hush'}}}]}}",
        "tasks: {t: {run: a, triggers: [{watch: {sftp: {url: 'https://me:hush@h'}}}]}}",
        "tasks: {t: {run: a, triggers: [{watch: {http: {connection: c, url: 'https://me:hush@h'}}}]}}",
    ],
)
def test_no_error_repeats_a_credential(shelf, file):
    plan = shelf.plan(file)
    assert plan.failed
    assert "hush" not in repr(plan)


def test_a_credential_in_a_query_or_in_env_becomes_a_secret(shelf):
    plan = shelf.apply("""
connections: {erp: {url: 'mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhush-1'}}
tasks:
  t:
    run: a
    env: {PGPASSWORD: hush-2, DB: 'mysql://me:hush-3@db/x', TOKEN_FILE: /etc/token, API_KEY: ''}
    triggers: [{watch: {http: 'https://h/v?a=%24&api_key=hush%2B4&code=US'}}]
""")
    assert plan.secrets == {
        "connection/erp/odbc_connect": "UID=me;PWD=hush-1",
        "task/t/env/pgpassword": "hush-2",
        "task/t/env/db": "mysql://me:hush-3@db/x",
        "connection/task/t/watch/api_key": "hush+4",
    }
    assert shelf.catalog.connections["default/task/t/watch"].url == "https://h/v?a=%24&code=US"
    assert "hush" not in repr(plan) + shelf.export()
    assert not shelf.plan(shelf.export()).changes


def test_what_was_made_from_a_literal_goes_when_nothing_uses_it(shelf):
    shelf.secrets["default", "own"] = "x"
    watch = "triggers: [{watch: {http: 'https://me:hush@h'}}]"
    shelf.apply("tasks: {t: {run: a, env: {A: {secret: own}}, notify: [{to: 'json://h'}], " + watch + "}}")
    shelf.apply("tasks: {u: {run: a, notify: [{to: {secret: task/t/notify}}]}}")
    assert actions(shelf.apply("tasks: {t: {run: a}}")) == {
        "task t": "changed",
        "task u": "missing",
        "connection task/t/watch": "deleted",
        "secret connection/task/t/watch/password": "deleted",
    }
    shelf.restart()
    shelf.delete("task", "u")
    assert list(shelf.secrets) == [("default", "own")]


@pytest.mark.parametrize(
    ("url", "bare", "password"),
    [
        ("postgresql://u:p%2Fw@h:5432/db", "postgresql://u@h:5432/db", "p/w"),
        ("postgresql://u:p@w@h/db", "postgresql://u@h/db", "p@w"),
        ("mysql+pymysql://u:p/w#?@h/db", "mysql+pymysql://u@h/db", "p/w#?"),
        ("postgresql://u:12/3@h/db", "postgresql://u@h/db", "12/3"),
        ("postgresql://h/db?password=p&sslmode=require", "postgresql://h/db?sslmode=require", "p"),
        ("postgresql://h:5432/db?user=me@corp", "postgresql://h:5432/db?user=me@corp", ""),
        ("imaps://me@corp.example:pw@h", "imaps://me@corp.example@h", "pw"),
        ("https://:token@h", "https://@h", "token"),
        ("https://h:8443/users/me@corp", "https://h:8443/users/me@corp", ""),
        ("https://[::1]:8443/a@b", "https://[::1]:8443/a@b", ""),
        ("https://h?at=12:00&by=me@corp", "https://h?at=12:00&by=me@corp", ""),
        ("https://u@h:8443/a@b", "https://u@h:8443/a@b", ""),
        ("sqlite:///C:/a@b.db", "sqlite:///C:/a@b.db", ""),
    ],
)
def test_a_password_is_taken_out_of_a_url_and_nothing_else_is(url, bare, password):
    assert split_password(url) == (bare, password)
