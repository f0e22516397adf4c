"""The newest mail of a folder in Exchange on premises, through Exchange Web Services."""

from functools import partial
from xml.sax.saxutils import escape, quoteattr

from httpx2 import URL
from lxml import etree

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http, StatusError
from oncue.agent.watching.sources.mailbox.exchange import NEWEST_MAIL, Changes, CursorExpired, read_folder, route
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.web import xml
from oncue.v1.reading_pb2 import Reading

_NAMES = {
    "s": "http://schemas.xmlsoap.org/soap/envelope/",
    "m": "http://schemas.microsoft.com/exchange/services/2006/messages",
    "t": "http://schemas.microsoft.com/exchange/services/2006/types",
}
_ENVELOPE = """<?xml version="1.0" encoding="utf-8"?>
<s:Envelope xmlns:s="{s}" xmlns:m="{m}" xmlns:t="{t}">
<s:Header><t:RequestServerVersion Version="Exchange2013"/></s:Header><s:Body>{body}</s:Body></s:Envelope>"""
_SHAPE = """<m:ItemShape><t:BaseShape>IdOnly</t:BaseShape>
<t:AdditionalProperties><t:FieldURI FieldURI="item:DateTimeReceived"/></t:AdditionalProperties></m:ItemShape>"""
# The schema fixes the order of these elements.
_SYNC_ITEMS = """<m:SyncFolderItems>{shape}<m:SyncFolderId>{parent}</m:SyncFolderId>{state}
<m:MaxChangesReturned>512</m:MaxChangesReturned></m:SyncFolderItems>"""
_FIND_ITEMS = """<m:FindItem Traversal="Shallow">{shape}
<m:IndexedPageItemView MaxEntriesReturned="{count}" Offset="0" BasePoint="Beginning"/>
<m:SortOrder>
<t:FieldOrder Order="Descending"><t:FieldURI FieldURI="item:DateTimeReceived"/></t:FieldOrder></m:SortOrder>
<m:ParentFolderIds>{parent}</m:ParentFolderIds></m:FindItem>"""
_FIND_FOLDER = """<m:FindFolder Traversal="Shallow">
<m:FolderShape><t:BaseShape>IdOnly</t:BaseShape></m:FolderShape>
<m:Restriction><t:IsEqualTo><t:FieldURI FieldURI="folder:DisplayName"/>
<t:FieldURIOrConstant><t:Constant Value={name}/></t:FieldURIOrConstant></t:IsEqualTo></m:Restriction>
<m:ParentFolderIds>{parent}</m:ParentFolderIds></m:FindFolder>"""


def read(address: str, folder: str, poll: Poll) -> Reading:
    start, names = route(folder)
    with Http(poll.connection, poll.deadline) as http:
        url = http.address(address)
        owner, url = url.params.get("mailbox"), url.copy_remove_param("mailbox")
        mailbox = f"<t:Mailbox><t:EmailAddress>{escape(owner)}</t:EmailAddress></t:Mailbox>" if owner else ""
        parent = f'<t:DistinguishedFolderId Id="{start}">{mailbox}</t:DistinguishedFolderId>'
        for name in names:
            answer = _call(http, url, _FIND_FOLDER.format(name=quoteattr(name), parent=parent))
            if (found := answer.find(".//t:FolderId", _NAMES)) is None:
                raise SourceError(f"the mailbox has no folder {folder}")
            parent = f"<t:FolderId Id={quoteattr(found.attrib['Id'])}/>"
        answer = _call(http, url, _FIND_ITEMS.format(shape=_SHAPE, count=NEWEST_MAIL, parent=parent))
        if (page := answer.find("m:RootFolder", _NAMES)) is None:
            raise SourceError("Exchange answered without a list of items")
        newest, total = _received(page.findall("t:Items/*", _NAMES)), int(page.get("TotalItemsInView", 0))
        return read_folder(parent, newest, total, partial(_changes, http, url, parent), poll)


def _changes(http: Http, url: URL, parent: str, cursor: str) -> Changes:
    state = f"<m:SyncState>{escape(cursor)}</m:SyncState>" if cursor else ""
    try:
        answer = _call(http, url, _SYNC_ITEMS.format(shape=_SHAPE, parent=parent, state=state))
    except SourceError as error:
        if cursor and "ErrorInvalidSyncStateData" in str(error):
            raise CursorExpired from error
        raise
    items = [item for kind in ("Create", "Update") for item in answer.iterfind(f"m:Changes/t:{kind}/*", _NAMES)]
    removed = [item.get("Id", "") for item in answer.iterfind("m:Changes/t:Delete/t:ItemId", _NAMES)]
    is_last = answer.findtext("m:IncludesLastItemInRange", "", _NAMES) == "true"
    return Changes(_received(items), removed, answer.findtext("m:SyncState", "", _NAMES), is_last)


def _received(items: list[etree._Element]) -> dict[str, str]:
    """Of messages, meeting requests and so on. Each begins with its id."""
    return {item[0].get("Id", ""): item.findtext("t:DateTimeReceived", "", _NAMES) for item in items}


def _call(http: Http, url: URL, body: str) -> etree._Element:
    """The response message, if it tells of success."""
    envelope = _ENVELOPE.format(body=body, **_NAMES).encode()
    try:
        reply = http.request(url, {"Content-Type": "text/xml; charset=utf-8"}, method="POST", body=envelope)
    except StatusError as error:
        if error.reply.status != 500 or "xml" not in error.reply.headers.get("content-type", ""):
            raise
        reply = error.reply  # A SOAP fault.
    answer = xml.parse(reply)
    if (message := answer.find(".//*[@ResponseClass='Success']")) is not None:
        return message
    code = answer.findtext(".//{*}ResponseCode", "no response code")
    text = answer.findtext(".//m:MessageText", "", _NAMES) or answer.findtext(".//faultstring", "")
    pause = float(answer.findtext(".//{*}Value[@Name='BackOffMilliseconds']", "0")) / 1000
    raise SourceError(f"Exchange answered {code}: {text}", retry_after=pause)
