"""Strict stand-ins for services that cannot run here, from their documented wire formats. Each is a route of a Web."""

import hashlib
import re
import secrets
import ssl
import time
from base64 import b64decode, b64encode, urlsafe_b64encode
from datetime import UTC, datetime, timedelta
from functools import reduce
from pathlib import Path
from urllib.parse import parse_qsl, quote
from xml.sax.saxutils import quoteattr

import jwt
import spnego
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from lxml import etree
from spnego.channel_bindings import GssChannelBindings

from tests.support.services.web import Refusal

NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)
CLIENT_SECRET = "client-secret-of-the-app"


def at(seconds):
    return NOON + timedelta(seconds=seconds)


def iso(moment):
    return moment.isoformat().replace("+00:00", "Z")


def demand(condition, status, message):
    if not condition:
        raise Refusal(status, {"error": {"code": str(status), "message": message}})


class Entra:
    """Issues tokens for one application, which has a secret and a certificate."""

    def __init__(self, web):
        self.url = f"{web.url}/contoso/oauth2/v2.0/token"
        self.tokens, self.issued, self.lifetime, self._certificate = {}, 0, 3599, None
        web.routes["/contoso/oauth2/v2.0/token"] = self

    def settings(self, *, certificate=False):
        proof = {"certificate": self._new_certificate()} if certificate else {"client_secret": CLIENT_SECRET}
        return {"tenant": "contoso", "token_url": self.url, "client_id": "app", **proof}

    def _new_certificate(self):
        key = rsa.generate_private_key(65537, 2048)
        name = x509.Name.from_rfc4514_string("CN=app")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, NOON, NOON + timedelta(days=36500))
        self._certificate = builder.sign(key, hashes.SHA256())
        pem = serialization.Encoding.PEM
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return (private + self._certificate.public_bytes(pem)).decode()

    def __call__(self, request):
        form = dict(parse_qsl(request.body.decode()))
        assert request.command == "POST" and request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        assert (form["grant_type"], form["client_id"]) == ("client_credentials", "app")
        if form.get("scope") != "https://127.0.0.1/.default":
            return 400, {"error": "invalid_scope", "error_description": "AADSTS70011: The scope is not valid."}
        if assertion := form.get("client_assertion"):
            assert form["client_assertion_type"] == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
            thumbprint = urlsafe_b64encode(self._certificate.fingerprint(hashes.SHA1())).decode()
            assert jwt.get_unverified_header(assertion)["x5t"].rstrip("=") == thumbprint.rstrip("=")
            claims = {"audience": self.url, "issuer": "app", "subject": "app"}
            required = {"require": ["exp", "nbf", "jti"]}
            jwt.decode(assertion, self._certificate.public_key(), ["RS256"], options=required, **claims)
        elif form.get("client_secret") != CLIENT_SECRET:
            description = f"AADSTS7000215: Invalid client secret provided.\r\nTrace ID: {secrets.token_hex()}"
            return 401, {"error": "invalid_client", "error_description": description}
        token = secrets.token_hex()
        self.tokens[token] = time.monotonic() + self.lifetime, bool(assertion)
        self.issued += 1
        return {"token_type": "Bearer", "expires_in": self.lifetime, "access_token": token}

    def check(self, request, *, certificate=False):
        expiry, by_certificate = self.tokens.get(request.headers.get("Authorization", "")[7:], (0, False))
        demand(time.monotonic() < expiry, 401, "Lifetime validation failed, the token is expired.")
        if certificate and not by_certificate:
            raise Refusal(401, "Unsupported app only token.")


