"""OData, Dynamics and SharePoint, against stand-ins."""

from base64 import b64decode
from urllib.parse import parse_qsl, unquote_plus

import pytest

from tests.support.readings import fires, firings, read, reader, value
from tests.support.services.stand_ins import NOON, Dataverse, OData, SharePoint, at, iso

ACCOUNTS = {"connection": "crm", "entity": "accounts"}


@pytest.fixture(params=["1", "2", "3", "4", "1 atom", "2 atom", "4 atom"])
def service(request, web):
    service = web.routes["/svc/Orders"] = OData(int(request.param[0]), atom="atom" in request.param)
    service.read = lambda field="Modified": read(odata={"url": f"{web.url}/svc/", "entity": "Orders", "field": field})
    return service


def test_odata_finds_the_highest_among_unsorted_rows_nulls_and_pages(service):
    assert value(service.read()) is None
    service.rows = {n: at(-3600 * (n * 37 % 150)) for n in range(1, 151)} | {-n: None for n in range(1, 120)}
    assert value(service.read()) == NOON
    service.rows = {1: 9, 2: 2**63 - 1, 3: 10}
    assert value(service.read()) == 2**63 - 1


def test_odata_sees_ties_and_late_commits_but_no_deletions(service):
    rows = {n: at(-n) for n in range(50)} | {n: at(-3600 - n) for n in range(50, 200)}
    service.rows = rows
    stored = service.read()
    for change in ({"tie": NOON}, {"late": at(-45)}, {7: NOON}):
        service.rows = rows | change
        assert fires(stored, service.read())
    for gone in (None, 0, 7, 60):
        service.rows = {key: time for key, time in rows.items() if key != gone}
        assert not fires(stored, service.read())


def test_odata_sees_a_second_change_of_a_row_in_one_tick(service):
    service.rows = {1: NOON}
    stored = service.read()
    service.etags[1] = "edited"
    assert fires(stored, service.read())


def test_odata_sees_a_late_commit_in_a_busy_set_and_after_the_newest_row_has_gone(service):
    def holding(rows):
        service.rows = rows
        return service.read()

    rows = {n: at(-n) for n in range(150)}
    rest = {n: time for n, time in rows.items() if n}
    assert fires(holding(rows), holding(rows | {"late": at(-7)}))
    assert firings(holding(rows), holding(rest), holding(rest | {"late": at(-7)})) == [False, True]


def test_odata_reads_a_field_of_a_complex_value_that_may_be_null(service):
    service.field, service.media, service.rows = "Audit/Modified", True, {1: None, 2: NOON}
    assert value(service.read("Audit/Modified")) == NOON


def test_a_service_that_does_not_sort_is_an_error_once_that_could_hide_a_row(service):
    service.sorts, service.rows = False, {n: n for n in range(50)}
    assert value(service.read()) == 49
    service.rows = {n: n for n in range(150)}
    assert "does not sort by Modified" in service.read().error


def test_odata_takes_the_literal_form_of_an_int64(web):
    web.routes["/Orders"] = {"d": [{"Id": "9007199254740993L"}]}
    assert value(read(odata={"url": web.url, "entity": "Orders", "field": "Id"})) == 2**53 + 1


def test_odata_passes_on_the_services_complaint(service):
    assert "400 Bad Request: No property in 'Typo desc'" in service.read("Typo").error


def test_odata_keeps_the_query_of_its_root(web):
    web.routes["/svc/Orders"] = lambda request: {"value": [{"Id": request.query["sap-client"]}]}
    assert value(read(odata={"url": f"{web.url}/svc?sap-client=100", "entity": "Orders", "field": "Id"})) == 100


def test_dynamics_sees_a_second_change_of_a_row_in_one_second(web, entra):
    crm, connection = Dataverse(web, entra), {"url": web.url, "oauth2": entra.settings()}
    crm.rows = {"a": at(-9), "b": NOON}
    stored = read(connection, dynamics=ACCOUNTS)
    assert value(stored) == NOON and read(connection, dynamics=ACCOUNTS) == stored
    crm.etags["b"] = 2
    assert fires(stored, read(connection, dynamics=ACCOUNTS))
    assert "Resource not found" in read(connection, dynamics=ACCOUNTS | {"entity": "account"}).error


def test_a_token_is_shared_and_renewed_when_refused_or_spent(web, entra):
    Dataverse(web, entra)
    connection = {"url": web.url, "oauth2": entra.settings()}

    def tokens_after_reading():
        assert not read(connection, dynamics=ACCOUNTS).error
        return entra.issued

    assert tokens_after_reading() == tokens_after_reading() == 1
    entra.tokens.clear()
    assert tokens_after_reading() == 2
    entra.tokens.clear()
    web.routes["/contoso/oauth2/v2.0/token"] = lambda request: entra(request) | {"expires_in": "0"}
    assert 2 < tokens_after_reading() < tokens_after_reading()


