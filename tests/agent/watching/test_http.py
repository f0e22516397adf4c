import asyncio
import gzip
import os
import sys
import threading
import time

import pytest

from oncue.agent.connections.errors import MAX_REPLY
from oncue.agent.watching.sources.reader import Reader
from tests.support.readings import fires, firings, job, read, reader, value
from tests.support.services.source_servers import PASSWORD
from tests.support.services.stand_ins import NOON, at, iso, ntlm
from tests.support.services.web import Web


def test_nginx_is_read_over_verified_tls_with_a_password(nginx):
    (nginx.files / "private").mkdir()
    (nginx.files / "private/stamp").write_text("\ufeff2026-01-02T12:00:00\r\n")
    site = {"url": f"{nginx.url}/private", "user": "ann", "password": PASSWORD, "ca_file": nginx.ca}
    source = {"connection": "site", "url": "stamp"}
    assert value(read(site, http=source)) == NOON
    assert "401" in read(site | {"password": "wrong-password"}, http=source).error
    assert "CERTIFICATE_VERIFY_FAILED" in read(site | {"ca_file": ""}, http=source).error
    assert "mismatch" in read(site | {"url": f"https://localhost:{nginx.port}"}, http=source).error
    assert "cannot use the CA file" in read(site | {"ca_file": str(nginx.files / "gone")}, http=source).error


def test_a_header_is_a_value_and_an_etag_a_fingerprint(nginx):
    def header(name):
        return read({"url": f"{nginx.url}/big", "ca_file": nginx.ca}, http={"connection": "site", "header": name})

    with open(nginx.files / "big", "wb") as file:
        file.truncate(MAX_REPLY * 2)
    before = header("ETag")
    assert header("ETag") == before
    os.utime(nginx.files / "big", (0, NOON.timestamp()))
    assert value(header("last-modified")) == NOON
    assert fires(before, header("ETag"))
    assert "no X-Version header" in header("X-Version").error


def test_a_connections_query_goes_to_its_own_server_only(web):
    asked = []

    def note(answer):
        return lambda request: asked.append(request.path) or answer

    with Web() as other:
        other.routes["/there"] = note((200, "7"))
        web.routes["/here"] = note((302, "", {"Location": f"{other.url}/there"}))
        site = {"url": f"{web.url}/here?$top=1", "query": {"api_key": "a b&c+"}}
        assert value(read(site, http={"connection": "site"})) == 7
    assert asked == ["/here?$top=1&api_key=a%20b%26c%2B", "/there"]


def test_a_relative_url_keeps_the_query_of_its_connection(web):
    web.routes["/api/stamp"] = lambda request: request.query["client"] + request.query["page"]
    site = {"url": f"{web.url}/api?client=100&page=1"}
    assert value(read(site, http={"connection": "site", "url": "stamp?page=2"})) == 1002


def test_a_header_is_read_without_the_body_where_head_is_refused(web):
    endless = web.drip(b"HTTP/1.1 200 OK\r\nX-Version: 7\r\n\r\n")
    web.routes["/"] = lambda request: (405, "") if request.command == "HEAD" else endless(request)
    assert value(read(http={"url": web.url, "header": "X-Version"})) == 7


@pytest.mark.parametrize(
    ("path", "empty", "failures"),
    [
        ("$.items[*].m", [{"items": []}, {"items": {}}], [{"ok": False}, {"items": None}, {"items": [{"n": 1}]}, []]),
        ("$.items[0].m", [{"items": []}], [{"ok": False}, {"items": "none"}]),
        ("$.items[?@.kind == 'a'].m", [{"items": [{"kind": "b"}]}], [{"ok": False}]),
        ("$.updated", [{"updated": None}], [{"ok": False}, {}]),
        ("$[*].m", [[]], [{"ok": False}]),
        ("$..m", [[], {"items": []}], [{"ok": False}]),
    ],
)
def test_json_is_empty_if_its_list_is_and_an_error_if_the_list_is_missing(web, path, empty, failures):
    for web.routes["/"] in empty:
        assert value(read(json={"url": web.url, "path": path})) is None
    for web.routes["/"] in failures:
        assert "no empty list" in read(json={"url": web.url, "path": path}).error


@pytest.mark.parametrize(
    ("path", "empty", "failures"),
    [
        ("/r/items/item/at", ["<r><ok>1</ok><items/></r>", "<r/>"], ["<error/>", "<r><error>down</error></r>"]),
        ("//item/at", ["<r><items> </items></r>"], ["<error>down</error>", "<r><item><id>1</id></item></r>"]),
        ("/r/item[1]/at", ["<r><title>x</title></r>"], ["<error>down</error>"]),
    ],
)
def test_xml_is_empty_if_its_list_is_and_an_error_if_the_list_is_missing(web, path, empty, failures):
    for web.routes["/"] in empty:
        assert value(read(xml={"url": web.url, "path": path})) is None
    for web.routes["/"] in failures:
        assert "no empty element" in read(xml={"url": web.url, "path": path}).error


