"""The highest match of a JSONPath."""

from typing import Any

import jsonpath_rfc9535
from jsonpath_rfc9535 import JSONPathQuery
from jsonpath_rfc9535.segments import JSONPathRecursiveDescentSegment
from jsonpath_rfc9535.selectors import FilterSelector, NameSelector, WildcardSelector

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import fetch
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import Item
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import DocumentSource


def read(source: DocumentSource, poll: Poll) -> Reading:
    try:
        path = jsonpath_rfc9535.compile(source.path)
    except jsonpath_rfc9535.JSONPathError as error:
        raise SourceError(f"{source.path} is not a JSONPath such as $.items[*].modified: {error}") from error
    reply = fetch(poll.connection, poll.deadline, source.url, "application/json, */*;q=0.1")
    document = reply.json()
    matches = path.find(document).values()
    if not matches and not _ends_in_empty_list(path, document):
        raise SourceError(f"{reply.where} gave JSON that has no {source.path}, and no empty list on the way to it")
    return poll.values.newest(Item(poll.values.level(match)) for match in matches)


def _ends_in_empty_list(path: JSONPathQuery, document: Any) -> bool:
    """Tells a reply with no items from another kind of reply, such as {"ok": false}, by where the path gives out."""
    nodes = list(jsonpath_rfc9535.find("$", document))
    for segment in path.segments:
        if not (deeper := list(segment.resolve(nodes))):
            break
        nodes = deeper
    values: list[Any] = [node.value for node in nodes]
    if isinstance(segment, JSONPathRecursiveDescentSegment):  # It names no list, so the nearest will do.
        values += [inner for value in values if isinstance(value, dict) for inner in value.values()]
        has_filter = any(isinstance(selector, FilterSelector) for selector in segment.selectors)
        return any(isinstance(value, list) and (has_filter or not value) for value in values)
    return any(
        isinstance(value, list | dict if isinstance(selector, WildcardSelector | FilterSelector) else list)
        for selector in segment.selectors
        if not isinstance(selector, NameSelector)
        for value in values
    )
