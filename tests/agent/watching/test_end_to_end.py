"""Watches through a real server and agent."""

import json
import os
import sqlite3
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime

import psycopg
import pytest
import sqlalchemy

from tests.support.services.source_servers import PASSWORD
from tests.support.services.stand_ins import NOON, Dataverse, Ews, Graph, OData, SharePoint, at, iso, ntlm
from tests.support.waiting import wait_until

REPORT = (
    'echo "$ONCUE_PREVIOUS_VALUE"; echo "$ONCUE_VALUE"; cat "${ONCUE_FILES:-/dev/null}"; test ! -e "$ONCUE_TASK.fail"'
)


class Watched:
    """A task with one watch. Each of its runs prints what it was told."""

    def __init__(self, cluster, connection=None, wrap=lambda trigger: trigger, **watch):
        self.cluster, self.name, self.seen = cluster, f"t{uuid.uuid4().hex[:8]}", 0
        definitions = {"connections": {self.name: connection}} if connection else {}
        if connection:
            next(iter(watch.values()))["connection"] = self.name
        task = {"run": REPORT, "triggers": [wrap({"watch": {"every": "0.2s", **watch}})]}
        self.file = json.dumps(definitions | {"tasks": {self.name: task}})
        cluster.apply(self.file)
        self.read_again()

    @property
    def trigger(self):
        [trigger] = self.cluster.client.get_task(self.name).triggers
        return trigger.members[0] if trigger.members else trigger

    def read_again(self):
        """Waits until the server has one more reading."""
        since = datetime.now(UTC)
        wait_until(lambda: (read_at := self.trigger.read_at) and read_at > since, message=self.why)

    def why(self):
        return " ".join(self.cluster.client.why(self.name))

    def runs(self):
        return self.cluster.client.runs(task=self.name)[::-1]

    def next_run(self, status="completed"):
        """The previous value, the value and the files of the next run."""
        [run, *_] = wait_until(lambda: self.runs()[self.seen :], message=self.why)
        self.seen += 1
        assert self.cluster.client.wait(run.id, timeout=60).status == status
        previous, value, *files = self.cluster.client.output(run.id).decode().splitlines()
        return previous, value, files

    def stays_quiet(self):
        self.read_again()
        self.read_again()
        return len(self.runs()) == self.seen


@pytest.fixture
def watch(module_cluster):
    made = []

    def start(*arguments, **keys):
        made.append(Watched(module_cluster, *arguments, **keys))
        return made[-1]

    yield start
    for task in made:
        module_cluster.client.set_enabled(task.name, False)


def put(path, text, modified=None):
    """Replaces a file in one step."""
    draft = path.with_name(".draft")
    draft.write_text(text)
    if modified:
        os.utime(draft, (0, modified.timestamp()))
    draft.replace(path)


def test_a_file_fires_when_created_and_when_replaced_by_an_older_one(watch, tmp_path):
    path = tmp_path / "flag"
    task = watch(file={"path": str(path), "settle": "0.1s"})
    put(path, "one", at(60))
    assert task.next_run() == ("", iso(at(60)), [str(path)])
    put(path, "two", NOON)
    assert task.next_run() == (iso(at(60)), iso(NOON), [str(path)])
    assert task.stays_quiet()


def test_a_folder_holds_back_a_file_until_it_has_settled(watch, module_cluster, tmp_path):
    task = watch(folder={"path": str(tmp_path), "settle": "1h"})
    (tmp_path / "slow").write_text("half")
    assert task.stays_quiet()
    module_cluster.apply(task.file.replace('"1h"', '"0.1s"'))
    assert task.next_run()[2] == [f"{tmp_path}/slow"]


def test_a_failed_run_leaves_no_gap_in_the_files(watch, module_cluster, tmp_path):
    put(tmp_path / "always-there", "")
    task = watch(folder={"path": str(tmp_path), "settle": "0.1s"})
    (module_cluster.work / f"{task.name}.fail").touch()
    put(tmp_path / "old", "", NOON)
    assert task.next_run("failed")[2] == [f"{tmp_path}/old"]
    (module_cluster.work / f"{task.name}.fail").unlink()
    put(tmp_path / "new", "")
    assert task.next_run()[2] == [f"{tmp_path}/new", f"{tmp_path}/old"]


def test_a_folder_that_goes_missing_fires_nothing_but_a_removal_can(watch, tmp_path):
    share = tmp_path / "share"
    share.mkdir()
    put(share / "a", "")
    task = watch(folder={"path": str(share), "settle": "0s", "removals": True})
    share.rename(tmp_path / "away")
    wait_until(lambda: "does not exist" in task.trigger.error)
    (tmp_path / "away").rename(share)
    assert task.stays_quiet()
    (share / "a").unlink()
    assert task.next_run()[2] == [f"{share}/a"]


