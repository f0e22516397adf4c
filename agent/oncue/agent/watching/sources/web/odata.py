"""The highest value of a field in an OData service of version 1 to 4, in JSON or Atom."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from httpx2 import URL
from lxml import etree

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http, Reply, StatusError, under
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import Item, Values, rank
from oncue.agent.watching.sources.web import xml
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import ODataSource

ACCEPT = {"Accept": "application/json, application/atom+xml;q=0.5"}
_ATOM = {"a": "http://www.w3.org/2005/Atom"}  # OData's own namespaces changed with version 4, so any will do.
_INT64_LITERAL = re.compile(r"(-?[0-9]+)L")
# How many rows are asked for. The next is tried while the rows are all so recent that more could lie behind them.
# Dataverse takes no $top above 5,000.
ROW_COUNTS = (100, 1000, 5000)


class Row(NamedTuple):
    value: object
    name: str
    etag: str


class Page(NamedTuple):
    rows: list[Row]
    link: str | None  # To the next.
    total: int = 0  # If it was asked for.


class _Service:
    """What a watch has learnt about its service."""

    has_select = True
    puts_nulls_first = False
    sorts = False


def read(source: ODataSource, poll: Poll) -> Reading:
    service, field = poll.kept(_Service), source.field
    with Http(poll.connection, poll.deadline) as http:
        root = http.address(source.url)

        def ask(count: int, order: str = "desc") -> Page:
            options = newest_first(field, count) | {"$orderby": f"{field} {order}"}
            if not service.has_select:
                del options["$select"]
            if service.puts_nulls_first:
                options["$filter"] = f"{field} ne null"
            return top_rows(http, under(root, source.entity, options), field, ACCEPT, count)

        def lowest_rows() -> list[Row]:
            try:
                return ask(1, "asc").rows[:1]
            except StatusError as error:
                if error.reply.status not in (400, 501):
                    raise
                return []  # It refuses this order, so it did not ignore the other.

        def ask_as_it_allows(count: int) -> Page:
            try:
                page = ask(count)
            except StatusError as error:
                if error.reply.status not in (400, 501) or not service.has_select:
                    service.has_select = True
                    raise
                service.has_select = False  # Version 1 has none.
                return ask_as_it_allows(count)
            if _is_cut(page, count) and page.rows[0].value is None and not service.puts_nulls_first:
                service.puts_nulls_first = True  # Before version 4, nulls sort as the database likes.
                page = ask(count)
            if not service.sorts and _is_cut(page, count) and any(r.value != page.rows[0].value for r in page.rows):
                # Rows that merely come newest first would hide a change of an old one.
                if lowest_rows() == page.rows[:1]:
                    raise _unsorted(field)
                service.sorts = True
            return page

        return highest(ask_as_it_allows, field, poll.values)


def newest_first(field: str, count: int) -> dict[str, str]:
    return {"$select": field, "$orderby": f"{field} desc", "$top": str(count)}


def highest(ask: Callable[[int], Page], field: str, values: Values) -> Reading:
    """`ask` gives so many of the highest rows."""
    for count in ROW_COUNTS:
        page = ask(count)
        items = _items(page.rows, values)
        more = _is_cut(page, count) and items[-1].level is not None
        if _is_cut(page, count):
            ranks = [rank(item.level) for item in _items(page.rows, values.as_written()) if item.level]
            if any(first < second for first, second in pairwise(ranks)):
                raise _unsorted(field)
        reading = values.newest(items, more=more)
        if not more or reading.recent.floor <= values.lowest_tracked(reading.value):
            break
    return reading


def _is_cut(page: Page, count: int) -> bool:
    """Some services stop at a limit of their own, a round number, and give no link to the rest."""
    return bool(page.link) or len(page.rows) >= count or (bool(page.rows) and len(page.rows) % ROW_COUNTS[0] == 0)


def _items(rows: list[Row], values: Values) -> list[Item]:
    return [Item(values.level(_plain(row.value), offset_in_minutes=True), row.name, row.etag) for row in rows]


def _unsorted(field: str) -> SourceError:
    return SourceError(f"the service does not sort by {field}, so its first rows need not hold the highest")


def _plain(value: object) -> object:
    return found[1] if isinstance(value, str) and (found := _INT64_LITERAL.fullmatch(value)) else value


def top_rows(http: Http, url: URL, field: str, headers: dict[str, str], count: int) -> Page:
    """The first `count` rows of a query, across the service's pages."""
    rows: list[Row] = []
    total = 0
    while True:
        reply = http.request(url, headers)
        page = (_atom_page if "xml" in reply.headers.get("content-type", "") else _json_page)(reply, field)
        rows += page.rows
        total = page.total or total
        if not page.link or len(rows) >= count:
            return Page(rows, page.link, total)
        url = reply.url.join(page.link)


def _json_page(reply: Reply, field: str) -> Page:
    match reply.json():
        case {"value": list(rows)} as page:
            link, total = _annotation(page, "nextLink"), int(_annotation(page, "count") or 0)
        case {"d": {"results": list(rows)} as page}:
            link, total = page.get("__next"), 0
        case {"d": list(rows)}:
            link, total = None, 0
        case _:
            raise SourceError(f"{reply.where} did not give the rows of an OData entity set")
    return Page([_json_row(row, field) for row in rows], link, total)


def _annotation(holder: dict[str, Any], name: str) -> Any:
    """As versions 4.0, 3 and 4.01 spell it."""
    return holder.get(f"@odata.{name}") or holder.get(f"odata.{name}") or holder.get(f"@{name}")


def _json_row(row: dict[str, Any], field: str) -> Row:
    value: Any = row
    for step in field.split("/"):
        if value is None:
            break
        if not isinstance(value, dict) or step not in value:
            raise SourceError(f"the service's rows have no field {field}")
        value = value[step]
    old = row.get("__metadata", {})
    unasked = [row[name] for name in row if name.isidentifier() and name not in ("__metadata", field.split("/")[0])]
    key = unasked[0] if len(unasked) == 1 else ""  # Many services add it to a $select.
    name = old.get("uri") or _annotation(row, "id") or key
    return Row(value, str(name), old.get("etag") or _annotation(row, "etag") or "")


def _atom_page(reply: Reply, field: str) -> Page:
    feed = xml.parse(reply)
    if feed.tag != f"{{{_ATOM['a']}}}feed":
        raise SourceError(f"{reply.where} did not give the rows of an OData entity set")
    link = feed.find("a:link[@rel='next'][@href]", _ATOM)
    following = None if link is None else str(reply.url.join(link.base or "").join(link.attrib["href"]))
    return Page([_atom_row(entry, field) for entry in feed.iterfind("a:entry", _ATOM)], following)


def _atom_row(entry: etree._Element, field: str) -> Row:
    # A media entry has its properties beside the content.
    cells = entry.findall("a:content/{*}properties", _ATOM) or entry.findall("{*}properties")
    for step in field.split("/"):
        if cells and _attribute(cells[0], "null") != "true":
            cells = cells[0].findall(f"{{*}}{step}")
    if not cells:
        raise SourceError(f"the service's rows have no field {field}")
    return Row(cells[0].text, entry.findtext("a:id", "", _ATOM), _attribute(entry, "etag"))


def _attribute(element: etree._Element, name: str) -> str:
    return str(element.xpath("string(@*[local-name() = $name])", name=name))
