"""What Graph and EWS share: folder names, and what counts as new mail."""

from oncue.agent.watching.sources.values import Item, Values
from oncue.v1.reading_pb2 import Reading

NEWEST_MAIL = 250

_WELL_KNOWN = {"inbox", "drafts", "sentitems", "deleteditems", "junkemail", "outbox"}


def route(folder: str) -> tuple[str, list[str]]:
    """The well-known folder at which a path such as Inbox/Orders starts, and the names from there on."""
    first, *rest = folder.strip("/").split("/")
    known = first.lower().replace(" ", "")
    return (known, rest) if known in _WELL_KNOWN else ("msgfolderroot", [first, *rest])


def reading(mail: list[tuple[object, str]], values: Values, *, more: bool, total: int) -> Reading:
    """From the time and id of the newest mail. Mail that is moved in keeps its time, so it may show only in `total`.

    Versions are left out: they change when a message is read or flagged.
    """
    items = [Item(values.level(received), name) for received, name in mail]
    return values.newest(items, more=more, total=total if more else len(mail))