def test_a_program_fires_on_the_last_of_64_bits_and_probe_and_reset_work(watch, module_cluster, tmp_path):
    put(tmp_path / "n", str(2**63 - 2))
    task = watch(program=["cat", str(tmp_path / "n")])
    put(tmp_path / "n", str(2**63 - 1))
    assert task.next_run()[:2] == (str(2**63 - 2), str(2**63 - 1))
    put(tmp_path / "n", "5")
    assert task.stays_quiet()
    probed = json.loads(module_cluster.cli("probe", task.name, "--json", check=True).stdout)
    assert (probed["value"], probed["stored_value"], probed["would_fire"]) == ("5", str(2**63 - 1), False)
    module_cluster.cli("trigger", "reset", task.name, check=True)
    wait_until(lambda: task.trigger.value == "5")
    put(tmp_path / "n", "6")
    assert task.next_run()[:2] == ("5", "6")


def test_postgresql_fires_for_a_late_commit(watch, postgres):
    url = postgres.create_database()
    with psycopg.connect(url) as slow, psycopg.connect(url, autocommit=True) as quick:
        quick.execute("CREATE TABLE orders (modified timestamptz)")
        task = watch(sql={"url": url, "table": "public.orders", "column": "modified"})
        slow.execute("INSERT INTO orders VALUES ('2026-01-02 12:00:00.000001Z')")
        quick.execute("INSERT INTO orders VALUES ('2026-01-02 12:00:00.000002Z')")
        assert task.next_run()[1] == "2026-01-02T12:00:00.000002Z"
        assert task.stays_quiet()
    assert task.next_run()[1] == "2026-01-02T12:00:00.000002Z"


def test_mariadb_fires(watch, mariadb):
    url = mariadb.new_database()
    table = f"{url.rpartition('/')[2]}.orders"
    mariadb.run(f"CREATE TABLE {table} (modified datetime(6))")
    task = watch(
        {"url": url.replace("+pymysql", "")}, sql={"query": "SELECT max(modified) FROM orders"}, timezone="Asia/Tokyo"
    )
    mariadb.run(f"INSERT INTO {table} VALUES ('2026-01-02 21:00:00.5')")
    assert task.next_run()[1] == "2026-01-02T12:00:00.500000Z"


@pytest.mark.parametrize(
    ("kind", "keys", "form"),
    [
        ("http", {}, "%s"),
        ("json", {"path": "$..at"}, '[{"at": "%s"}]'),
        ("xml", {"path": "//at"}, "<a><at>%s</at></a>"),
        ("feed", {}, '<feed xmlns="http://www.w3.org/2005/Atom"><entry><updated>%s</updated></entry></feed>'),
    ],
)
def test_a_document_on_nginx_fires_and_a_login_page_moves_nothing(watch, nginx, kind, keys, form):
    put(nginx.files / kind, form % iso(NOON))
    task = watch({"url": nginx.url, "ca_file": nginx.ca}, **{kind: {"url": kind, **keys}})
    put(nginx.files / kind, (nginx.files / "login.html").read_text())
    wait_until(lambda: "login page" in task.why())
    put(nginx.files / kind, form % iso(at(1)))
    assert task.next_run()[:2] == (iso(NOON), iso(at(1)))


@pytest.mark.parametrize("version", [1, 2, 4])
def test_odata_fires(watch, web, version):
    service = web.routes["/Orders"] = OData(version)
    task = watch(odata={"url": web.url, "entity": "Orders", "field": "Modified"})
    service.rows = {1: NOON}
    assert task.next_run()[:2] == ("", iso(NOON))


def test_dynamics_fires_across_the_end_of_a_token(watch, web, entra):
    crm = Dataverse(web, entra)
    task = watch({"url": web.url, "oauth2": entra.settings()}, dynamics={"entity": "accounts"})
    entra.tokens.clear()
    crm.rows = {"a": NOON}
    assert task.next_run()[1] == iso(NOON)


def test_sharepoint_fires_for_a_deletion(watch, web, entra):
    site = SharePoint(web, entra)
    connection = {"url": f"{web.url}/sites/sales", "oauth2": entra.settings(certificate=True)}
    task = watch(connection, sharepoint={"list": site.title})
    site.list |= {"LastItemDeletedDate": iso(at(1))}
    assert task.next_run()[1] == iso(at(1))


