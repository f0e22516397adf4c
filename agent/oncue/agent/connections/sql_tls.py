"""Verified TLS for databases. Their drivers would otherwise accept any certificate, or go on without one."""

import os
import re
import ssl
from pathlib import Path
from typing import Any

from sqlalchemy import URL
from sqlalchemy.util import asbool

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.security import tls_context
from oncue.client.settings import is_loopback
from oncue.v1.connection_pb2 import Connection

_LIBPQ = ("psycopg", "psycopg2")
_MYSQL_SWITCHES = ("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_WAY_OUT = {"postgresql": "?sslmode=disable", "mysql": "?ssl_disabled=true", "mariadb": "?ssl_disabled=true"}
_TLS_REFUSED = re.compile(r"certificate verify failed|SSL (is|was) required")


def secured(url: URL, connection: Connection) -> tuple[URL, dict[str, Any]]:
    """The URL and the driver's options. What the URL itself says about TLS stands."""
    driver, ca_file = url.get_driver_name(), connection.ca_file
    if driver in _LIBPQ:
        return url.update_query_dict(_libpq_settings(url, ca_file)), {}
    if driver == "pymysql":
        return _pymysql_settings(url, connection)
    if ca_file and driver != "pysqlite":
        raise SourceError(f"ca_file does not apply to {driver}: put its TLS settings in the URL")
    return url, {}


def advice(url: URL, failure: str) -> str:
    """The end of the message for a connection that failed."""
    way_out = _WAY_OUT.get(url.get_backend_name())
    if way_out and _TLS_REFUSED.search(failure):
        return f"; give the server's authority as `ca_file`, or do without TLS by ending the URL with {way_out}"
    return ""


def _pymysql_settings(url: URL, connection: Connection) -> tuple[URL, dict[str, Any]]:
    """The driver takes any text for true, even "false", and drops `ssl_ca` beside `ssl_verify_cert`."""
    switches = {name: _switch(name, url.normalized_query[name][-1]) for name in _MYSQL_SWITCHES if name in url.query}
    url = url.difference_update_query(_MYSQL_SWITCHES)
    if connection.ca_file:
        return url, {"ssl": tls_context(connection)}
    if switches.pop("ssl_disabled", False):
        return url, {"ssl_disabled": True}
    has_authority = "ssl_ca" in url.query or "ssl_capath" in url.query
    if switches.get("ssl_verify_cert") is False and not has_authority:
        return url.update_query_dict({"ssl_check_hostname": "false"}), {}  # Encrypted, but not verified.
    if not has_authority and (switches or not _is_local(url, "")):
        url = url.update_query_dict({"ssl_ca": _system_authorities()})
    if switches.get("ssl_verify_identity") is False:
        url = url.update_query_dict({"ssl_check_hostname": "false"})
    return url, {}


def _switch(name: str, text: str) -> bool:
    try:
        return asbool(text)
    except ValueError:
        raise SourceError(f"{name} in the database's URL must be true or false, not {text}") from None


def _libpq_settings(url: URL, ca_file: str) -> dict[str, str]:
    settings = {"sslrootcert": ca_file} if ca_file else {}
    mode = url.query.get("sslmode") or ("" if ca_file else os.environ.get("PGSSLMODE"))
    if not mode and (ca_file or "sslrootcert" in url.query or not _is_local(url, os.environ.get("PGHOST", ""))):
        mode = settings["sslmode"] = "verify-full"
    has_authority = ca_file or os.environ.get("PGSSLROOTCERT") or (Path.home() / ".postgresql/root.crt").exists()
    if mode == "verify-full" and not has_authority and "sslrootcert" not in url.query:
        # Not "system": the OpenSSL inside psycopg's wheel looks in the folders of the machine that built it.
        settings["sslrootcert"] = _system_authorities()
    return {name: value for name, value in settings.items() if name not in url.query}


def _is_local(url: URL, default_host: str) -> bool:
    query = url.normalized_query
    if "unix_socket" in query or "service" in query:  # The hosts of a service are not known here.
        return "unix_socket" in query
    lists = query.get("hostaddr") or query.get("host") or [url.host or default_host]
    hosts = [host for text in lists for host in text.split(",")]
    return all(host[:1] in "/@" or is_loopback(host) or is_loopback(host.rpartition(":")[0]) for host in hosts)


def _system_authorities() -> str:
    if path := ssl.get_default_verify_paths().cafile:
        return path
    raise SourceError("this machine has no file of certificate authorities; give the database's as `ca_file`")
