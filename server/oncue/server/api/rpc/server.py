"""The gRPC server. It listens for as long as the process lives, and serves while it has a core."""

import asyncio

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from oncue.server.access.crypto.tls import Transport
from oncue.server.api.methods import MAX_REQUEST_BYTES, SERVICES
from oncue.server.api.rpc.credentials import server_credentials
from oncue.server.api.rpc.handlers import bind_service
from oncue.server.errors import StartError, Unavailable
from oncue.server.runtime.core import Core
from oncue.server.runtime.node import Node
from oncue.server.runtime.process import open_files

OPTIONS = {
    "grpc.so_reuseport": 0,  # or a second server would share the port without a word
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    # A connection that says nothing holds one of the process's open files, by default for two minutes.
    "grpc.server_handshake_timeout_ms": 5_000,
    "grpc.max_connection_idle_ms": 600_000,
    # The server's own pings free the connections of peers that vanished.
    "grpc.keepalive_time_ms": 15_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.http2.min_ping_interval_without_data_ms": 500,  # below any client's period, or its stream is cut
    # By default gRPC starts to cancel calls once 1,000 wait for Python to take them, as in a burst.
    "grpc.server.max_pending_requests": 50_000,
    "grpc.server.max_pending_requests_hard_limit": 100_000,
}

GRACE_SECONDS = 1.0  # in which interrupted calls may tidy up and send their status


class RpcServer:
    def __init__(self, node: Node, transport: Transport) -> None:
        self._node, settings = node, node.settings
        self._health = health.aio.HealthServicer()
        options = OPTIONS | {"grpc.max_allowed_incoming_connections": open_files.max_rpc_connections()}
        self._server = grpc.aio.server(options=list(options.items()))
        try:
            if transport is Transport.PLAINTEXT:
                self.port = self._server.add_insecure_port(settings.listen)
            else:
                credentials = server_credentials(settings, node.keyring)
                self.port = self._server.add_secure_port(settings.listen, credentials)
        except RuntimeError:
            raise StartError(
                f"cannot listen on {settings.listen}: the port is in use, or the address is not this machine's"
            ) from None

    async def start(self) -> None:
        self._server.add_generic_rpc_handlers([bind_service(service, self._node) for service in SERVICES])
        # These two need no token: load balancers have none, nor has a caller who knows only an event's password.
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [*(service.full_name for service in SERVICES), health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        await self._report(serving=False)
        await self._server.start()

    async def serve(self, core: Core) -> None:
        self._node.core = core
        await self._report(serving=True)

    async def withdraw(self) -> None:
        """Stops serving. Calls in progress end as UNAVAILABLE, so that clients try again or elsewhere."""
        core, self._node.core = self._node.core, None
        if core is None:
            return
        ending = core.access.calls.end(lambda _: True, Unavailable, "this server is stopping or no longer the leader")
        await self._report(serving=False)
        if ending:
            await asyncio.wait(ending, timeout=GRACE_SECONDS)

    async def stop(self) -> None:
        await self.withdraw()
        await self._server.stop(GRACE_SECONDS)

    async def _report(self, *, serving: bool) -> None:
        status = health_pb2.HealthCheckResponse.SERVING if serving else health_pb2.HealthCheckResponse.NOT_SERVING
        for name in ("", *(service.full_name for service in SERVICES)):
            await self._health.set(name, status)