def test_a_server_without_head_is_asked_with_get(web):
    web.routes["/"] = lambda request: (405, "") if request.command == "HEAD" else (200, "", {"X-Version": "7"})
    assert value(read(http={"url": web.url, "header": "X-Version"})) == 7


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("http", {}),
        ("http", {"header": "Last-Modified"}),
        ("json", {"path": "$.a"}),
        ("xml", {"path": "//a"}),
        ("feed", {}),
        ("odata", {"entity": "Orders", "field": "Modified"}),
        ("dynamics", {"entity": "accounts"}),
        ("sharepoint", {"list": "Orders"}),
    ],
)
def test_a_login_page_is_named_as_one(nginx, kind, keys):
    site = {"url": f"{nginx.url}/expired", "ca_file": nginx.ca}
    assert "login page" in read(site, **{kind: {"connection": "site", **keys}}).error


def test_a_reply_over_the_limit_is_refused_even_when_compressed(web):
    web.routes["/plain"] = b" " * (MAX_REPLY + 1)
    web.routes["/packed"] = 200, gzip.compress(b" " * (MAX_REPLY + 1), 1), {"Content-Encoding": "gzip"}
    for path in web.routes:
        assert "over the limit of 16 MiB" in read(http=web.url + path).error


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nX-Slow: "])
def test_a_dripping_reply_is_cut_off_and_its_thread_reads_again(secure_web, start):
    def drip(request):
        dripping.set()
        secure_web.drip(start)(request)

    async def read_until_mended():
        # The same reader throughout, which starts no reading while its thread is stuck in an earlier one.
        one = Reader(job(site, http={"connection": "site"}, timeout="1s"), probing=False, on_idle=lambda: None)
        while not dripping.is_set():
            assert "timed out" in (await one.read()).error
        secure_web.routes["/"] = "5"
        while "timed out" in (reading := await one.read()).error:
            pass
        return reading

    site, dripping = {"url": secure_web.url, "ca_file": secure_web.ca}, threading.Event()
    secure_web.routes["/"] = drip
    assert value(asyncio.run(asyncio.wait_for(read_until_mended(), 60))) == 5


def test_credentials_go_to_their_own_origin_only(web):
    site = {"url": web.url, "bearer": "bearer-token", "headers": {"X-Key": "api-key"}}
    with Web() as other:
        other.routes["/"] = "5"
        web.routes["/"] = 302, "", {"Location": "/second", "Set-Cookie": "session=1"}
        web.routes["/second"] = 307, "", {"Location": other.url}
        assert value(read(site, http={"connection": "site"})) == 5
        assert [(sent["Authorization"], sent["X-Key"]) for _, sent in web.requests] == [
            ("Bearer bearer-token", "api-key")
        ] * 2
        assert "not on the server of its connection" in read(site, http={"connection": "site", "url": other.url}).error
        [(_, sent)] = other.requests
        assert not {"authorization", "x-key", "cookie"} & set(map(str.lower, sent))


def test_redirects_neither_drop_tls_nor_go_on_for_ever(web, secure_web):
    secure_web.routes["/"] = web.routes["/"] = 302, "", {"Location": web.url}
    assert "without TLS" in read({"url": secure_web.url, "ca_file": secure_web.ca}, http={"connection": "site"}).error
    assert "more than 5 times" in read(http=web.url).error


@pytest.mark.parametrize("status", [200, 403])
def test_a_credential_that_the_server_echoes_is_not_shown(web, status):
    web.routes["/"] = lambda request: (status, {"error": f"{request.headers['Authorization']} is {PASSWORD}"})
    error = read(
        {"url": f"{web.url}/?key=in-the-query", "user": "ann", "password": PASSWORD}, http={"connection": "c"}
    ).error
    assert "Basic *** is ***" in error and "in-the-query" not in error