@pytest.mark.parametrize("protocol", ["graph", "ews"])
def test_exchange_fires_for_a_tie_and_for_old_mail_but_not_for_a_deletion(
    watch, web, secure_web, entra, windows_account, protocol
):
    if protocol == "graph":
        mail, connection = Graph(web, entra), {"url": web.url, "user": "ann@contoso.com", "oauth2": entra.settings()}
    else:
        mail, connection = Ews(), {"url": f"{secure_web.url}/EWS/Exchange.asmx", "ca_file": secure_web.ca}
        secure_web.routes["/EWS/"] = ntlm(mail, secure_web)
        connection |= windows_account
    mail.rows = {"a": at(-1), "b": NOON}
    task = watch(connection, mailbox={})
    mail.rows = mail.rows | {"c": NOON}
    assert task.next_run()[1] == iso(NOON)
    mail.rows = {"a": at(-1)}
    assert task.stays_quiet()
    mail.rows = mail.rows | {"moved in": at(-86_400)}
    assert task.next_run()[1] == iso(at(-1))


def test_imap_fires(watch, dovecot):
    task = watch(dovecot.connection | {"user": "dee"}, mailbox={})
    with dovecot.open_mailbox("dee") as mailbox:
        mailbox.append("INBOX", None, None, b"Subject: hello\r\n\r\nHello")
    assert task.next_run()[:2] == ("0", "1")


@pytest.mark.parametrize(("kind", "server"), [("ftp", "vsftpd"), ("ftp", "proftpd"), ("sftp", "sftp")])
def test_a_remote_folder_fires(watch, request, kind, server):
    server = request.getfixturevalue(server)
    (server.files / "drop").mkdir()
    task = watch(server.connection, **{kind: {"path": "drop", "settle": "0.1s"}})
    put(server.files / "drop/a.csv", "data", NOON)
    assert task.next_run()[1:] == (iso(NOON), [f"{server.files}/drop/a.csv"])


def test_a_watch_is_a_member_of_all(watch, module_cluster, web):
    web.routes["/"] = "1"
    task = watch(wrap=lambda trigger: {"all": [trigger, {"event": {}}]}, http=web.url)
    web.routes["/"] = "2"
    wait_until(lambda: task.trigger.happened_at)
    assert not task.runs()
    module_cluster.client.fire(task.name)
    assert task.next_run()[:2] == ("1", "2")


def test_failing_sources_move_nothing_delay_no_other_and_show_no_credential(watch, module_cluster, web):
    web.routes |= {"/bad": "1", "/good": "1"}
    bad = watch(http=web.url.replace("//", f"//ann:{PASSWORD}@") + "/bad", timeout="1s")
    wait_until(lambda: bad.trigger.value == "1")  # Any reading may be too slow for that timeout.
    good = watch(http=f"{web.url}/good")
    web.routes["/bad"] = web.drip(b"HTTP/1.1 200 OK\r\n\r\n")
    web.routes["/good"] = "2"
    assert good.next_run()[1] == "2"
    wait_until(lambda: "timed out" in bad.why())
    web.routes["/bad"] = "2999-01-01T00:00:00Z"
    wait_until(lambda: "more than a day ahead" in bad.why())
    web.routes["/bad"] = 403, {"error": f"{PASSWORD} is wrong"}
    wait_until(lambda: "403 Forbidden: *** is wrong" in bad.why())
    [probed] = wait_until(lambda: "403" in (probed := module_cluster.cli("probe", bad.name)).stderr and [probed])
    metrics = module_cluster.server.get("/metrics")[1]
    assert probed.returncode == 1
    assert f'oncue_watch_failing{{project="default",watch="{bad.name}/watch"}} 1' in metrics
    shown = [
        probed.stderr,
        metrics,
        str(module_cluster.client.export()),
        module_cluster.server.log,
        module_cluster.agent.log,
    ]
    assert not any(PASSWORD in text for text in shown)
    web.routes["/bad"] = "1"
    wait_until(lambda: not bad.trigger.error)
    assert bad.stays_quiet() and bad.trigger.value == "1"