def ntlm(route, web):
    """Guards a route as IIS does with Extended Protection. The accounts are in the file named by NTLM_USER_FILE."""
    certificate = ssl.PEM_cert_to_DER_cert(
        re.search(".*?END CERTIFICATE-----", Path(web.certificate).read_text(), re.S)[0]
    )
    bindings = GssChannelBindings(application_data=b"tls-server-end-point:" + hashlib.sha256(certificate).digest())

    def guarded(request):  # The handler lasts as long as the socket, like NTLM's state.
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme != "NTLM":
            return 401, "", {"WWW-Authenticate": "Negotiate, NTLM"}
        if b64decode(token)[8] == 1:
            request.ntlm = spnego.server(protocol="ntlm", channel_bindings=bindings)
            return 401, "", {"WWW-Authenticate": "NTLM " + b64encode(request.ntlm.step(b64decode(token))).decode()}
        try:
            request.ntlm.step(b64decode(token))
        except spnego.exceptions.SpnegoError:
            return 401, "", {"WWW-Authenticate": "Negotiate, NTLM"}
        return route(request)

    return guarded


class OData:
    """One entity set. `rows` maps keys to values of the field, in no order; pages hold 40, after an empty first one.

    The shapes are those of MS-ODATA 2.2.6 for versions 1 to 3, and of OASIS's JSON and Atom formats for version 4.
    """

    def __init__(self, version, field="Modified", *, atom=False):
        self.version, self.field, self.atom = version, field, atom
        self.rows, self.etags = {}, {}
        self.sorts, self.media, self.page = True, False, 40
        self.data = "http://schemas.microsoft.com/ado/2007/08/dataservices"
        self.metadata = f"{self.data}/metadata"
        if version == 4:
            self.data, self.metadata = (f"http://docs.oasis-open.org/odata/ns/{end}" for end in ("data", "metadata"))

    def __call__(self, request):
        query = request.query
        self._demand("+" not in request.raw_query and "%24" not in request.raw_query, "Syntax error")
        known = {"$orderby", "$top", "$filter"} | ({"$select", "$skiptoken"} if self.version > 1 else set())
        known |= {"$count"} if self.version == 4 else set()
        self._demand({name for name in query if name[0] == "$"} <= known, "Unknown query option")
        for option, endings in {"$select": [""], "$orderby": [" desc", " asc"], "$filter": [" ne null"]}.items():
            allowed = [None, *(self.field + ending for ending in endings)]
            self._demand(query.get(option) in allowed, f"No property in '{query.get(option)}'")
        self._demand(int(query.get("$top", 0)) <= 5000, "$top is too large")
        everything = list(self.rows.items())
        rows = [(key, value) for key, value in everything if value is not None]
        nulls = [] if "$filter" in query else [(key, value) for key, value in everything if value is None]
        if "$orderby" in query and self.sorts:
            rows.sort(key=lambda row: row[1], reverse=query["$orderby"].endswith("desc"))
        count = {"@odata.count": len(rows + nulls)} if query.get("$count") == "true" else {}
        rows = (rows + nulls if self.version == 4 else nulls + rows)[: int(query.get("$top", 5000))]
        link = None
        if self.version > 1:
            start = int(query.get("$skiptoken", -self.page))
            if start + self.page < len(rows):
                rest = request.raw_query.partition("&$skiptoken")[0]
                link = f"{quote(request.route[1:])}?{rest}&$skiptoken={start + self.page}"
            rows = rows[max(start, 0) : start + self.page]
        base = f"{request.server.url}/"
        return self._atom(rows, base, link) if self.atom else count | self._json(rows, link and base + link)

    def _demand(self, condition, text):
        if not condition and self.atom:
            error = f'<error xmlns="{self.metadata}"><code/><message xml:lang="en-US">{text}</message></error>'
            raise Refusal(400, error, {"Content-Type": "application/xml"})
        message = text if self.version == 4 else {"lang": "en-US", "value": text}
        if not condition:
            raise Refusal(400, {"odata.error" if self.version == 3 else "error": {"code": "", "message": message}})

    def _etag(self, key):
        return f'W/"{key}{self.etags.get(key, "")}"'

    def _cells(self, value):
        return reduce(lambda inner, name: {name: inner}, reversed(self.field.split("/")), value)

    def _json(self, rows, link):
        if self.version > 2:
            prefix, spell = ("@odata.", _v4) if self.version == 4 else ("odata.", _v3)
            value = [{f"{prefix}etag": self._etag(key), "id": key, **self._cells(spell(v))} for key, v in rows]
            return {"value": value} | ({f"{prefix}nextLink": link} if link else {})
        results = [
            {"__metadata": {"uri": f"Set('{key}')", "etag": self._etag(key)}, **self._cells(_v2(value))}
            for key, value in rows
        ]
        return {"d": results if self.version == 1 else {"results": results} | ({"__next": link} if link else {})}

    def _atom(self, rows, base, link):
        now = f"<updated>{iso(datetime.now(UTC))}</updated>"
        names = f'xmlns="http://www.w3.org/2005/Atom" xmlns:d="{self.data}" xmlns:m="{self.metadata}"'
        body = f'<?xml version="1.0" encoding="utf-8"?><feed xml:base="{base}" {names}>{now}'
        steps = self.field.split("/")
        for key, value in rows:
            cell = f'<d:{steps[0]} m:null="true"/>'
            if value is not None:
                text = _v4(value) if self.version == 4 else _v3(value)
                cell = reduce(lambda inner, name: f"<d:{name}>{inner}</d:{name}>", reversed(steps), text)
            content = f"<m:properties>{cell}</m:properties>"
            if self.media:
                content = f'<content type="image/png" src="Set({key})/$value"/>{content}'
            else:
                content = f'<content type="application/xml">{content}</content>'
            body += f"<entry m:etag={quoteattr(self._etag(key))}><id>{base}Set('{key}')</id>{now}{content}</entry>"
        body += f'<link rel="next" href={quoteattr(link)}/>' if link else ""
        return 200, body + "</feed>", {"Content-Type": "application/atom+xml;type=feed;charset=utf-8"}


