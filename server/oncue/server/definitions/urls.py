"""Reads addresses of any scheme without ever repeating a password."""

import re
from urllib.parse import unquote, unquote_plus

WEB = ("http", "https")
SCHEME = re.compile(r"([A-Za-z][\w+.-]*)://")
# The user and password end at the last @ before the path, as browsers and urllib read them.
AUTHORITY = re.compile(r"(?P<user>[^:/?#]*):(?P<password>[^/?#]*)@")
# SQLAlchemy also lets a password hold /, ? and #.
LOOSE_AUTHORITY = re.compile(r"(?P<user>[^:/?#\[]*):(?P<password>[^@]*)@")
HOST_AND_PORT = re.compile(r"[^:/?#]*:\d*[/?#]")
NOT_DATABASES = (*WEB, "ftp", "ftps", "sftp", "imap", "imaps")
PASSWORD_IN_QUERY = re.compile(r"(?<=[?&])(?:password|passwd|pwd)=([^&]*)&?", re.IGNORECASE)
CREDENTIAL_IN_QUERY = re.compile(
    r"(?:^|;) *(?:[\w.-]*(?:token|secret|password|passwd|signature|(?:api|app|auth|access|subscription)[_-]?key)=."
    r"|(?:pwd|pass|sig|jwt)=.|(?:key|auth|code|appid)=.{16})",  # a short value, such as code=US, is no credential
    re.IGNORECASE,
)


def scheme(url: str) -> str:
    found = SCHEME.match(url)
    return found[1].lower() if found else ""


def is_database(url: str) -> bool:
    return scheme(url) not in ("", *NOT_DATABASES)


def split_password(url: str) -> tuple[str, str]:
    """The URL without its password, and the password, decoded."""
    start = SCHEME.match(url)
    if not start:
        return url, ""
    head, rest = start[0], url[start.end() :]
    has_port = HOST_AND_PORT.match(rest) and (not is_database(url) or "=" in rest.partition("@")[0])
    found = AUTHORITY.match(rest) or (None if has_port else LOOSE_AUTHORITY.match(rest))
    if found and found["password"]:
        return f"{head}{found['user']}@{rest[found.end() :]}", unquote(found["password"])
    if is_database(url) and (in_query := PASSWORD_IN_QUERY.search(url)):
        return (url[: in_query.start()] + url[in_query.end() :]).rstrip("?&"), unquote_plus(in_query[1])
    return url, ""


def split_query(url: str) -> tuple[str, dict[str, str]]:
    """The URL without the parameters that look like credentials, and those, decoded. One may hide inside a value."""
    address, _, query = url.partition("?")
    if scheme(url) in ("", *WEB):
        query = query.partition("#")[0]
    kept, found = [], dict[str, str]()
    for part in query.split("&"):
        name, _, value = map(unquote_plus, part.partition("="))
        if CREDENTIAL_IN_QUERY.search(f"{name}={value}") and name not in found:
            found[name] = value
        else:
            kept.append(part)
    return (f"{address}?{'&'.join(kept)}".removesuffix("?") if found else url), found


def holds_credential(url: str) -> bool:
    return bool(split_password(url)[1] or split_query(url)[1])


def shown(url: str) -> str:
    """The address without its user and query, for a summary."""
    return re.sub(r"(?<=://)[^/]*@", "", url).partition("?")[0]
