"""Signing in with Chromium through a real OpenID Connect provider, and what a person has afterwards."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from oncue.client import OncueError
from tests.support.cluster import Cluster
from tests.support.console import Visitor, words
from tests.support.services.oidc import Provider
from tests.support.waiting import wait_until

ROLES = "cn=data,dc=example:sales=editor, everyone:*=viewer\nops:sales=operator"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    return Provider(tmp_path_factory.mktemp("provider"))


@pytest.fixture(scope="module")
def cluster(provider, tmp_path_factory):
    options = ["--oidc-issuer", provider.issuer, "--oidc-client-id", "oncue", "--oidc-recheck", "1s"]
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        env = {"ONCUE_OIDC_CLIENT_SECRET": "client-secret", "ONCUE_OIDC_ROLE": ROLES}
        server = cluster.add_server(*options, env=env, start=False)
        with provider.serving(f"{server.http_url}/sign-in/callback"):
            server.start()
            yield cluster


@pytest.fixture
def sign_in(browser, cluster, provider):
    contexts = []

    def signed_in(subject, *groups, path="/", **claims):
        email = {"email": f"{subject}@example.com", "email_verified": True}
        provider.set(subject, email | {"groups": groups} | claims)
        contexts.append(browser.new_context(base_url=cluster.server.http_url))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.goto(path)
        page.get_by_role("link", name="Use single sign-on").click()
        page.fill("[name=login]", subject)
        page.fill("[name=password]", "any")
        page.wait_for_load_state()
        while page.url.startswith(provider.issuer):  # signing in, then consenting
            with page.expect_navigation():
                page.click("button[type=submit]")
        return page

    yield signed_in
    for context in contexts:
        context.close()


def make_token(page, label="laptop"):
    page.goto("/tokens")
    page.get_by_label("Label").fill(label)
    page.get_by_role("button", name="Make a token").click()
    return page.get_by_label("The new token").input_value()


def refusal(client):
    try:
        client.whoami()
    except OncueError as error:
        return str(error)


def test_a_person_gets_the_roles_of_their_groups_and_makes_a_token_that_expires(cluster, sign_in):
    page = sign_in("ana", "cn=data,dc=example", "ops", "everyone", "unmapped", path="/runs")
    assert page.url == f"{cluster.server.http_url}/runs"
    expect(page.locator(".menu summary")).to_have_text("sso:ana@example.com")
    client = cluster.connect(token=make_token(page))
    assert client.whoami().roles == {"*": "viewer", "sales": "editor"}
    (token,) = (each for each in cluster.client.tokens() if each.name == "laptop")
    assert timedelta(days=29) < token.expires_at - datetime.now(UTC) <= timedelta(days=30) and token.last_used_at
    with pytest.raises(OncueError, match="admin role"):
        client.create_token(user="sso:ana@example.com", expires=timedelta(days=1))
    assert cluster.client.secrets() == []

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("row", name="laptop").get_by_role("button", name="Revoke").click()
    assert "not valid" in wait_until(lambda: refusal(client))
    expect(page.get_by_role("status").filter(has_text="revoked")).to_be_visible()
    page.locator(".menu summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert [each for each in cluster.client.tokens() if each.user == "sso:ana@example.com"] == []


def test_someone_with_no_mapped_group_has_no_access_and_leaves_no_user(cluster, sign_in):
    page = sign_in("stranger", "unmapped")
    expect(page.get_by_role("alert")).to_contain_text("None of your groups has a role here")
    page.goto("/tasks")
    assert "/sign-in" in page.url and not any("stranger" in user.name for user in cluster.client.users())


def test_a_person_is_never_taken_for_another_user_of_the_same_name_or_address(cluster, sign_in):
    sign_in("bo", "ops")
    sign_in("impostor", "everyone", email="bo@example.com")
    sign_in("unverified", "everyone", email="cy@example.com", email_verified=False, preferred_username="admin")
    users = {user.subject: user for user in cluster.client.users()}
    assert (users["bo"].name, users["bo"].roles) == ("sso:bo@example.com", {"sales": "operator"})
    assert re.fullmatch(r"sso:bo@example.com~\w+", users["impostor"].name)
    assert re.fullmatch(r"sso:admin~\w+", users["unverified"].name) and users["unverified"].roles == {"*": "viewer"}
    for name in ("sso:bo@example.com", "sso:dee@example.com"):
        with pytest.raises(OncueError, match=r"from their groups|are for people"):
            cluster.client.set_user(name, roles={"*": "admin"})


def test_a_person_manages_only_their_own_tokens_and_none_that_lasts(cluster, sign_in):
    page = sign_in("eve", "everyone")
    theirs = cluster.client.create_token(user="admin", name="not-eves").token
    page.goto("/tokens")
    assert theirs.id not in page.content()
    csrf = page.locator("[name=csrf]").first.input_value()
    assert page.request.post("/tokens/revoke", form={"csrf": csrf, "token": theirs.id}).status == 404
    for days in ("0", "366"):
        assert "must expire within 365 days" in page.request.post("/tokens", form={"csrf": csrf, "days": days}).text()
    # Signing in with a personal token must not be a way to make the next one.
    with Visitor(cluster.server.http_url) as visitor:
        assert visitor.sign_in(make_token(page, "first")).send_form("/tokens", days="30").status_code == 403


def test_access_follows_the_provider_through_a_restart_and_a_new_key(cluster, provider, sign_in):
    client = cluster.connect(token=make_token(sign_in("flo", "ops"), "flos"))
    cluster.client.rotate_key()
    cluster.server.restart()
    provider.set("flo", {"groups": ["everyone"]})
    # The admin looks, because a call of flo's own is ended if it is under way when the role goes.
    wait_until(lambda: any(user.roles == {"*": "viewer"} for user in cluster.client.users() if "flo" in user.name))
    assert client.whoami().roles == {"*": "viewer"}
    page = sign_in("flo", "everyone")
    provider.set("flo", None)
    assert "not valid" in wait_until(lambda: refusal(client))
    # Not `goto`: the open page reloads itself when its session ends, which would interrupt that.
    assert "/sign-in" in page.request.get("/tasks").url
    assert ("sso:flo@example.com", "lose access") in [(entry.user, entry.action) for entry in cluster.client.audit()]


def test_an_answer_that_this_browser_did_not_ask_for_is_refused(cluster):
    with Visitor(cluster.server.http_url) as visitor:
        assert "not begun in this browser" in words(visitor.get("/sign-in/callback?code=a&state=b"))
        sent = parse_qs(urlsplit(visitor.get("/sign-in/provider").headers["location"]).query)
        assert sent["code_challenge_method"] == ["S256"] and sent["nonce"]
        assert "not begun in this browser" in words(visitor.get("/sign-in/callback?code=a&state=b"))
        (state,) = parse_qs(urlsplit(visitor.get("/sign-in/provider").headers["location"]).query)["state"]
        assert visitor.get("/sign-in/callback", params={"code": "made-up", "state": state}).status_code == 403
        assert visitor.get("/tasks").status_code == 303
