"""An open page behind a reverse proxy, through a failover, and when its link or session expires."""

import re
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from oncue.server.access import sign_ins
from oncue.server.api.operations.admin.sign_in import LINK_SECONDS, Links
from oncue.server.errors import Unauthenticated
from tests.support.certificates import write_certificate
from tests.support.console import press, save
from tests.support.services.daemons import daemon
from tests.support.waiting import free_port, program


def nginx(folder, port, servers):
    """Set up as the manual says: it ends TLS, passes on Host, and sets X-Forwarded-Proto."""
    certificate, key, _ = write_certificate(folder, "localhost")
    upstreams = "".join(f"server 127.0.0.1:{server.http_port} max_fails=0;" for server in servers)
    temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; events {{}}
        http {{
            access_log off; {temporary} upstream oncue {{ {upstreams} }}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
                location / {{
                    proxy_pass http://oncue; proxy_next_upstream error http_503 non_idempotent;
                    proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto https;
                }}
            }}
        }}""")
    return daemon([program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], port, folder / "nginx.log")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_open_pages_behind_a_proxy_go_on_after_a_failover(browser, empty_cluster, tmp_path):
    cluster, port = empty_cluster, free_port()
    leader, standby = cluster.add_server(), cluster.add_server()
    cluster.add_agent(queues=["sales"])
    cluster.apply("""
        project: sales
        queues: {sales: {}}
        tasks: {long: {queue: sales, run: 'echo before; until test -e go; do sleep 0.05; done; echo after'}}
    """)
    run = cluster.client.run("long")
    with (
        nginx(tmp_path, port, cluster.servers),
        browser.new_context(base_url=f"https://localhost:{port}", ignore_https_errors=True) as context,
    ):
        watching, editing = context.new_page(), context.new_page()
        watching.goto(f"/sign-in?{urlsplit(cluster.client.sign_in_link()).query}")
        assert all(cookie["secure"] for cookie in context.cookies())
        watching.goto(f"/runs/{run.id}")
        expect(watching.get_by_role("log")).to_have_text("before")
        editing.goto("/tasks/sales:long/edit")
        editing.get_by_label("Title").fill("Typed before the failover")

        leader.stop()
        cluster.leader([standby])
        (cluster.work / "go").touch()
        expect(watching.get_by_role("log")).to_have_text("before after")
        expect(watching.locator("h1")).to_contain_text("completed")
        save(editing)
    assert cluster.client.get_task("long").title == "Typed before the failover"


def test_a_form_that_is_sent_while_the_server_is_away_keeps_its_text_and_acts_once(open_page, cluster):
    page = open_page(cluster)
    page.goto("/queues/default/add")
    page.get_by_label("Command", exact=True).fill("echo once")
    cluster.server.stop()
    press(page, "Add the run")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    cluster.server.start()
    press(page, "Add the run")
    assert [run.command for run in cluster.client.runs()] == ["echo once"]


def test_a_link_expires_after_an_hour(monkeypatch):
    links, now = Links(), time.time()
    early, late = (re.sub(".*code=", "", links.make("token")) for _ in range(2))
    monkeypatch.setattr(time, "time", lambda: now + LINK_SECONDS - 5)
    assert links.use(early) == "token"
    monkeypatch.setattr(time, "time", lambda: now + LINK_SECONDS + 5)
    with pytest.raises(Unauthenticated, match="has expired"):
        links.use(late)


def test_the_browser_drops_its_cookie_when_the_session_expires(page):
    (cookie,) = page.context.cookies()
    assert cookie["expires"] == pytest.approx(time.time() + sign_ins.LIFE / 1e6, abs=600)
