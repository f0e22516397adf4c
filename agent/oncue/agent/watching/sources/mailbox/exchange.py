"""What Graph and EWS share: folder names, and what counts as new mail."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import Item, Values
from oncue.v1.reading_pb2 import Reading

NEWEST_MAIL = 250
MAX_MAIL = 250_000  # Naming more would pass the limit on the size of a reading.

_WELL_KNOWN = {"inbox", "drafts", "sentitems", "deleteditems", "junkemail", "outbox"}


class Changes(NamedTuple):
    """One page of the changes of a folder."""

    received: dict[str, str]  # When each new or changed message came, by id.
    removed: list[str]
    cursor: str
    is_last: bool


class CursorExpired(Exception):
    """The service no longer knows a cursor, so the folder must be listed from the start."""


@dataclass
class _Mirror:
    """The messages of a large folder, kept up to date from its changes."""

    folder: str = ""
    cursor: str = ""
    mail: dict[str, str] = field(default_factory=dict)
    reading: Reading | None = None

    def restart(self, folder: str) -> None:
        self.folder, self.cursor, self.mail, self.reading = folder, "", {}, None

    def take(self, changes: Changes) -> None:
        self.mail |= changes.received
        for name in changes.removed:
            self.mail.pop(name, None)
        self.cursor = changes.cursor
        if changes.received or changes.removed:
            self.reading = None


def route(folder: str) -> tuple[str, list[str]]:
    """The well-known folder at which a path such as Inbox/Orders starts, and the names from there on."""
    first, *rest = folder.strip("/").split("/")
    known = first.lower().replace(" ", "")
    return (known, rest) if known in _WELL_KNOWN else ("msgfolderroot", [first, *rest])


def read_folder(
    folder: str, newest: dict[str, str], total: int, changes_after: Callable[[str], Changes], poll: Poll
) -> Reading:
    """Names every message, since mail that is moved in keeps its old time.

    A small folder is all in `newest`. A larger one is listed once, and after that only its changes are fetched.
    """
    if len(newest) < NEWEST_MAIL and total <= len(newest):
        return _reading(newest, poll.values)
    try:
        if total > MAX_MAIL:
            raise SourceError(f"the folder holds over {MAX_MAIL:,} messages")
        return _read_all(folder, changes_after, poll)
    except SourceError as error:
        if error.retry_after or poll.deadline.passed:
            raise
        # New mail still fires, and so does a rise of the count.
        reading = _reading(newest, poll.values, total=total, more=True)
        reading.doubt = f"old mail that is moved in may go unseen, because {error}"
        return reading


def _read_all(folder: str, changes_after: Callable[[str], Changes], poll: Poll) -> Reading:
    mirror = poll.kept(_Mirror)
    if mirror.folder != folder:
        mirror.restart(folder)
    while poll.deadline.left() > poll.deadline.seconds / 3:
        try:
            changes = changes_after(mirror.cursor)
        except CursorExpired:
            mirror.restart(folder)
            continue
        mirror.take(changes)
        if changes.is_last:
            mirror.reading = mirror.reading or _reading(mirror.mail, poll.values)
            return mirror.reading
    raise SourceError("the folder has not been listed to its end yet")


def _reading(mail: dict[str, str], values: Values, *, total: int = 0, more: bool = False) -> Reading:
    """Versions are left out: they change when a message is read or flagged."""
    items = [Item(values.level(received), name) for name, received in mail.items()]
    return values.newest(items, more=more, total=total if more else len(mail))