def _v4(value):
    return iso(value) if isinstance(value, datetime) else value


def _v3(value):
    """Also Atom's spelling before version 4. An Edm.DateTime has no zone."""
    return None if value is None else str(_v4(value)).removesuffix("Z")


def _v2(value):
    return f"/Date({round(value.timestamp() * 1000)})/" if isinstance(value, datetime) else _v3(value)


class Dataverse(OData):
    def __init__(self, web, entra):
        super().__init__(4, "modifiedon")
        self._entra, self.retry_after = entra, None
        web.routes["/api/data/"] = self

    def __call__(self, request):
        self._entra.check(request)
        if self.retry_after:
            error = {"code": "0x80072322", "message": "Number of requests exceeded the limit of 6000"}
            return 429, {"error": error}, {"Retry-After": self.retry_after}
        demand(request.headers["OData-MaxVersion"] == request.headers["OData-Version"] == "4.0", 400, "Bad version")
        demand(request.route == "/api/data/v9.2/accounts", 404, "Resource not found for the segment")
        return super().__call__(request)


class Sync:
    """The state tokens of Graph's delta query and of EWS's SyncFolderItems. Each stands for what a client has."""

    def __init__(self):
        self.states, self.pages = {}, 0

    def page(self, token, rows):
        """Up to 150 changes, in which None is a removal; the next token; and whether that was all."""
        had = self.states[token] if token else {}
        changes = [(key, None) for key in had if key not in rows] + [row for row in rows.items() if row[0] not in had]
        token = secrets.token_hex(8)
        self.states[token] = {key: time for key, time in (had | dict(changes[:150])).items() if time}
        self.pages += 1
        return changes[:150], token, len(changes) <= 150


