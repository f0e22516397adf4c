"""The certificates that the gRPC server presents."""

import logging

import grpc

from oncue.server.access.crypto.authority import Authority
from oncue.server.access.crypto.tls import PINNED_NAME, Transport, operators_pair, own_pair
from oncue.server.errors import StartError
from oncue.server.settings import Settings

log = logging.getLogger(__name__)


def server_credentials(settings: Settings, transport: Transport, authority: Authority) -> grpc.ServerCredentials:
    if transport is Transport.OWN_AUTHORITY:
        return grpc.ssl_server_credentials([own_pair(settings, authority)])

    # gRPC chooses a pair by the name that the client asks for, and takes the first if none has it.
    pinned = authority.issue([PINNED_NAME])
    files = [path for path in (settings.tls_cert, settings.tls_key) if path]
    seen: list[int] = []

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        """Runs for each new connection, so a renewed certificate needs no restart."""
        nonlocal seen
        changed_at = [path.stat().st_ctime_ns if path.exists() else 0 for path in files]
        if changed_at == seen:
            return None
        seen = changed_at
        try:
            return grpc.ssl_server_certificate_configuration([operators_pair(settings), pinned])
        except StartError as error:
            log.warning("keeping the earlier certificate: %s", error)
            return None

    first = grpc.ssl_server_certificate_configuration([operators_pair(settings), pinned])
    return grpc.dynamic_ssl_server_credentials(first, renewed)  # type: ignore[arg-type]  # the stubs omit None