@pytest.mark.parametrize("pause", ["600", "600.5", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_nothing_is_asked_until_retry_after_has_passed(web, pause):
    web.routes["/"] = 429, "", {"Retry-After": pause}
    next_reading = reader(http=web.url)
    first = next_reading()
    assert "429 Too Many Requests" in first.error
    assert next_reading() == first and len(web.requests) == 1


def test_a_value_from_this_very_second_is_reported_only_after_it(web):
    web.routes["/"] = lambda _: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    assert value(read(http=web.url)).timestamp() + 0.99 <= time.time()


def test_ntlm_is_bound_to_the_certificate(secure_web, windows_account, monkeypatch):
    secure_web.routes["/"] = ntlm(lambda _: "5", secure_web)
    site, source = {"url": secure_web.url, "ca_file": secure_web.ca, **windows_account}, {"connection": "site"}
    assert value(read(site, http=source)) == 5
    assert "401" in read(site | {"password": "wrong-password"}, http=source).error
    monkeypatch.setitem(sys.modules, "spnego", None)
    assert "pip install 'oncue[microsoft]'" in read(site, http=source).error


def test_json_gives_the_highest_match_and_sees_a_tie(web):
    def items(*values):
        web.routes["/"] = {"generated": time.time(), "items": [{"m": one} for one in values]}
        return read(json={"url": web.url, "path": "$.items[*].m"})

    assert value(items(9, 2**53 + 1, None, "10")) == 2**53 + 1
    assert value(items("2026-01-02T12:30:00+01:00", iso(NOON))) == NOON
    assert value(items()) is None
    assert fires(items(5, 3), items(5, 5)) and not fires(items(5, 3), items(4, 5)) and not fires(items(5, 5), items(5))
    assert "times and some are integers" in items(1, iso(NOON)).error
    assert "not a JSONPath" in read(json={"url": web.url, "path": "items"}).error


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"path": "/list/item/@id"}, 2**53 + 1),
        ({"path": "//n:item/x:at", "namespaces": {"n": "urn:list"}}, NOON),
        ({"path": "count(//*[local-name()='item'])"}, 2),
        ({"path": "//item[@id = 1]"}, None),
    ],
)
def test_xml_gives_the_highest_match(web, keys, expected):
    web.routes["/"] = f"""<?xml version="1.0" encoding="UTF-8"?><list xmlns="urn:list" xmlns:x="urn:x">
        <item id="9007199254740993"><x:at>{iso(NOON)}</x:at></item><item id="95"><x:at/></item></list>"""
    assert value(read(xml={"url": web.url, **keys})) == expected


def test_xml_does_not_read_the_agents_files(web, tmp_path):
    (tmp_path / "private").write_text("42")
    web.routes["/"] = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{(tmp_path / "private").as_uri()}">]><a>&x;</a>'
    assert value(read(xml={"url": web.url, "path": "/a"})) is None


def atom(*entries):
    body = "".join(f"<entry><id>{name}</id><updated>{iso(at(seconds))}</updated></entry>" for name, seconds in entries)
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><updated>{time.strftime("%FT%TZ")}</updated>{body}</feed>'


def rss(*entries, date="<pubDate>{:%a, %d %b %Y %H:%M:%S} GMT</pubDate>"):
    body = "".join(f"<item><guid>{name}</guid>{date.format(at(seconds))}</item>" for name, seconds in entries)
    return f'<rss version="2.0"><channel><lastBuildDate>{time.ctime()}</lastBuildDate>{body}</channel></rss>'


@pytest.mark.parametrize("form", [atom, rss, lambda *entries: rss(*entries, date="")])
def test_a_feed_fires_for_new_entries_only(web, form):
    def feed(*entries):
        web.routes["/"] = form(*entries)
        return read(feed=web.url)

    stored = feed(("a", -5), ("b", 0))
    assert value(stored) == (NOON if form in (atom, rss) else None)
    assert fires(feed(), stored)
    assert fires(stored, feed(("a", -5), ("b", 0), ("tie", 0)))
    assert fires(stored, feed(("a", -5), ("b", 0), ("late", -3)))
    assert not any(fires(stored, feed(*left)) for left in ([("b", 0), ("a", -5)], [("a", -5)], [("b", 0)]))


def test_an_entry_without_a_date_is_seen_among_others_that_have_one(web):
    web.routes["/"] = rss(("a", 0))
    stored = read(feed=web.url)
    web.routes["/"] = rss(("a", 0)).replace("<item>", "<item><guid>undated</guid></item><item>")
    assert firings(stored, read(feed=web.url), read(feed=web.url)) == [True, False]


def test_a_feed_that_is_cut_off_before_its_first_entry_is_not_an_empty_one(web):
    web.routes["/"] = atom(("a", 0)).partition("<entry>")[0]
    assert "not give an Atom or RSS feed" in read(feed=web.url).error


def test_a_long_feed_without_dates_does_not_fire_for_a_deletion(web):
    def feed(numbers):
        web.routes["/"] = rss(*((number, 0) for number in numbers), date="")
        return read(feed=web.url)

    assert firings(feed(range(150)), feed(range(149)), feed(range(151))) == [False, True]


def test_a_change_in_the_hour_that_the_clocks_repeat_is_seen(web):
    def after(*clocks):
        web.routes["/all"] = [f"2025-10-26 {clock}" for clock in clocks]
        web.routes["/last"] = web.routes["/all"][-1]
        sources = {"http": f"{web.url}/last", "json": {"url": f"{web.url}/all", "path": "$[*]"}}
        return [read(**{kind: source}, timezone="Europe/Berlin") for kind, source in sources.items()]

    for readings in zip(after("02:50"), after("02:50"), after("02:50", "02:10"), strict=True):
        assert firings(*readings) == [False, True]


def test_what_is_not_a_feed_is_an_error(web):
    web.routes["/"] = {"status": "down"}
    assert "not give an Atom or RSS feed" in read(feed=web.url).error
