"""The newest entry of an Atom or RSS feed. The feed's own date is ignored: many set it whenever they are built."""

import io
from xml.sax import SAXException

import feedparser  # type: ignore[import-untyped]

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import fetch
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import Item, digest, rank
from oncue.v1.reading_pb2 import Reading, Recent
from oncue.v1.source_pb2 import FeedSource

ACCEPT = "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.1"


def read(source: FeedSource, poll: Poll) -> Reading:
    reply = fetch(poll.connection, poll.deadline, source.url, ACCEPT)
    # Given bare bytes that spell a file name, feedparser would read that file.
    feed = feedparser.parse(io.BytesIO(reply.data()), sanitize_html=False, resolve_relative_uris=False)
    broken = isinstance(feed.get("bozo_exception"), SAXException)  # Many are, and still give their entries.
    if not feed.get("version") or (broken and not feed.entries):
        raise SourceError(f"{reply.where} did not give an Atom or RSS feed")
    entries = [dict(entry) for entry in feed.entries]
    names = [
        entry.get("id") or entry.get("link") or entry.get("title") or entry.get("summary", "") for entry in entries
    ]
    # From the dates as written: feedparser drops fractions, and takes a missing zone for UTC.
    levels = [poll.values.level(entry.get("updated") or entry.get("published")) for entry in entries]
    if entries and all(level is None for level in levels):  # RSS need not have dates.
        return Reading(fingerprint="undated", recent=Recent(items=dict.fromkeys(map(digest, names), 0)))
    # An entry without a date among others that have one is tracked as if it tied with the newest.
    newest = max(filter(None, levels), key=rank, default=None)
    return poll.values.newest(Item(level or newest, name) for level, name in zip(levels, names, strict=True))
