"""The highest match of a JSONPath."""

import jsonpath_rfc9535

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import fetch
from oncue.agent.watching.sources.look import Look
from oncue.agent.watching.sources.values import Item
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import DocumentSource


def read(source: DocumentSource, look: Look) -> Reading:
    try:
        path = jsonpath_rfc9535.compile(source.path)
    except jsonpath_rfc9535.JSONPathError as error:
        raise SourceError(f"{source.path} is not a JSONPath such as $.items[*].modified: {error}") from error
    document = fetch(look.connection, look.deadline, source.url, "application/json, */*;q=0.1").json()
    return look.values.newest(Item(look.values.level(node.value)) for node in path.finditer(document))