def test_a_wrong_client_secret_gives_entras_reason(web, entra):
    error = read({"url": web.url, "oauth2": entra.settings() | {"client_secret": "wrong-one"}}, dynamics=ACCOUNTS).error
    assert error.endswith("AADSTS7000215: Invalid client secret provided.")


def test_dynamics_is_left_alone_while_it_throttles(web, entra):
    Dataverse(web, entra).retry_after = "300"
    next_reading = reader({"url": web.url, "oauth2": entra.settings()}, dynamics=ACCOUNTS)
    assert "exceeded the limit of 6000: asked to wait 300 s" in next_reading().error
    asked = len(web.requests)
    assert next_reading().error and len(web.requests) == asked


def test_sharepoint_sees_edits_deletions_and_ties_but_no_housekeeping(web, entra):
    site, connection = (
        SharePoint(web, entra),
        {"url": f"{web.url}/sites/sales", "oauth2": entra.settings(certificate=True)},
    )
    orders, later, before = {"connection": "site", "list": site.title}, iso(at(1)), site.list
    stored = read(connection, sharepoint=orders)
    assert value(stored) == NOON
    for change, counts in [
        ({"LastItemUserModifiedDate": later}, True),
        ({"LastItemDeletedDate": later}, True),
        ({"ItemCount": 4}, True),
        ({"LastItemModifiedDate": later}, False),
        ({"LastItemModifiedDate": later, "LastItemUserModifiedDate": None}, True),
    ]:
        site.list = before | change
        assert fires(stored, read(connection, sharepoint=orders)) == counts
    assert "The list does not exist" in read(connection, sharepoint=orders | {"list": "Other"}).error
    assert "401" in read(connection | {"oauth2": entra.settings()}, sharepoint=orders).error


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
def test_a_service_that_does_not_sort_is_an_error_however_close_its_first_rows_are(service, order):
    seconds = {"oldest first": lambda n: n, "newest first": lambda n: -n, "shuffled": lambda n: n * 37 % 150}[order]
    service.sorts, service.rows = False, {n: at(seconds(n)) for n in range(150)} | {"changed": at(9999)}
    assert "does not sort by Modified" in service.read().error


def test_a_further_change_of_a_day_is_seen_in_a_field_with_only_dates(service):
    service.page = 400
    service.rows = dict.fromkeys(range(1100), NOON) | {-n: at(-86_400) for n in range(1, 50)}
    stored = service.read()
    assert not stored.doubt and not fires(stored, service.read())
    service.rows[-1] = NOON
    assert fires(stored, service.read())


def test_more_ties_than_can_be_tracked_still_fire_for_a_rise_and_show_as_failing(web, entra):
    crm, connection = Dataverse(web, entra), {"url": web.url, "oauth2": entra.settings()}
    crm.page, crm.rows = 5000, {"old": at(-86_400)}
    stored = read(connection, dynamics=ACCOUNTS)
    crm.rows = dict.fromkeys(range(5001), NOON)
    reading = read(connection, dynamics=ACCOUNTS)
    assert fires(stored, reading) and "at least 5,000 items have the highest value" in reading.doubt


@pytest.mark.parametrize("takes", ["basic", "form"])
def test_a_client_secret_goes_where_the_token_service_takes_it(web, takes):
    def issue(request):
        form = dict(parse_qsl(request.body.decode()))
        basic = b64decode(request.headers.get("Authorization", "Basic ")[6:]).decode()
        assert not (basic and "client_secret" in form)
        given = (form.get("client_id"), form.get("client_secret"))
        given = tuple(map(unquote_plus, basic.split(":"))) if takes == "basic" else given
        if given != ("my:app", "s3 cr+t%"):
            return 401, {"error": "invalid_client"}
        return {"access_token": "a-token", "expires_in": 0}

    web.routes |= {"/token": issue, "/data": "7"}
    oauth2 = {"token_url": f"{web.url}/token", "client_id": "my:app", "client_secret": "s3 cr+t%"}
    source = {"connection": "c", "url": "data"}
    assert value(read({"url": web.url, "oauth2": oauth2}, http=source)) == 7
    web.requests.clear()
    assert value(read({"url": web.url, "oauth2": oauth2}, http=source)) == 7
    assert [path for path, _ in web.requests] == ["/token", "/data"]
    assert "invalid_client" in read({"url": web.url, "oauth2": oauth2 | {"client_secret": "wrong"}}, http=source).error
