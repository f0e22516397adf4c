"""The roles of people whom the provider cannot be asked about, and options that are wrong."""

import pytest
from click.testing import CliRunner

from oncue.cli.serving.serve import server
from oncue.server.access import EDITOR
from oncue.server.access.oidc import people
from oncue.server.access.oidc.provider import Identity
from oncue.server.engine.changes import Changes
from oncue.server.settings import OidcSettings
from oncue.server.times import DAY, HOUR
from tests.support.console import Visitor, words
from tests.support.waiting import free_port

ISSUER = "https://id.example.com"
SETTINGS = OidcSettings(ISSUER, "oncue", roles=(("data", "sales", "editor"), ("data", "sales", "viewer")))
ANA = Identity(ISSUER, "1", "ana@example.com", "ana", frozenset(["data"]), "")


def test_roles_lapse_within_a_day_of_the_last_confirmation_and_follow_the_options(site):
    user = people.confirm(site.access(), Changes(), ANA, SETTINGS, DAY)
    assert people.due_roles(user, SETTINGS, DAY + 22 * HOUR) == {"sales": EDITOR}
    assert people.due_roles(user, SETTINGS, 2 * DAY - 1) == {}
    other_provider = OidcSettings("https://other.example.com", "oncue", roles=SETTINGS.roles)
    for changed in (None, other_provider, OidcSettings(ISSUER, "oncue", roles=(("ops", "*", "admin"),))):
        assert people.due_roles(user, changed, DAY) == {}


def test_the_same_subject_of_another_issuer_is_another_person(site):
    access, twin = site.access(), Identity("https://other.example.com", "1", "ana@example.com", "ana", ANA.groups, "")
    names = [people.confirm(access, Changes(), each, SETTINGS, DAY).name for each in (ANA, twin, ANA)]
    assert names[0] == names[2] != names[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--oidc-issuer", ISSUER], "needs --oidc-client-id"),
        (["--oidc-issuer", ISSUER, "--oidc-client-id", "a"], "needs --oidc-role"),
        (["--oidc-role", "data=editor"], "is not GROUP:PROJECT=ROLE"),
        (["--oidc-issuer", ISSUER, "--oidc-client-id", "a", "--oidc-role", "a:*=admin", "--oidc-recheck", "2d"], "12h"),
    ],
)
def test_wrong_options_are_named(options, message, tmp_path):
    result = CliRunner().invoke(server, [*options, "--data-dir", tmp_path, "--listen", "127.0.0.1:0"])
    assert result.exit_code == 2 and message in result.output


def test_a_provider_that_is_down_stops_only_its_own_sign_ins(empty_cluster):
    options = ["--oidc-issuer", f"http://127.0.0.1:{free_port()}", "--oidc-client-id", "a", "--oidc-role", "a:*=admin"]
    server = empty_cluster.add_server(*options)
    with Visitor(server.http_url) as visitor:
        answer = visitor.get("/sign-in/provider")
        assert answer.status_code == 503 and "gives no usable answer" in words(answer)
        assert visitor.sign_in(empty_cluster.token).get("/tasks").status_code == 200
