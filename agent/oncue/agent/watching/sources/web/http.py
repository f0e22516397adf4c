"""The body of an HTTP reply, or one of its headers."""

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http, StatusError, fetch
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import HttpSource


def read(source: HttpSource, poll: Poll) -> Reading:
    if not source.header:
        body = fetch(poll.connection, poll.deadline, source.url).data()
        return poll.values.reading(body.decode("utf-8-sig", "replace").strip().strip('"'))
    with Http(poll.connection, poll.deadline) as http:
        url = http.address(source.url)
        try:
            reply = http.request(url, method="HEAD")
        except StatusError as error:
            if error.reply.status not in (400, 403, 404, 405, 501):  # Signed URLs and many routers know only GET.
                raise
            reply = http.request(url, headers_only=True)
    if reply.url.path.rstrip("/") != url.path.rstrip("/") and "html" in reply.headers.get("content-type", ""):
        raise SourceError(f"the address redirects to the HTML page {reply.where}, perhaps a login page")
    if source.header not in reply.headers:
        raise SourceError(f"{reply.where} gave no {source.header} header")
    if source.header.lower() == "etag":  # It is equal or not, never higher.
        return Reading(fingerprint=reply.headers["etag"].removeprefix("W/"))
    return poll.values.reading(reply.headers[source.header])
