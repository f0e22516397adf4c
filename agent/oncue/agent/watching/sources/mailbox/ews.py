"""The newest mail of a folder in Exchange on premises, through Exchange Web Services."""

from xml.sax.saxutils import escape, quoteattr

from httpx2 import URL
from lxml import etree

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http, StatusError
from oncue.agent.watching.sources import xml
from oncue.agent.watching.sources.look import Look
from oncue.agent.watching.sources.mailbox.exchange import NEWEST_MAIL, reading, route
from oncue.v1.reading_pb2 import Reading

_NAMES = {
    "s": "http://schemas.xmlsoap.org/soap/envelope/",
    "m": "http://schemas.microsoft.com/exchange/services/2006/messages",
    "t": "http://schemas.microsoft.com/exchange/services/2006/types",
}
_ENVELOPE = """<?xml version="1.0" encoding="utf-8"?>
<s:Envelope xmlns:s="{s}" xmlns:m="{m}" xmlns:t="{t}">
<s:Header><t:RequestServerVersion Version="Exchange2013"/></s:Header><s:Body>{body}</s:Body></s:Envelope>"""
# The schema fixes the order of these elements.
_FIND_ITEMS = """<m:FindItem Traversal="Shallow">
<m:ItemShape><t:BaseShape>IdOnly</t:BaseShape>
<t:AdditionalProperties><t:FieldURI FieldURI="item:DateTimeReceived"/></t:AdditionalProperties></m:ItemShape>
<m:IndexedPageItemView MaxEntriesReturned="{count}" Offset="0" BasePoint="Beginning"/>
<m:SortOrder>
<t:FieldOrder Order="Descending"><t:FieldURI FieldURI="item:DateTimeReceived"/></t:FieldOrder></m:SortOrder>
<m:ParentFolderIds>{parent}</m:ParentFolderIds></m:FindItem>"""
_FIND_FOLDER = """<m:FindFolder Traversal="Shallow">
<m:FolderShape><t:BaseShape>IdOnly</t:BaseShape></m:FolderShape>
<m:Restriction><t:IsEqualTo><t:FieldURI FieldURI="folder:DisplayName"/>
<t:FieldURIOrConstant><t:Constant Value={name}/></t:FieldURIOrConstant></t:IsEqualTo></m:Restriction>
<m:ParentFolderIds>{parent}</m:ParentFolderIds></m:FindFolder>"""


def read(address: str, folder: str, look: Look) -> Reading:
    start, names = route(folder)
    with Http(look.connection, look.deadline) as http:
        url = http.address(address)
        owner, url = url.params.get("mailbox"), url.copy_remove_param("mailbox")
        mailbox = f"<t:Mailbox><t:EmailAddress>{escape(owner)}</t:EmailAddress></t:Mailbox>" if owner else ""
        parent = f'<t:DistinguishedFolderId Id="{start}">{mailbox}</t:DistinguishedFolderId>'
        for name in names:
            found = _call(http, url, _FIND_FOLDER.format(name=quoteattr(name), parent=parent)).find(
                ".//t:FolderId", _NAMES
            )
            if found is None:
                raise SourceError(f"the mailbox has no folder {folder}")
            parent = f"<t:FolderId Id={quoteattr(found.attrib['Id'])}/>"
        page = _call(http, url, _FIND_ITEMS.format(count=NEWEST_MAIL, parent=parent))
    mail: list[tuple[object, str]] = [  # Messages, meeting requests and so on.
        (item.findtext("t:DateTimeReceived", "", _NAMES), item[0].get("Id", ""))
        for item in page.iterfind("t:Items/*", _NAMES)
    ]
    more = page.get("IncludesLastItemInRange") == "false"
    return reading(mail, look.values, more=more, total=int(page.get("TotalItemsInView", 0)))


def _call(http: Http, url: URL, body: str) -> etree._Element:
    """The RootFolder element of the answer."""
    envelope = _ENVELOPE.format(body=body, **_NAMES).encode()
    try:
        reply = http.request(url, {"Content-Type": "text/xml; charset=utf-8"}, method="POST", body=envelope)
    except StatusError as error:
        if error.reply.status != 500 or "xml" not in error.reply.headers.get("content-type", ""):
            raise
        reply = error.reply  # A SOAP fault.
    answer = xml.parse(reply)
    if (page := answer.find(".//*[@ResponseClass='Success']/m:RootFolder", _NAMES)) is not None:
        return page
    code = answer.findtext(".//{*}ResponseCode", "no response code")
    text = answer.findtext(".//m:MessageText", "", _NAMES) or answer.findtext(".//faultstring", "")
    pause = float(answer.findtext(".//{*}Value[@Name='BackOffMilliseconds']", "0")) / 1000
    raise SourceError(f"Exchange answered {code}: {text}", retry_after=pause)
