"""The newest change of an entity set in Dynamics 365 or Dataverse."""

from oncue.agent.connections.http import Http, under
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.web import odata
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import DynamicsSource

API = "api/data/v9.2/"
FIELD = "modifiedon"
HEADERS = {"Accept": "application/json", "OData-Version": "4.0", "OData-MaxVersion": "4.0", "If-None-Match": "null"}


def read(source: DynamicsSource, poll: Poll) -> Reading:
    with Http(poll.connection, poll.deadline) as http:
        root = http.address(source.url)
        api = "" if "/api/data/" in root.path else API  # A server on premises may need an older version.

        def ask(count: int) -> odata.Page:
            url = under(root, api + source.entity, odata.newest_first(FIELD, count))
            return odata.top_rows(http, url, FIELD, HEADERS, count)

        return odata.highest(ask, FIELD, poll.values)
