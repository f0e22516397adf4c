"""Mail over STARTTLS and SMTPS, to a real server with a private authority's certificate."""

import pytest

from oncue.server.notify import receivers
from tests.support.certificates import write_certificate
from tests.support.waiting import wait_until

pytestmark = pytest.mark.parametrize("mode", ["starttls", "ssl"])


def send(url):
    return receivers.send(url, "failed", "t", "text", "")


def test_a_server_mails_once_it_is_told_to_trust_the_authority(mode, new_mailbox, empty_cluster, tmp_path):
    chain, key, authority = write_certificate(tmp_path, "127.0.0.1")
    box, server = new_mailbox(mode, chain, key), empty_cluster.add_server()
    empty_cluster.apply(f'tasks: {{remind: {{notify: [{{to: "{box.url}"}}]}}}}')
    empty_cluster.run("remind")
    wait_until(lambda: "its certificate is not trusted" in "".join(empty_cluster.client.why("remind")))
    assert not (box.logins or box.mails) and "hush" not in server.log
    server.env["SSL_CERT_FILE"] = str(authority)
    server.restart()
    (mail,) = box.wait()
    assert (mail["Subject"], mail.encrypted, box.logins) == ("remind", True, [("bot", "hush-password")])


def test_a_certificate_for_another_name_is_refused(mode, new_mailbox, tmp_path, monkeypatch):
    chain, key, authority = write_certificate(tmp_path, "mail.example.com")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    box = new_mailbox(mode, chain, key)
    assert send(box.url) == (False, "its certificate is for another host name")
    assert not (box.logins or box.mails)


def test_a_server_with_no_tls_gets_neither_the_password_nor_the_mail(mode, new_mailbox):
    box = new_mailbox(mode)
    assert send(box.url) == (False, "TLS could not be set up")
    assert not (box.logins or box.mails)


def test_a_wrong_password_is_named_as_the_cause(mode, new_mailbox, tmp_path, monkeypatch):
    chain, key, authority = write_certificate(tmp_path, "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    box = new_mailbox(mode, chain, key)
    assert send(box.url.replace("hush-password", "other")) == (False, "the mail server refused the user or password")
    assert not box.mails
