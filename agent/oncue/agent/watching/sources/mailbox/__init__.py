"""New mail. The address says how to ask: imap:// or imaps://, a path that ends in .asmx for EWS, or else Graph."""

from urllib.parse import urlsplit

from oncue.agent.watching.sources.mailbox import ews, graph, imap
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import MailboxSource


def read(source: MailboxSource, poll: Poll) -> Reading:
    address = urlsplit(poll.connection.url)
    folder = source.folder or "inbox"
    if address.scheme in ("imap", "imaps"):
        return imap.read(folder, poll)
    if address.path.lower().endswith(".asmx"):
        return ews.read(source.url, folder, poll)
    return graph.read(source.url, folder, poll)