class Graph(OData):
    """The mailbox of ann@contoso.com. `rows` are the messages of `folder`."""

    def __init__(self, web, entra):
        super().__init__(4, "receivedDateTime")
        self._entra, self.folder, self.sync = entra, "inbox", Sync()
        web.routes["/v1.0/"] = self

    def __call__(self, request):
        self._entra.check(request)
        path = r"/v1.0/users/ann@contoso.com/mailFolders/([^/]+)/(messages|messages/delta|childFolders)"
        found = re.fullmatch(path, request.route)
        demand(found, 404, "The requested user is invalid.")
        if found[2] == "childFolders":
            known = (found[1], request.query["$filter"]) == ("inbox", "displayName eq 'Ann''s & Bo''s'")
            return {"value": [{"id": "AAMk-_1="}] if known else []}
        if found[2] == "messages/delta":
            return self._delta(request)
        return super().__call__(request) if found[1] == self.folder else {"value": []}

    def _delta(self, request):
        demand(self.sync, 403, "The quota of the mailbox has been exceeded.")
        token = request.query.get("$skiptoken") or request.query.get("$deltatoken")
        demand(not token or token in self.sync.states, 410, "The sync state generation is not found.")
        changes, token, is_last = self.sync.page(token, self.rows)
        removed = {"@removed": {"reason": "deleted"}}
        value = [{"id": key} | ({self.field: iso(time)} if time else removed) for key, time in changes]
        value += [{"id": key, "isRead": True} for key in self.etags if key in self.rows]
        name, option = ("deltaLink", "$deltatoken") if is_last else ("nextLink", "$skiptoken")
        return {"value": value, f"@odata.{name}": f"{request.server.url}{request.route}?{option}={token}"}


class SharePoint:
    """The list "Ann's #1 orders", online: it takes only tokens got with a certificate."""

    title = "Ann's #1 orders"

    def __init__(self, web, entra):
        self._entra = entra
        dates = ("LastItemModifiedDate", "LastItemUserModifiedDate", "LastItemDeletedDate")
        self.list = {"ItemCount": 3} | dict.fromkeys(dates, iso(NOON))
        web.routes["/sites/sales/"] = self

    def __call__(self, request):
        self._entra.check(request, certificate=True)
        demand(request.headers["Accept"] == "application/json;odata=verbose", 406, "Not acceptable")
        if request.route != "/sites/sales/_api/web/lists/GetByTitle('Ann''s #1 orders')":
            return 404, {"error": {"code": "-1", "message": {"lang": "en-US", "value": "The list does not exist."}}}
        return {"d": {"__metadata": {"type": "SP.List"}, **self.list}}


