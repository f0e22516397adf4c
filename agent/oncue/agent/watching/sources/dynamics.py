"""The newest change of an entity set in Dynamics 365 or Dataverse."""

from oncue.agent.connections.http import Http, under
from oncue.agent.watching.sources import odata
from oncue.agent.watching.sources.look import Look
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import DynamicsSource

API = "api/data/v9.2/"
FIELD = "modifiedon"
HEADERS = {"Accept": "application/json", "OData-Version": "4.0", "OData-MaxVersion": "4.0", "If-None-Match": "null"}


def read(source: DynamicsSource, look: Look) -> Reading:
    with Http(look.connection, look.deadline) as http:
        root = http.address(source.url)
        api = "" if "/api/data/" in root.path else API  # A server on premises may need an older version.
        url = under(root, api + source.entity, odata.newest_first(FIELD))
        return odata.highest(odata.top_rows(http, url, FIELD, HEADERS).rows, FIELD, look.values)
