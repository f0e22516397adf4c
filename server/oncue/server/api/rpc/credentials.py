"""The certificates that the gRPC server presents."""

import logging

import grpc

from oncue.server.access import Keyring
from oncue.server.access.crypto.tls import PINNED_NAME, Transport, operators_pair, own_pair
from oncue.server.errors import StartError
from oncue.server.settings import Settings

log = logging.getLogger(__name__)


def server_credentials(settings: Settings, keyring: Keyring) -> grpc.ServerCredentials:
    files = [path for path in (settings.tls_cert, settings.tls_key) if path]

    def version() -> tuple[object, ...]:
        return keyring.authority, *(path.stat().st_ctime_ns if path.exists() else 0 for path in files)

    def certificates() -> grpc.ServerCertificateConfiguration:
        if keyring.transport is Transport.OWN_AUTHORITY:
            return grpc.ssl_server_certificate_configuration([own_pair(settings, keyring.authority)])
        # gRPC chooses a pair by the name that the client asks for, and takes the first if none has it.
        pairs = [operators_pair(settings), keyring.authority.issue([PINNED_NAME])]
        return grpc.ssl_server_certificate_configuration(pairs)

    seen = version()

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        """Runs for each new connection, so neither a renewed certificate nor a new authority needs a restart."""
        nonlocal seen
        if (present := version()) == seen:
            return None
        seen = present
        try:
            return certificates()
        except StartError as error:
            log.warning("keeping the earlier certificate: %s", error)
            return None

    return grpc.dynamic_ssl_server_credentials(certificates(), renewed)  # type: ignore[arg-type]  # the stubs omit None