class Ews:
    """`rows` maps the ids of the messages in `folder` to when they came."""

    NAMES = {  # noqa: RUF012
        "s": "http://schemas.xmlsoap.org/soap/envelope/",
        "m": "http://schemas.microsoft.com/exchange/services/2006/messages",
        "t": "http://schemas.microsoft.com/exchange/services/2006/types",
    }

    def __init__(self):
        self.rows, self.etags, self.folder, self.back_off = {}, {}, "inbox", None
        self.sync = Sync()

    def __call__(self, request):
        assert (request.command, request.raw_query) == ("POST", "")
        assert request.headers["Content-Type"] == "text/xml; charset=utf-8"
        envelope = etree.fromstring(request.body)
        assert envelope.find("s:Header/t:RequestServerVersion", self.NAMES) is not None
        [call] = envelope.find("s:Body", self.NAMES)
        name = etree.QName(call).localname
        if self.back_off:
            pause = f'<t:MessageXml><t:Value Name="BackOffMilliseconds">{self.back_off}</t:Value></t:MessageXml>'
            code = '<e:ResponseCode xmlns:e="http://schemas.microsoft.com/exchange/services/2006/errors">'
            detail = f"<detail>{code}ErrorServerBusy</e:ResponseCode>{pause}</detail>"
            return self._envelope(500, f"<s:Fault><faultstring>Try again later.</faultstring>{detail}</s:Fault>")
        [parent] = call.xpath("m:ParentFolderIds/* | m:SyncFolderId/*", namespaces=self.NAMES)
        token = call.findtext("m:SyncState", None, self.NAMES)
        if parent.findtext("t:Mailbox/t:EmailAddress", "ann@contoso.com", self.NAMES) != "ann@contoso.com":
            text = "<m:MessageText>No such mailbox.</m:MessageText>"
            outcome, content = "Error", f"{text}<m:ResponseCode>ErrorNonExistentMailbox</m:ResponseCode>"
        elif token and token not in self.sync.states:
            outcome, content = "Error", "<m:ResponseCode>ErrorInvalidSyncStateData</m:ResponseCode>"
        else:
            find = {"FindItem": self._items, "FindFolder": self._folders, "SyncFolderItems": self._changes}[name]
            outcome, content = "Success", "<m:ResponseCode>NoError</m:ResponseCode>" + find(call, parent.get("Id"))
        message = f'<m:{name}ResponseMessage ResponseClass="{outcome}">{content}</m:{name}ResponseMessage>'
        return self._envelope(
            200, f"<m:{name}Response><m:ResponseMessages>{message}</m:ResponseMessages></m:{name}Response>"
        )

    def _folders(self, call, parent):
        assert [etree.QName(part).localname for part in call] == ["FolderShape", "Restriction", "ParentFolderIds"]
        known = (parent, call.find(".//t:Constant", self.NAMES).get("Value")) == ("inbox", "Ann's & Bo's")
        folder = '<t:Folder><t:FolderId Id="AAMk-_1=" ChangeKey="x"/></t:Folder>' if known else ""
        return f"<m:RootFolder><t:Folders>{folder}</t:Folders></m:RootFolder>"

    def _changes(self, call, parent):
        token = call.findtext("m:SyncState", None, self.NAMES)
        order = ["ItemShape", "SyncFolderId", *(["SyncState"] if token else []), "MaxChangesReturned"]
        assert [etree.QName(part).localname for part in call] == order and int(call[-1].text) <= 512
        changes, token, is_last = self.sync.page(token, self.rows)
        body = "".join(
            f'<t:Create><t:Message><t:ItemId Id="{key}"/><t:DateTimeReceived>{iso(time)}</t:DateTimeReceived>'
            "</t:Message></t:Create>"
            if time
            else f'<t:Delete><t:ItemId Id="{key}"/></t:Delete>'
            for key, time in changes
        )
        last = f"<m:IncludesLastItemInRange>{str(is_last).lower()}</m:IncludesLastItemInRange>"
        return f"<m:SyncState>{token}</m:SyncState>{last}<m:Changes>{body}</m:Changes>"

    def _items(self, call, parent):
        order = ["ItemShape", "IndexedPageItemView", "SortOrder", "ParentFolderIds"]
        assert [etree.QName(part).localname for part in call] == order
        rows = list(self.rows.items()) if parent == self.folder else []
        if call.xpath("m:SortOrder/*[@Order='Descending']/*[@FieldURI='item:DateTimeReceived']", namespaces=self.NAMES):
            rows.sort(key=lambda row: row[1], reverse=True)
        page = rows[: int(call[1].get("MaxEntriesReturned"))]
        items = "".join(
            f'<t:{kind}><t:ItemId Id="{key}" ChangeKey="{self.etags.get(key)}"/>'
            f"<t:DateTimeReceived>{iso(received)}</t:DateTimeReceived></t:{kind}>"
            for kind, (key, received) in zip(["MeetingRequest"] + ["Message"] * len(page), page, strict=False)
        )
        counts = f'TotalItemsInView="{len(rows)}" IncludesLastItemInRange="{str(page == rows).lower()}"'
        return f"<m:RootFolder {counts}><t:Items>{items}</t:Items></m:RootFolder>"

    def _envelope(self, status, body):
        names = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in self.NAMES.items())
        xml = f'<?xml version="1.0" encoding="utf-8"?><s:Envelope {names}><s:Body>{body}</s:Body></s:Envelope>'
        return status, xml, {"Content-Type": "text/xml; charset=utf-8"}