def test_a_restart_and_a_change_of_agent_neither_miss_nor_invent_a_change(cluster, tmp_path):
    def insert(time):
        with closing(sqlite3.connect(cluster.work / "shop.db")) as shop, shop:
            shop.execute("CREATE TABLE IF NOT EXISTS orders (modified)")
            shop.execute("INSERT INTO orders VALUES (?)", [time])

    share = tmp_path / "share"
    share.mkdir()
    put(share / "old", "")
    insert("2026-01-02 00:00:00")
    table = Watched(cluster, sql={"url": "sqlite:///shop.db", "table": "orders", "column": "modified"})
    folder = Watched(cluster, folder={"path": str(share), "settle": "0.1s"})
    cluster.server.restart(kill=True)
    assert table.stays_quiet() and folder.stays_quiet()
    cluster.agent.stop()
    insert("2026-01-02 01:00:00")
    put(share / "new", "", NOON)
    cluster.add_agent(env={"TZ": "EET-2"})
    assert table.next_run()[:2] == ("2026-01-02T00:00:00Z", "2026-01-02T01:00:00Z")
    assert folder.next_run()[2] == [f"{share}/new"]
    assert table.stays_quiet() and folder.stays_quiet()


def test_a_file_that_its_job_moves_away_fires_again_if_it_is_back_before_the_next_reading(module_cluster, tmp_path):
    client, path = module_cluster.client, tmp_path / "a.csv"
    path.touch()
    watch = {"folder": {"path": str(tmp_path), "settle": "0s"}, "every": "1h", "initial": "fire"}
    task = {"run": f"mv {path} {tmp_path}/.away", "triggers": [{"watch": watch}]}
    module_cluster.apply(json.dumps({"tasks": {"mover": task}}))
    assert client.wait(wait_until(lambda: client.runs(task="mover"))[0].id, timeout=60).ok
    (tmp_path / ".away").rename(path)
    for enabled in (False, True):  # This has it read again.
        client.set_enabled("mover", enabled)
    wait_until(lambda: len(client.runs(task="mover", status="completed")) == 2)


def test_a_file_that_lands_while_no_agent_has_read_the_folder_yet_fires(module_cluster, tmp_path):
    put(tmp_path / "before", "")
    task = {"run": 'cat "$ONCUE_FILES"', "queue": "late", "triggers": [{"watch": {"folder": str(tmp_path)}}]}
    module_cluster.apply(json.dumps({"queues": {"late": {}}, "tasks": {"late": task}}))
    applied = time.time_ns()
    wait_until(lambda: put(tmp_path / "after", "", NOON) or (tmp_path / "after").stat().st_ctime_ns > applied)
    module_cluster.add_agent(queues=["late"])
    [run] = wait_until(lambda: module_cluster.client.runs(task="late", status="completed"))
    assert module_cluster.client.output(run.id).decode() == f"{tmp_path}/after\n"


def test_agents_that_each_have_a_folder_of_their_own_neither_drop_nor_repeat_a_file(cluster, tmp_path):
    first, other = cluster.work / "in", tmp_path / "other/in"
    first.mkdir()
    other.mkdir(parents=True)
    task = Watched(cluster, folder={"path": "in", "settle": "0.1s"})
    cluster.add_agent(name="other", cwd=other.parent)
    put(first / "1.csv", "")
    assert task.next_run()[2] == [f"{first}/1.csv"]
    cluster.agent.stop()
    wait_until(lambda: task.trigger.agent == "other")
    assert task.stays_quiet()
    cluster.agent.start()
    put(first / "2.csv", "")
    assert task.next_run()[2] == [f"{first}/2.csv"]
    assert task.stays_quiet()


def test_a_restore_holds_the_run_for_a_file_that_was_imported_after_the_backup(cluster, tmp_path):
    share = tmp_path / "share"
    share.mkdir()
    task = Watched(cluster, folder={"path": str(share), "settle": "0.1s"})
    cluster.cli("backup", tmp_path / "backup", check=True)
    put(share / "imported", "")
    task.next_run()
    cluster.server.stop()
    (cluster.server.folder / "oncue.db").unlink()
    cluster.cli("restore", tmp_path / "backup", check=True)
    cluster.server.start()
    cluster.client.set_queue_state("default", "open")
    [held] = wait_until(task.runs)
    assert held.status == "held" and "after the backup" in task.why()
    cluster.client.cancel(held.id)
    put(share / "new", "")
    assert task.next_run()[2] == [f"{share}/new"]


def test_readings_that_find_no_change_do_not_grow_the_store(watch, module_cluster, web):
    def stored():
        url = module_cluster.database or f"sqlite:///{next(module_cluster.server.folder.glob('*.db'))}"
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as store:
            tables = sqlalchemy.inspect(store).get_table_names()
            return {name: store.exec_driver_sql(f'SELECT count(*) FROM "{name}"').scalar() for name in tables}

    web.routes |= {"/well": "1", "/failing": (500, "")}
    tasks = [watch(http=web.url + path) for path in web.routes]
    before = stored()
    assert all(task.stays_quiet() for task in tasks)
    assert stored() == before
