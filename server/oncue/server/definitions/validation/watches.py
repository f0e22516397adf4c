"""Checks a watch and its source, and resolves its defaults."""

import re
from typing import Any

from oncue.server.definitions import urls
from oncue.server.definitions.model import Path, WatchDef
from oncue.server.definitions.validation.commands import check_command
from oncue.server.definitions.validation.connections import check_url
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.server.times import SECOND
from oncue.v1 import source_pb2

DEFAULT_EVERY = DEFAULT_TIMEOUT = 30 * SECOND
LOCAL_EVERY = SECOND
MIN_EVERY = SECOND // 10

REQUIRED = {
    "file": ("path",),
    "folder": ("path",),
    "json": ("path",),
    "xml": ("path",),
    "odata": ("entity", "field"),
    "dynamics": ("entity",),
    "sharepoint": ("list",),
}
# Keys whose edit leaves a watch at the same place, with the files that it knows.
CHOICE_OF_FILES = ("pattern", "recursive", "removals", "content")
ONLINE_EWS = re.compile(r"https?://outlook\.office(365)?\.(com|us)(:\d+)?/.*\.asmx", re.IGNORECASE)
# Any other source that has an address is on the web, or a database.
SCHEMES = {"ftp": ("ftp", "ftps"), "sftp": ("sftp",), "mailbox": (*urls.WEB, "imap", "imaps")}
BUCKET = re.compile(r"s3://[\w.-]+(/[^*]*)?", re.ASCII)
SOURCE_FOR = {"s3": "bucket", "ftp": "ftp", "ftps": "ftp", "sftp": "sftp", "http": "http", "https": "http"}


def resolve_watch(scope: Scope, path: Path, watch: source_pb2.Watch, *, queue: str, timezone: str) -> WatchDef | None:
    kind = watch.WhichOneof("source")
    if kind is None:
        sources = ", ".join(field.name for field in watch.DESCRIPTOR.oneofs_by_name["source"].fields)
        scope.error(path, f"a watch needs a source: one of {sources}")
        return None
    source = getattr(watch, kind)
    _check_source(scope, (*path, kind), kind, source)
    scope.choice(path, watch, "initial")
    if watch.timezone:
        scope.zone((*path, "timezone"), watch.timezone)
    if watch.format and "%" not in watch.format:
        scope.error((*path, "format"), "`format` is a strptime pattern, such as %d/%m/%Y %H:%M")
    scope.queue((*path, "queue") if watch.queue else path, watch.queue or queue)

    resolved = source_pb2.Watch()
    resolved.CopyFrom(watch)
    every = LOCAL_EVERY if kind in ("file", "folder") else DEFAULT_EVERY
    resolved.every.FromMicroseconds(scope.span(path, watch, "every", every, least=MIN_EVERY))
    resolved.timeout.FromMicroseconds(scope.span(path, watch, "timeout", DEFAULT_TIMEOUT))
    resolved.timezone = watch.timezone or timezone
    connection = getattr(source, "connection", "")
    connection = connection and scope.key("connection", connection)
    requires = frozenset(["bucket"] if kind == "bucket" else [])
    return WatchDef("", scope.project, watch.queue or queue, resolved, connection, requires=requires)


def _check_source(scope: Scope, path: Path, kind: str, source: Any) -> None:
    scope.require(path, f"`{kind}`", source, *REQUIRED.get(kind, ()))
    if hasattr(source, "settle"):
        scope.span(path, source, "settle", least=0)
    if kind == "bucket":
        _check_bucket(scope, path, source)
    elif hasattr(source, "url"):
        _check_address(scope, path, kind, source)
    if kind in ("file", "folder", "ftp", "sftp"):
        _check_path(scope, path, kind, source)
    for place, pattern in enumerate(getattr(source, "pattern", ())):
        if fault := _pattern_fault(pattern, source.recursive):
            scope.error((*path, "pattern", place), f"the pattern {quote(pattern)} {fault}")
    if kind == "program":
        check_command(scope, path, source)
    elif kind == "sql":
        if (bool(source.table), bool(source.column)) != (not source.query,) * 2:
            scope.error(path, "`sql` needs either `query`, or `table` and `column`")
    elif kind == "json":
        if source.namespaces:
            scope.error((*path, "namespaces"), "`namespaces` goes only with `xml`")
        if source.path:
            _check_json_path(scope, (*path, "path"), source.path)
    elif kind == "xml" and source.path:
        _check_xpath(scope, (*path, "path"), source.path)


