"""Callers who connect and then say or read nothing."""

import asyncio
import contextlib
import socket
import ssl
import subprocess
import sys

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from oncue.server.api.http import connections, listener
from oncue.server.runtime.process import open_files
from tests.support import cluster as clusters
from tests.support.certificates import write_certificate


@pytest.fixture
def few_files(empty_cluster, monkeypatch):
    """A server that may open 256 files, and cannot raise that."""
    with monkeypatch.context() as patch:
        patch.setattr(clusters, "ONCUE", ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *clusters.ONCUE])
        empty_cluster.add_server()
    return empty_cluster


def test_silent_connections_on_both_ports_keep_nobody_out(few_files):
    server = few_files.server
    with contextlib.ExitStack() as stack:
        for port in [server.http_port] * 300 + [server.port] * 300:
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert server.get("/readyz")[0] == 200
        few_files.apply("tasks: {note: {run: echo}}")
        assert few_files.client.run("note").id
    assert "Too many open files" not in server.log


def test_the_limit_on_open_files_is_raised_as_far_as_allowed():
    code = f"""if True:
        import resource, {open_files.__name__} as open_files
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 512))
        open_files.raise_limit()
        print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    """
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"512"]


@contextlib.asynccontextmanager
async def serving(monkeypatch, tls=None, silence=0.05):
    async def large(request):
        return Response(bytes(32 << 20))

    monkeypatch.setattr(connections, "SILENCE_SECONDS", silence)
    monkeypatch.setattr(connections, "UNREAD_SECONDS", 2 * silence)
    async with listener.listening(Starlette(routes=[Route("/", large)]), "127.0.0.1:0", tls) as url:
        yield int(url.rpartition(":")[2])


async def received(reader):
    """The number of bytes until the server closes the connection."""
    size = 0
    with contextlib.suppress(ConnectionResetError):
        while data := await asyncio.wait_for(reader.read(1 << 20), 30):
            size += len(data)
    return size


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHost: x\r\n"])
async def test_a_connection_with_no_whole_request_is_closed(monkeypatch, sent):
    async with serving(monkeypatch) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        assert await received(reader) == 0
        writer.close()


async def test_a_connection_that_begins_no_handshake_is_closed(monkeypatch, tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*write_certificate(tmp_path, "127.0.0.1")[:2])
    async with serving(monkeypatch, tls) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        assert await received(reader) == 0
        writer.close()


async def test_an_answer_that_is_not_read_is_dropped(monkeypatch):
    lost, connection_lost = asyncio.Event(), connections.Connection.connection_lost
    monkeypatch.setattr(connections.Connection, "connection_lost", lambda *given: (connection_lost(*given), lost.set()))
    async with serving(monkeypatch, silence=0.3) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        await asyncio.wait_for(lost.wait(), 30)
        assert await received(reader) < 32 << 20
        writer.close()
