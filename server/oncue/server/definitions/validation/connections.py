"""Checks connections and addresses. No message repeats a URL, which may hold a credential."""

import re

from oncue.server.definitions import urls
from oncue.server.definitions.model import Path
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.v1 import connection_pb2

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# The schemes with which each key has a meaning.
KEY_SCHEMES = {
    "bearer": (*urls.WEB, "imap", "imaps"),
    "oauth2": (*urls.WEB, "imap", "imaps"),
    "ntlm": urls.WEB,
    "headers": urls.WEB,
    "key": ("sftp",),
    "host_key": ("sftp",),
}


def check_url(scope: Scope, path: Path, url: str) -> None:
    if not urls.scheme(url):
        scope.error(path, "the URL must begin with a scheme, such as https:// or postgresql://")


def check_connection(scope: Scope, connection: connection_pb2.Connection) -> None:
    scope.require((), "a connection", connection, "url")
    if connection.url:
        check_url(scope, ("url",), connection.url)
    given = {field.name for field, _ in connection.ListFields()}
    if scheme := urls.scheme(connection.url):
        for key, schemes in KEY_SCHEMES.items():
            if key in given and scheme not in schemes:
                scope.error((key,), f"`{key}` has no meaning for {scheme}://; it goes with {', '.join(schemes)}")
    if len(ways := [key for key in ("password", "bearer", "oauth2") if key in given]) > 1:
        scope.error((ways[1],), f"`{ways[0]}` and `{ways[1]}` are two ways to sign in; give one")
    if connection.ntlm and "password" not in given:
        scope.error(("ntlm",), "`ntlm` needs a user and a `password`")
    for key in ("password", "bearer", "key"):
        scope.text((key,), getattr(connection, key))
    for header, value in sorted(connection.headers.items()):
        scope.text(("headers", header), value)
        if not HEADER_NAME.fullmatch(header):
            scope.error(("headers", header), f"{quote(header)} is not a valid header name")
    for name, value in sorted(connection.query.items()):
        scope.text(("query", name), value)
    if "query" in given and scheme not in urls.WEB and not urls.is_database(connection.url):
        scope.error(("query",), "a query has a meaning only for the web and for databases")
    if "oauth2" in given:
        _check_oauth2(scope, connection.oauth2)


def _check_oauth2(scope: Scope, oauth2: connection_pb2.OAuth2) -> None:
    path = ("oauth2",)
    scope.require(path, "`oauth2`", oauth2, "client_id")
    if oauth2.HasField("client_secret") == oauth2.HasField("certificate"):
        scope.error(path, "`oauth2` needs one of `client_secret` and `certificate`")
    if not oauth2.tenant and not oauth2.token_url:
        scope.error(path, "`oauth2` needs `tenant` or `token_url`")
    if oauth2.token_url and urls.scheme(oauth2.token_url) not in urls.WEB:
        scope.error((*path, "token_url"), "`token_url` must begin with https:// or http://")
    scope.text((*path, "client_secret"), oauth2.client_secret)
    scope.text((*path, "certificate"), oauth2.certificate)