def _check_path(scope: Scope, path: Path, kind: str, source: Any) -> None:
    """Refuses what would match no file, and so would never fire and never fail."""
    if "://" in source.path and (scheme := urls.scheme(source.path)):
        right = SOURCE_FOR.get(scheme)
        advice = f"use `{right}: {{url: ...}}`" if right else "give a plain path"
        scope.error((*path, "path"), f"`{kind}` takes a path, not a {scheme}:// address; {advice}")
    elif "*" in source.path:
        source_of_folder = "folder" if kind == "file" else kind
        advice = f"write `{source_of_folder}: {{path: FOLDER, pattern: PATTERN}}`"
        scope.error((*path, "path"), f"`path` cannot hold *; {advice}")


def _check_bucket(scope: Scope, path: Path, source: source_pb2.BucketSource) -> None:
    if not BUCKET.fullmatch(source.url):
        advice = "give the endpoint and keys in a `connection`, and names to match as `pattern`"
        scope.error((*path, "url"), f"`bucket` needs an address such as s3://name/prefix; {advice}")
    if source.connection and (row := scope.find((*path, "connection"), "connection", source.connection)):
        connection = scope.catalog.connections.get(row.name)
        if connection and urls.scheme(connection.url) not in urls.WEB:
            scope.error(
                (*path, "connection"), "a bucket's connection has its endpoint as `url`, such as https://s3.host"
            )


def _pattern_fault(pattern: str, recursive: bool) -> str:
    *folders, name = pattern.split("/")
    if not name:
        return "names no file; to match all in a folder, end it with /*"
    if "" in folders or any(folder.startswith(".") for folder in folders):
        return "must be a path inside the folder, and cannot lead through a hidden one"
    if not recursive and set(folders) - {"**"}:
        return "leads into a folder, so it needs `recursive: true`"
    if re.search(r"\{[^{}]*,[^{}]*\}|[,;|] *\*\.", pattern):
        return 'is read as one name; give several as a list, such as ["*.csv", "*.txt"]'
    return ""


def _check_json_path(scope: Scope, path: Path, text: str) -> None:
    import jsonpath_rfc9535  # slow to import, and seldom needed

    try:
        jsonpath_rfc9535.compile(text)
    except (jsonpath_rfc9535.JSONPathError, RecursionError) as error:
        scope.error(path, f"{quote(text)} is not a JSONPath, such as $.items[*].updated: {error}")


def _check_xpath(scope: Scope, path: Path, text: str) -> None:
    from lxml import etree  # likewise

    try:
        etree.XPath(text)
    except (etree.XPathError, ValueError) as error:
        scope.error(path, f"{quote(text)} is not an XPath, such as //item/updated: {error}")


def _check_address(scope: Scope, path: Path, kind: str, source: Any) -> None:
    url, where = source.url, (*path, "url")
    if url and (urls.scheme(url) or not source.connection):
        check_url(scope, where, url)
    if source.connection:
        if url and kind in ("sql", "ftp", "sftp"):
            scope.error(where, f"`{kind}` takes `connection` or `url`, not both")
        if not scope.find((*path, "connection"), "connection", source.connection):
            return
        if not urls.scheme(url):
            url, where = (
                scope.catalog.connections[scope.key("connection", source.connection)].url,
                (*path, "connection"),
            )
    elif not url:
        scope.error(path, f"`{kind}` needs `url` or `connection`")
    scheme, schemes = urls.scheme(url), SCHEMES.get(kind, urls.WEB)
    if kind == "sql":
        if scheme in urls.NOT_DATABASES:
            scope.error(where, f"`sql` needs the URL of a database, not {scheme}://")
    elif scheme and scheme not in schemes:
        scope.error(where, f"`{kind}` cannot read {scheme}://; it takes {', '.join(schemes)}")
    elif kind == "mailbox" and ONLINE_EWS.match(url):
        advice = "use Microsoft Graph, with the address https://graph.microsoft.com"
        scope.error(where, f"EWS is only for Exchange on premises, as Exchange Online is retiring it; {advice}")


def source_identity(scope: Scope, watch: WatchDef, *ignored: str) -> bytes:
    """Identifies the source. It ignores the interval, queue and password, so changing those keeps the state."""
    kind = watch.message.WhichOneof("source") or ""
    given = getattr(watch.message, kind)
    source = type(given)()
    source.CopyFrom(given)
    for key in ("settle", *ignored):
        if hasattr(source, key):
            source.ClearField(key)
    user = ""
    if connection := scope.catalog.connections.get(watch.connection):
        source.connection, source.url, user = "", f"{connection.url} {source.url}".strip(), connection.user
    body: bytes = source.SerializeToString(deterministic=True)
    return f"{kind} {user} ".encode() + body
