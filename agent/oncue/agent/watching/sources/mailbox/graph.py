"""The newest mail of a folder in Exchange Online, through Microsoft Graph."""

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http, under
from oncue.agent.watching.sources import odata
from oncue.agent.watching.sources.look import Look
from oncue.agent.watching.sources.mailbox.exchange import NEWEST_MAIL, reading, route
from oncue.v1.reading_pb2 import Reading

HEADERS = {"Accept": "application/json"}
FIELD = "receivedDateTime"


def read(address: str, folder: str, look: Look) -> Reading:
    with Http(look.connection, look.deadline) as http:
        mailbox = http.address(address)
        if "/users/" not in mailbox.path.lower() and not mailbox.path.rstrip("/").endswith("/me"):
            if not look.connection.user:
                raise SourceError("the connection needs a user: the address of the mailbox to read through Graph")
            mailbox = under(mailbox, ("" if mailbox.path.strip("/") else "v1.0/") + f"users/{look.connection.user}")
        folder_id, names = route(folder)
        for name in names:
            options = {"$select": "id", "$filter": "displayName eq '" + name.replace("'", "''") + "'"}
            children = under(mailbox, f"mailFolders/{folder_id}/childFolders", options)
            found = odata.top_rows(http, children, "id", HEADERS).rows
            if not found:
                raise SourceError(f"the mailbox has no folder {folder}")
            folder_id = str(found[0].value)
        options = odata.newest_first(FIELD, NEWEST_MAIL) | {"$count": "true"}
        url = under(mailbox, f"mailFolders/{folder_id}/messages", options)
        page = odata.top_rows(http, url, FIELD, HEADERS, NEWEST_MAIL)
    mail = [(row.value, row.name) for row in page.rows]
    return reading(mail, look.values, more=len(mail) >= NEWEST_MAIL, total=page.total)
