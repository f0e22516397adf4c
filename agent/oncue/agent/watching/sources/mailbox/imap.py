"""The number of the last message that an IMAP folder was given. It rises with each arrival, and never falls."""

from contextlib import suppress
from urllib.parse import urlsplit

from imapclient import IMAPClient, exceptions  # type: ignore[import-untyped]

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Http
from oncue.agent.connections.security import login, tls_context
from oncue.agent.watching.sources.poll import Poll
from oncue.client.settings import is_loopback
from oncue.v1.connection_pb2 import Connection
from oncue.v1.reading_pb2 import Reading


def read(folder: str, poll: Poll) -> Reading:
    address = urlsplit(poll.connection.url)
    host, secure = address.hostname or "", address.scheme == "imaps"
    context = tls_context(poll.connection)
    try:
        client = IMAPClient(host, address.port, ssl=secure, ssl_context=context, timeout=poll.deadline.left())
    except OSError as error:
        raise SourceError(f"cannot connect to {host}: {error}") from error
    try:
        poll.deadline.guard(client.socket())
        if not secure and client.has_capability("STARTTLS"):
            client.starttls(context)
        elif not secure and not is_loopback(host):
            raise SourceError(f"{host} offers no STARTTLS, and a password is not sent without it")
        _sign_in(client, host, poll)
        status = client.folder_status(folder, ["UIDVALIDITY", "UIDNEXT"])
        client.logout()
    except exceptions.IMAPClientError as error:
        raise SourceError(f"the IMAP server says: {str(error).partition(' (0.')[0]}") from error  # Without its timing.
    finally:
        with suppress(OSError):
            client.shutdown()
    # The numbers start again when a folder is rebuilt, so the fingerprint holds both.
    last = status[b"UIDNEXT"] - 1
    return poll.values.reading(last, f"{status[b'UIDVALIDITY']}:{last}")


def _sign_in(client: IMAPClient, host: str, poll: Poll) -> None:
    user, password = login(poll.connection)
    if poll.connection.HasField("oauth2"):
        service = Connection(url=f"https://{host}", oauth2=poll.connection.oauth2, ca_file=poll.connection.ca_file)
        with Http(service, poll.deadline) as http:
            client.oauth2_login(user, http.token())
    elif poll.connection.bearer.text:
        client.oauth2_login(user, poll.connection.bearer.text.strip())
    elif (user + password).isascii():
        client.login(user, password)
    else:  # LOGIN carries only ASCII.
        client.plain_login(user, password)
