"""Takes literal credentials out of a definition and leaves the names of secrets in their place.

A secret is named after where it stood, so the same file always makes the same names, and a changed literal
is a changed secret.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from oncue.server.definitions import urls
from oncue.server.definitions.model import Kind, Path
from oncue.server.definitions.validation.names import Numbering
from oncue.server.definitions.validation.triggers import trigger_names
from oncue.v1 import connection_pb2, task_pb2, trigger_pb2, values_pb2

MAX_SECRET_BYTES = 64 * 1024
PLAIN_HEADER = re.compile(r"accept.*|content-type|user-agent|prefer|cache-control|odata-.*", re.IGNORECASE)
SECRET_VARIABLE = re.compile(
    r".*(PASSWORD|PASSWD|PASSPHRASE|_PWD|SECRET|TOKEN|(API|SECRET|SECRET_ACCESS|PRIVATE)_?KEY)", re.IGNORECASE
)
# Taken as it stands, this would be a password that anyone can guess.
PLACEHOLDER = re.compile(r"\$\{\w+\}|\$[A-Z_][A-Z0-9_]*")

Slot = tuple[Path, str, values_pb2.Text]  # where a credential stands, the name for its secret, and the field


@dataclass(slots=True)
class Extracted:
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    # A source cannot name a secret, so one with a credential in its URL gets a connection of its own.
    connections: list[tuple[Path, connection_pb2.Connection]] = field(default_factory=list, repr=False)
    errors: list[tuple[Path, str]] = field(default_factory=list)


def extract_credentials(kind: Kind, message: Any) -> Extracted:
    found = Extracted()
    place = f"{kind}/{message.name}"
    slots: list[Slot] = []
    if kind == "connection":
        slots += _connection_slots(message, place, found)
    elif kind == "trigger":
        slots += _trigger_slots(message, (), place, found)
    elif kind == "task":
        triggers = message.triggers
        for index, name in enumerate(trigger_names(triggers)):
            slots += _trigger_slots(triggers[index], ("triggers", index), f"{place}/{name}", found)
        slots += ((("notify", index, "to"), f"{place}/notify", entry.to) for index, entry in enumerate(message.notify))
        if message.env:
            slots += _env_slots(message, place)

    # A literal added to an exported file must not overwrite a secret that its neighbour names.
    free = Numbering({text.secret for _, _, text in slots})
    for path, base, text in slots:
        if not text.HasField("text"):
            continue
        value = text.text
        if not value:
            found.errors.append((path, f"`{path[-1]}` is empty"))
        elif "\0" in value:
            found.errors.append((path, "text cannot hold a NUL character"))
        elif len(value.encode()) > MAX_SECRET_BYTES:
            found.errors.append((path, f"`{path[-1]}` is over the limit of 64 KiB"))
        elif PLACEHOLDER.fullmatch(value):
            hint = "write {secret: NAME}, and set it with `oncue secret set NAME`"
            found.errors.append((path, f"`{path[-1]}` names a variable, which a task file does not expand; {hint}"))
        elif path[-1] == "to" and not urls.scheme(value):
            found.errors.append((path, "`to` must be an Apprise URL, such as mailto://... or slack://..."))
        text.secret = free.take(base)
        found.secrets[text.secret] = value
    return found


def _connection_slots(connection: connection_pb2.Connection, place: str, found: Extracted) -> Iterator[Slot]:
    connection.url, password = urls.split_password(connection.url.strip())
    if password and connection.HasField("password"):
        found.errors.append((("password",), "there is a password in the URL too; give only one"))
    elif password:
        connection.password.text = password
    connection.url, in_query = urls.split_query(connection.url)
    for name, value in in_query.items():
        if name in connection.query:
            found.errors.append((("query", name), "it is in the URL too; give it only once"))
        connection.query[name].text = value
    for name in sorted(connection.query):
        yield ("query", name), f"{place}/{_plain(name)}", connection.query[name]
    for key in ("password", "bearer", "key"):
        yield (key,), f"{place}/{key}", getattr(connection, key)
    for key in ("client_secret", "certificate"):
        yield ("oauth2", key), f"{place}/{key}", getattr(connection.oauth2, key)
    if urls.holds_credential(connection.oauth2.token_url):
        found.errors.append((("oauth2", "token_url"), "`token_url` cannot hold a password or key; use `client_secret`"))
    for header in sorted(connection.headers):
        if not PLAIN_HEADER.fullmatch(header):
            yield ("headers", header), f"{place}/{_plain(header)}", connection.headers[header]


def _env_slots(task: task_pb2.Task, place: str) -> Iterator[Slot]:
    for name in sorted(task.env):
        text = task.env[name]
        if text.text and (SECRET_VARIABLE.fullmatch(name) or urls.split_password(text.text)[1]):
            yield ("env", name), f"{place}/env/{_plain(name)}", text


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]", "-", name.lower())


def _trigger_slots(trigger: trigger_pb2.Trigger, path: Path, place: str, found: Extracted) -> Iterator[Slot]:
    kind = trigger.WhichOneof("kind")
    if kind == "event":
        yield (*path, "event", "password"), place, trigger.event.password
    elif kind == "all":
        members = trigger.all.items
        for index, name in enumerate(trigger_names(members)):
            yield from _trigger_slots(members[index], (*path, "all", index), f"{place}/{name}", found)
    elif kind == "watch" and (key := trigger.watch.WhichOneof("source")):
        source = getattr(trigger.watch, key)
        url = getattr(source, "url", "").strip()
        if not urls.holds_credential(url):
            return
        where = (*path, "watch", key, "url")
        if source.connection:
            found.errors.append(
                (where, "the URL holds a password or key; give it in the connection's `password` or `query`")
            )
        else:
            found.connections.append((where, connection_pb2.Connection(name=place, url=url)))
            source.connection = place
        source.url = ""
