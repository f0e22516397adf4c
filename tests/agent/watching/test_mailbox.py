import pytest

from tests.support.readings import fires, firings, read, reader, value
from tests.support.services.source_servers import PASSWORD
from tests.support.services.stand_ins import NOON, Ews, Graph, at, ntlm

INBOX = {"connection": "mail"}


@pytest.fixture
def ews(secure_web, windows_account):
    service = Ews()
    secure_web.routes["/EWS/Exchange.asmx"] = ntlm(service, secure_web)
    service.connection = {"url": f"{secure_web.url}/EWS/Exchange.asmx", "ca_file": secure_web.ca, **windows_account}
    return service


@pytest.fixture
def graph(web, entra):
    service = Graph(web, entra)
    service.connection = {"url": web.url, "user": "ann@contoso.com", "oauth2": entra.settings()}
    return service


@pytest.fixture(params=["graph", "ews"])
def exchange(request):
    return request.getfixturevalue(request.param)


def test_mail_fires_when_it_arrives_and_not_when_it_is_read_or_deleted(exchange):
    def holding(rows):
        exchange.rows = rows
        return read(exchange.connection, mailbox=INBOX)

    mail = {f"old{n}": at(-3600 - n) for n in range(150)} | {"a": at(-5), "b": NOON, "c": NOON}
    stored = holding(mail)
    assert value(stored) == NOON and value(holding({})) is None
    for received in (at(1), NOON, at(-2)):
        assert fires(stored, holding(mail | {"new": received}))
    exchange.etags["b"] = "read"
    for gone in ([], ["a"], ["b"], ["b", "c"], ["old1"]):
        assert not fires(stored, holding({key: time for key, time in mail.items() if key not in gone}))


@pytest.mark.parametrize("count", [20, 400])
def test_old_mail_that_is_moved_in_fires_even_while_other_mail_is_deleted(exchange, count):
    def after(*gone, **moved_in):
        exchange.rows = {key: time for key, time in exchange.rows.items() if key not in gone} | moved_in
        return read(exchange.connection, mailbox=INBOX)

    exchange.rows, last = {f"m{n}": at(-3600 * (n // 3)) for n in range(count)}, f"m{count - 1}"
    steps = [
        (after(), None),
        (after("m0", "m1", "m2", last), False),
        (after(oldest=at(-(10**8))), True),
        (after("m3", "m9", also_old=at(-(10**8))), True),
        (after("oldest", yesterday=at(-7200)), True),
        (after("m4", "also_old", "yesterday"), False),
        (after(), False),
    ]
    readings, expected = zip(*steps, strict=True)
    assert firings(*readings) == list(expected[1:])


def test_old_mail_that_is_moved_into_a_large_folder_is_not_cancelled_out_by_other_old_mail(exchange):
    exchange.rows = {f"m{n}": at(-3600 * n) for n in range(400)}
    next_reading = reader(exchange.connection, mailbox=INBOX)
    readings, pages = [next_reading()], exchange.sync.pages
    exchange.rows["moved in"] = exchange.rows.pop("m399")
    readings.append(next_reading())
    assert exchange.sync.pages == pages + 1  # Only the changes are fetched.
    exchange.etags["m300"] = "read"
    exchange.sync.states.clear()
    del exchange.rows["m398"]
    readings += [next_reading(), read(exchange.connection, mailbox=INBOX)]
    assert firings(*readings) == [True, False, False] and not any(reading.doubt for reading in readings)


def test_a_large_folder_whose_changes_are_refused_still_fires_and_says_that_it_is_unsure(graph):
    graph.sync, graph.rows = None, {f"m{n}": at(-3600 * n) for n in range(400)}
    stored = read(graph.connection, mailbox=INBOX)
    graph.rows["new"] = at(1)
    assert fires(stored, read(graph.connection, mailbox=INBOX)) and "quota" in stored.doubt


def test_a_folder_is_found_by_its_path(exchange):
    exchange.folder, exchange.rows = "AAMk-_1=", {"a": NOON}
    assert value(read(exchange.connection, mailbox=INBOX | {"folder": "Inbox/Ann's & Bo's"})) == NOON
    assert read(exchange.connection, mailbox=INBOX | {"folder": "Nope"}).error == "the mailbox has no folder Nope"


def test_graph_takes_the_mailbox_from_the_user_or_the_url(graph, web):
    graph.rows = {"a": NOON}
    connection = {"oauth2": graph.connection["oauth2"]}
    assert value(read(connection | {"url": f"{web.url}/v1.0/users/ann@contoso.com"}, mailbox=INBOX)) == NOON
    assert "needs a user" in read(connection | {"url": f"{web.url}/v1.0"}, mailbox=INBOX).error


def test_an_ews_error_under_status_200_is_an_error(ews):
    other = ews.connection | {"url": ews.connection["url"] + "?mailbox=bo@contoso.com"}
    assert read(other, mailbox=INBOX).error == "Exchange answered ErrorNonExistentMailbox: No such mailbox."


def test_ews_is_left_alone_for_its_back_off(ews):
    ews.back_off, next_reading = 297749, reader(ews.connection, mailbox=INBOX)
    assert "ErrorServerBusy" in next_reading().error
    ews.back_off = None
    assert "ErrorServerBusy" in next_reading().error


@pytest.mark.parametrize("scheme", ["imaps", "imap"])
def test_imap_sees_each_arrival_even_if_it_has_gone_again(dovecot, scheme):
    port = dovecot.tls_port if scheme == "imaps" else dovecot.port
    next_reading = reader(dovecot.connection | {"url": f"{scheme}://{scheme}-user@127.0.0.1:{port}"}, mailbox=INBOX)

    def deliver():
        mailbox.append("INBOX", None, None, b"Subject: hello\r\n\r\nHello")

    def read_and_delete():
        mailbox.select("INBOX")
        mailbox.store("1:*", "+FLAGS", r"(\Seen \Deleted)")
        mailbox.expunge()

    with dovecot.open_mailbox(f"{scheme}-user") as mailbox:
        empty = next_reading()
        deliver()
        stored = next_reading()
        assert fires(empty, stored)
        read_and_delete()
        assert next_reading() == stored
        deliver()
        read_and_delete()
        assert fires(stored, next_reading())


def test_imap_signs_in_with_a_token(dovecot, web):
    web.routes["/token"] = {"access_token": PASSWORD, "expires_in": 3599}
    address = {"url": dovecot.connection["url"], "user": "cy", "ca_file": dovecot.ca}
    oauth2 = {"token_url": f"{web.url}/token", "client_id": "app", "client_secret": "secret"}
    assert value(read(address | {"oauth2": oauth2}, mailbox=INBOX)) == 0
    assert "AUTHENTICATIONFAILED" in read(address | {"bearer": "wrong-token"}, mailbox=INBOX).error


def test_imap_names_what_is_wrong(dovecot):
    connection = dovecot.connection | {"user": "bo"}
    assert "Mailbox doesn't exist" in read(connection, mailbox=INBOX | {"folder": "Entwürfe"}).error
    assert "AUTHENTICATIONFAILED" in read(connection | {"password": "wröng-password"}, mailbox=INBOX).error
    for url in (connection["url"], f"imap://127.0.0.1:{dovecot.port}"):
        assert "CERTIFICATE_VERIFY_FAILED" in read(connection | {"url": url, "ca_file": ""}, mailbox=INBOX).error
