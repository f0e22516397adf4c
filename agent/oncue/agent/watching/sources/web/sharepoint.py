"""The last change of a SharePoint list or library, deletions included."""

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http, under
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import Item
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import SharePointSource

# Every version speaks the verbose form. Microsoft throttles clients that do not name themselves in this way sooner.
HEADERS = {"Accept": "application/json;odata=verbose", "User-Agent": "NONISV|oncue|oncue/1.0"}


def read(source: SharePointSource, poll: Poll) -> Reading:
    title = source.list.replace("'", "''")
    with Http(poll.connection, poll.deadline) as http:
        # No $select: versions before 2019 would refuse the name of the users' date.
        reply = http.request(under(http.address(source.url), f"_api/web/lists/GetByTitle('{title}')"), HEADERS)
    match reply.json():
        case {"d": {"LastItemModifiedDate": _} as found} | ({"LastItemModifiedDate": _} as found):
            # The plain date also moves for settings and housekeeping.
            modified = found.get("LastItemUserModifiedDate") or found["LastItemModifiedDate"]
        case _:
            raise SourceError(f"{reply.where} did not describe a SharePoint list")
    last = poll.values.newest(Item(poll.values.level(date)) for date in (modified, found.get("LastItemDeletedDate")))
    return Reading(value=last.value, fingerprint=f"{found.get('ItemCount')} items")
