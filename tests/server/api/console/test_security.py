"""What the console refuses with no setting made."""

import ssl
from itertools import islice

import httpx2
import pytest
from sqlalchemy import create_engine

from oncue.server.access import sign_ins
from oncue.server.api.console.site import PAGES
from oncue.server.engine.changes import Changes
from oncue.server.store import tables
from tests.support.console import Visitor, field, token_of, words
from tests.support.waiting import free_port


@pytest.fixture
def stranger(module_cluster):
    with Visitor(module_cluster.server.http_url) as visitor:
        yield visitor


def private(method):
    return [page.path.replace("{name}", "1") for page in PAGES if method in page.methods and not page.public]


def test_every_page_and_action_needs_a_session(stranger):
    for method in ("GET", "POST"):
        for path in private(method):
            answer = stranger.request(method, path)
            assert (answer.status_code, answer.headers["location"][:8]) == (303, "/sign-in"), path


def test_every_action_needs_the_csrf_value_of_its_own_session(admin, stranger, module_cluster):
    others = stranger.sign_in(module_cluster.token).csrf
    for path in private("POST"):
        for csrf in ("", "é", others):
            answer = admin.send_form(path, csrf=csrf)
            assert answer.status_code == 403, path
            assert "not from your present session" in answer.text


@pytest.mark.parametrize("told", [{"Origin": "http://other.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}])
def test_another_site_can_neither_act_nor_sign_in(admin, module_cluster, told):
    for path in ("/sign-out", "/sign-in"):
        answer = admin.post(path, data={"csrf": admin.csrf, "token": module_cluster.token}, headers=told)
        assert answer.status_code == 403
        assert "set-cookie" not in answer.headers


def test_only_the_servers_own_names_and_addresses_are_answered(admin):
    hosts = {"localhost:1": 200, "[::1]:1": 200, "other.test": 421, "localhost.other.test": 421, "127.0.0.1.test": 421}
    assert {host: admin.get("/sign-in", headers={"Host": host}).status_code for host in hosts} == hosts


def test_every_answer_carries_the_policy(admin):
    for path in ("/", "/sign-in", "/nowhere", "/tasks/nothing", "/static/any/console.js"):
        headers = admin.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"]
        assert headers["x-content-type-options"] == "nosniff"
    assert admin.get("/").headers["cache-control"] == "no-store"


def test_a_link_works_once_and_its_cookie_holds_no_token(stranger, module_cluster):
    link = module_cluster.client.sign_in_link()
    stranger.head(link)
    cookie = stranger.get(link).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert module_cluster.token.split("_")[2] not in cookie + link
    assert stranger.get("/").status_code == 200
    stranger.cookies.clear()
    again = stranger.get(link)
    assert again.status_code == 401
    assert "has been used" in again.text


def test_revoking_a_token_ends_its_links_sessions_and_streams(stranger, module_cluster):
    token = token_of(module_cluster, "rita", "viewer")
    link = module_cluster.connect(token).sign_in_link()
    with stranger.sign_in(token).stream("GET", "/changes") as stream:
        lines = stream.iter_lines()
        assert "event: changed" in lines
        module_cluster.client.revoke_token(token.split("_")[1])
        list(lines)
    assert stranger.get("/").status_code == 303
    assert stranger.get(link).status_code == 401


def status_with(cookies, server):
    return httpx2.get(server.http_url, cookies=cookies, trust_env=False, timeout=60).status_code


def test_an_altered_cookie_is_worth_nothing_nor_is_one_that_a_new_sign_in_replaced(admin, module_cluster):
    ((name, value),) = admin.cookies.items()
    texts = (value, value[::-1], value[:9], "")
    assert [status_with({name: text}, module_cluster.server) for text in texts] == [200, 303, 303, 303]
    admin.sign_in(module_cluster.token)
    assert status_with({name: value}, module_cluster.server) == 303


def test_signing_out_ends_the_sessions_streams(admin):
    with admin.stream("GET", "/changes") as stream:
        lines = stream.iter_lines()
        assert "event: changed" in lines
        admin.send_form("/sign-out")
        assert len(list(islice(lines, 100))) < 100


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_signing_out_is_final_after_a_kill_or_a_failover_and_other_sessions_go_on(empty_cluster, database):
    first = empty_cluster.add_server()
    successor = empty_cluster.add_server() if database else first
    with Visitor(first.http_url) as leaver, Visitor(first.http_url) as stayer:
        copied, kept = (dict(visitor.sign_in(empty_cluster.token).cookies) for visitor in (leaver, stayer))
        assert "You are signed out" in leaver.get(leaver.send_form("/sign-out").headers["location"]).text
    assert (status_with(copied, first), status_with(kept, first)) == (303, 200)
    first.kill()
    empty_cluster.leader([successor if database else first.start()])
    assert (status_with(copied, successor), status_with(kept, successor)) == (303, 200)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_restore_brings_no_session_back(empty_cluster):
    first = empty_cluster.add_server()
    with Visitor(first.http_url) as visitor:
        copied = dict(visitor.sign_in(empty_cluster.token).cookies)
    empty_cluster.cli("backup", "oncue.backup", check=True)
    first.stop()
    restored = empty_cluster.add_server(start=False)
    empty_cluster.cli("restore", "oncue.backup", env={"ONCUE_DATA_DIR": str(restored.folder)}, check=True)
    assert status_with(copied, restored.start()) == 303


def test_sessions_expire_and_do_not_pile_up():
    with create_engine("sqlite://").begin() as connection:
        tables.sign_ins.create(connection)
        known, changes = sign_ins.SignIns(connection), Changes()
    connection.engine.dispose()
    other = known.begin(changes, "other", 0)
    ids = [known.begin(changes, "busy", 0) for _ in range(101)]
    assert [known.token_of(each, sign_ins.LIFE - 1) for each in (other, *ids[:2])] == ["other", "", "busy"]
    assert not known.token_of(other, sign_ins.LIFE)
    last = known.begin(changes, "late", sign_ins.LIFE)
    assert [row[0] for row in changes.rows["sign_ins"].values() if row] == [last]


def test_an_agents_token_does_not_sign_in(stranger, module_cluster):
    token = module_cluster.client.create_token(queues=["elsewhere"]).text
    assert stranger.post("/sign-in", data={"token": token}).status_code == 403


@pytest.mark.parametrize("back", ["//other.test", "/\\other.test", "http://other.test", "/\t/other.test", "/\n"])
def test_signing_in_leads_to_no_other_site(stranger, module_cluster, back):
    assert stranger.post("/sign-in", data={"token": module_cluster.token, "back": back}).headers["location"] == "/"


def test_a_viewer_changes_nothing_and_sees_only_their_project(stranger, admin, module_cluster):
    module_cluster.apply("tasks: {mine: {run: 'true', triggers: [{event: mine}]}}")
    module_cluster.apply("{project: hr, queues: {hr: {}}, tasks: {salaries: {run: 'true', queue: hr}}}")
    held, hidden = module_cluster.client.submit("true", hold=True).id, module_cluster.client.run("salaries").id
    viewer = stranger.sign_in(token_of(module_cluster, "vic", "viewer", "default"))
    audited = len(module_cluster.client.audit())
    fields = {"id": held, "state": "paused", "action": "command", "command": "true", "all": 1, "agent": "agent-1"}
    fields |= {"yaml": "tasks: {x: {run: y}}", "kind": "after", "after": "mine"}
    tasks = [f"/tasks/mine/{verb}" for verb in ("run", "switch", "reset", "probe", "delete", "yaml", "trigger")]
    others = ["/new-task", "/purge", "/agents/forget", "/queues/default/state", "/queues/default/add"]
    for path in [*tasks, *others, f"/runs/{held}/edit"]:
        assert viewer.send_form(path, step="check", version=1, **fields).status_code == 403, path
    for step in ("hold", "release", "cancel", "abort", "retry", "purge"):
        assert viewer.send_form("/steer", step=step, id=held).status_code == 403, step
    assert len(module_cluster.client.audit()) == audited
    forms = [f"/tasks/mine/{verb}" for verb in ("run", "edit", "trigger")]
    forms += ["/new-task", "/new-task/form", "/new/limit", "/edit/queue?name=default", "/queues/default/add"]
    for path in ["/audit", "/purge", f"/runs/{held}/edit", *forms]:
        assert viewer.get(path).status_code == 403, path
    for path in ("/", "/tasks", "/runs", "/queues"):
        assert "salaries" in admin.get(path).text
        assert "salaries" not in viewer.get(path).text
    for path in ("/tasks/salaries/yaml", "/queues/hr", f"/runs/{hidden}/output", f"/runs/{hidden}/follow"):
        assert viewer.get(path).status_code == 404, path


def test_a_secret_is_not_shown_in_a_form(admin, module_cluster):
    module_cluster.apply("tasks: {hooked: {run: 'true', triggers: [{event: {password: open-sesame-123}}]}}")
    assert field(admin.get("/tasks/hooked/trigger?place=0"), "secret") == "task/hooked/event"
    for path in ("", "/yaml", "/trigger?place=0"):
        assert "open-sesame" not in admin.get(f"/tasks/hooked{path}").text


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_standby_says_so_and_takes_over_the_session(empty_cluster):
    leader, standby = empty_cluster.add_server(), empty_cluster.add_server("--tls-name", "oncue.test")
    with Visitor(leader.http_url) as visitor:
        answer = visitor.sign_in(empty_cluster.token).get(standby.http_url)
        assert answer.status_code == 503
        assert "This server is standing by" in words(answer)
        fired = visitor.post(f"{standby.http_url}/events/any", auth=("", "password"))
        assert (fired.status_code, fired.headers["retry-after"]) == (503, "1")
        leader.stop()
        empty_cluster.leader([standby])
        assert visitor.get(standby.http_url).status_code == 200
        assert visitor.get(f"{standby.http_url}/sign-in", headers={"Host": "oncue.test"}).status_code == 200


def test_beyond_loopback_it_uses_tls_and_a_secure_cookie(empty_cluster):
    port = free_port()
    server = empty_cluster.add_server("--listen", f"0.0.0.0:{free_port()}", "--http", f"0.0.0.0:{port}", start=False)
    server.start(wait=False).wait_until((server.folder / "address").exists)
    link = empty_cluster.cli("console", check=True).stdout.strip()
    assert link.startswith(f"https://localhost:{port}/")
    trust = ssl.create_default_context(cadata=empty_cluster.cli("ca", "export", check=True).stdout)
    assert "Secure" in httpx2.get(link, verify=trust, trust_env=False).headers["set-cookie"]
