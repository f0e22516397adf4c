"""Reads the URL of a database."""

import re
from urllib.parse import unquote

from sqlalchemy import URL, exc, make_url

from oncue.server.errors import StartError

HOST_LIST = re.compile(r"(?P<before>[\w+]+://(?:[^@]*@)?+)(?P<hosts>[^/?@]*,[^/?@]*)(?P<after>[/?].*)?")
HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::(\d+))?")
FORM = "the database must be a URL such as postgresql://USER:PASSWORD@HOST/NAME"


def parse(text: str) -> URL:
    text = text.strip()  # a URL that is read from a file or a Kubernetes secret often ends in a line break
    try:
        url = _with_hosts(listed) if (listed := HOST_LIST.fullmatch(text)) else make_url(text)
    except (exc.ArgumentError, ValueError):
        raise StartError(FORM) from None
    if "@" in (url.host or ""):  # the rest of the password, which every message would then show
        raise StartError(f"{FORM}, with any @ in the password written as %40")
    return url


def _with_hosts(listed: re.Match[str]) -> URL:
    """SQLAlchemy takes libpq's `a:5432,b:5433` only as options."""
    hosts, ports = [], []
    for item in listed["hosts"].split(","):
        if not (parts := HOST.fullmatch(item)):
            raise ValueError
        hosts.append(parts[1] or parts[2])
        ports.append(parts[3] or "")
    url = make_url(listed["before"] + (listed["after"] or ""))
    return url.update_query_dict({"host": ",".join(hosts), "port": ",".join(ports)})


def label(url: URL) -> str:
    """For messages. Any option but these may be a credential."""
    places = {name: value for name, value in url.query.items() if name in ("host", "port")}
    return unquote(url.set(query=places).render_as_string(hide_password=True))
