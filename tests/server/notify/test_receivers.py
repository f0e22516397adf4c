import pytest

from oncue.server.notify import receivers
from tests.support.services.web import Web

SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/hushkcOXrIdevi7FQ"


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("nosuch://hush", "not a URL that Apprise knows"),
        ("https://example.com/hush", "jsons://"),
        ("mailto://relay.example.com?to=hush@example.com", "`from=`"),
        ("slack://hush", "missing or malformed"),
        ("mailto://example.com?from=a@example.com&to=hush", "no valid recipient"),
        *((f"{scheme}://", "server's own machine") for scheme in ("syslog", "DBUS", "kde", "macosx", "swiftdialog")),
        (f"{SLACK}?template=/hush.json", "`template` would read a file"),
        (f"{SLACK}?TEMPL%41TE=/hush.json", "`template` would read a file"),
        ("mailto://example.com?from=a@example.com&pgppub=/hush", "`pgppub` would read a file"),
        ("fcm://project/device?keyfile=/hush", "`keyfile` would read a file"),
    ],
)
def test_an_unusable_address_is_refused_without_being_quoted(url, fault):
    assert fault in receivers.fault(url) and "hush" not in receivers.fault(url)


@pytest.mark.parametrize(
    "url",
    [
        SLACK,
        "https://hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "ntfys://ntfy.example.com/jobs",
        "jsons://hooks.example.com/oncue\n",
        "mailtos://user:password@smtp.example.com?from=oncue@example.com&to=ops@example.com",
        "sendgrid://key:a@example.com?template=d-1234",
    ],
)
def test_common_addresses_are_accepted(url):
    assert receivers.fault(url) == ""


def test_apprise_itself_is_allowed_no_file(tmp_path):
    (tmp_path / "file").touch()
    assert receivers.ASSET.accepted_path(str(tmp_path / "file")) is None


def test_text_stays_text_in_headers_and_in_html(mailbox):
    title = "Grüße\r\nBcc: other@example.com"
    assert receivers.send(mailbox.url, "failed", title, "text", "<b>x</b>\n.\nend").done
    assert receivers.send(mailbox.url + "&format=html", "failed", "t", "text", "<b>x</b>").done
    plain, html = mailbox.wait(2)
    assert plain["Subject"] == "Grüße Bcc: other@example.com" and plain.recipients == ["ops@example.com"]
    assert plain.get_content_type() == "text/plain" and plain.text.endswith("<b>x</b>\n.\nend")
    assert "&lt;b&gt;x&lt;/b&gt;" in html.text


def test_a_title_that_looks_encoded_is_not_decoded(mailbox):
    title = "=?utf-8?q?a=0D=0ABcc:_other@example.com?="
    assert receivers.send(mailbox.url, "failed", title, "text", "").done
    assert mailbox.wait()[0]["Subject"] == "= ?utf-8?q?a=0D=0ABcc:_other@example.com?="


def test_a_mail_is_not_sent_again_to_the_recipients_that_took_it(mailbox):
    reached = set()
    for _ in range(2):
        assert not receivers.send(mailbox.url + ",nobody@example.com", "failed", "t", "text", "", reached).done
    assert [mail.recipients for mail in mailbox.mails] == [["ops@example.com"]] and reached
    sent = receivers.send(mailbox.url.replace("ops@", "nobody@"), "failed", "t", "text", "")
    assert sent == (False, "the mail server answered with the code 550")


def test_output_that_is_too_long_for_the_service_keeps_its_end(hook):
    assert receivers.send(hook.url, "output", "t", "text", "x" * 100_000 + "the end").done
    message = hook.messages[0]["message"]
    assert message.startswith("text\n\n[...]x") and message.endswith("the end") and len(message) <= 32_768


def test_a_failure_names_its_cause(hook, new_hook):
    hook.status = 503
    assert receivers.send(hook.url, "late", "t", "error=404", "") == (False, "it answered with the status 503")
    assert receivers.send(new_hook().url, "late", "t", "timed out", "") == (False, "the connection was refused")
    assert receivers.send(hook.url.replace("json", "jsons"), "late", "t", "x", "") == (False, "TLS could not be set up")
    mail = f"mailto://127.0.0.1:{new_hook().port}?from=a@example.com"
    assert receivers.send(mail, "late", "t", "text", "") == (False, "the connection was refused")


@pytest.mark.parametrize("option", ["", "?redirect=yes"])
@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirect_is_not_a_delivery(status, option):
    with Web() as web:
        web.routes = {"/old": (status, "", {"Location": "/new"}), "/new": "ok"}
        done, problem = receivers.send(f"json://127.0.0.1:{web.server_port}/old{option}", "failed", "t", "text", "")
    assert not done and f"a redirect ({status})" in problem
