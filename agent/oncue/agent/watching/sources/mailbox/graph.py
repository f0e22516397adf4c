"""The newest mail of a folder in Exchange Online, through Microsoft Graph."""

from functools import partial

from httpx2 import URL

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http, StatusError, under
from oncue.agent.watching.sources.mailbox.exchange import NEWEST_MAIL, Changes, CursorExpired, read_folder, route
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.web import odata
from oncue.v1.reading_pb2 import Reading

HEADERS = {"Accept": "application/json"}
FIELD = "receivedDateTime"


def read(address: str, folder: str, poll: Poll) -> Reading:
    with Http(poll.connection, poll.deadline) as http:
        mailbox = http.address(address)
        if "/users/" not in mailbox.path.lower() and not mailbox.path.rstrip("/").endswith("/me"):
            if not poll.connection.user:
                raise SourceError("the connection needs a user: the address of the mailbox to read through Graph")
            mailbox = under(mailbox, ("" if mailbox.path.strip("/") else "v1.0/") + f"users/{poll.connection.user}")
        folder_id, names = route(folder)
        for name in names:
            options = {"$select": "id", "$filter": "displayName eq '" + name.replace("'", "''") + "'"}
            children = under(mailbox, f"mailFolders/{folder_id}/childFolders", options)
            found = odata.top_rows(http, children, "id", HEADERS, 1).rows
            if not found:
                raise SourceError(f"the mailbox has no folder {folder}")
            folder_id = str(found[0].value)
        messages = f"mailFolders/{folder_id}/messages"
        options = odata.newest_first(FIELD, NEWEST_MAIL) | {"$count": "true"}
        page = odata.top_rows(http, under(mailbox, messages, options), FIELD, HEADERS, NEWEST_MAIL)
        start = under(mailbox, f"{messages}/delta", {"$select": FIELD})
        newest = {row.name: str(row.value or "") for row in page.rows}
        return read_folder(folder_id, newest, page.total, partial(_changes, http, start), poll)


def _changes(http: Http, start: URL, cursor: str) -> Changes:
    try:
        reply = http.request(start.join(cursor) if cursor else start, HEADERS | {"Prefer": "odata.maxpagesize=500"})
    except StatusError as error:
        if cursor and error.reply.status in (400, 404, 410):
            raise CursorExpired from error
        raise
    match reply.json():
        case {"value": list(rows), "@odata.deltaLink": str(link)}:
            is_last = True
        case {"value": list(rows), "@odata.nextLink": str(link)}:
            is_last = False
        case _:
            raise SourceError(f"{reply.where} did not give the changes of a folder")
    # A message that has only been read or flagged may come without its time.
    received = {row["id"]: row[FIELD] for row in rows if FIELD in row}
    return Changes(received, [row["id"] for row in rows if "@removed" in row], link, is_last)
