"""One line of plain English for each kind of trigger. Each begins in lower case and has no full stop."""

import shlex
from collections.abc import Sequence
from textwrap import shorten
from typing import Any

from oncue.server.definitions import urls
from oncue.server.definitions.model import TriggerDef, WatchDef
from oncue.server.names import bare_name
from oncue.server.schedules import show_span
from oncue.v1 import dataset_pb2, values_pb2


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def summarize_conditions(conditions: Sequence[dataset_pb2.Condition]) -> str:
    names = [condition.dataset or condition.script for condition in conditions]
    return f"if {listed(names)} {'each give' if len(names) > 1 else 'gives'} a row"


def summarize_all(members: Sequence[TriggerDef], within: int) -> str:
    parts = [member.summary.removeprefix("when ").removeprefix("after ") for member in members]
    return f"when, within {show_span(within)}, {listed(parts)}"


def awaited(member: TriggerDef) -> str:
    """What an `all` needs from a member, as a noun."""
    match member.kind:
        case "after":
            return f"a completed run of {member.upstream}"
        case "after_failure":
            return f"a failed run of {member.upstream}"
        case "event":
            return f"the event {member.event}"
        case _:
            return f"the moment {member.summary}"


def summarize_watch(watch: WatchDef, connection_url: str) -> str:
    return f"when {_change(watch, connection_url)} (read every {show_span(watch.message.every.ToMicroseconds())})"


def _files(source: Any) -> str:
    files = f"a file matching {' or '.join(source.pattern)}" if source.pattern else "a file"
    return f"{files} {'appears, changes or goes' if source.removals else 'appears or changes'}"


def _change(watch: WatchDef, connection_url: str) -> str:
    kind = watch.message.WhichOneof("source") or ""
    source = getattr(watch.message, kind)
    url = getattr(source, "url", "")
    connection = bare_name(watch.connection)
    if connection and "/" not in connection:
        place = f"{urls.shown(url)} on {connection}" if url else connection
    else:
        place = urls.shown(url or connection_url)
    match kind:
        case "file":
            return f"the file {source.path} appears or changes"
        case "folder" | "ftp" | "sftp":
            folder = " on ".join(part for part in (source.path, place) if part)
            return f"{_files(source)} in {folder}"
        case "bucket":
            return f"{_files(source)} in {place}"
        case "program":
            return f"the value printed by `{shorten(as_line(source), 60)}` rises"
        case "sql" if source.table:
            return f"the table {source.table} on {place} changes"
        case "sql":
            return f"the result of a query on {place} changes"
        case "http":
            return f"the {source.header} header of {place} changes" if source.header else f"{place} changes"
        case "json" | "xml":
            return f"{source.path} rises in {place}"
        case "feed":
            return f"the feed {place} has a new entry"
        case "odata":
            return f"{source.field} rises in {source.entity} on {place}"
        case "dynamics":
            return f"a record of {source.entity} on {place} changes"
        case "sharepoint":
            return f"the list {source.list} on {place} changes"
        case _:
            return f"new mail reaches {source.folder or 'the inbox'} on {place}"


def as_line(words: values_pb2.Words) -> str:
    return words.line or shlex.join(words.items)
