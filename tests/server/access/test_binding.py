"""The gRPC layer by itself, with operations that misbehave on purpose."""

import asyncio
import dataclasses
from types import SimpleNamespace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from oncue.server import errors
from oncue.server.access.crypto.tls import Transport, choose_transport
from oncue.server.api.operations.registry import OPERATIONS, load_operations
from oncue.server.api.rpc.server import RpcServer
from oncue.server.runtime.node import Node
from oncue.v1 import access_service_pb2 as pb
from oncue.v1 import run_service_pb2
from oncue.v1.access_service_pb2_grpc import AccessServiceStub
from oncue.v1.run_service_pb2_grpc import RunServiceStub
from tests.support.certificates import write_certificate

load_operations()  # the real ones, before any is replaced

Code = grpc.StatusCode


@pytest.fixture
async def serve(site, monkeypatch):
    started = []

    async def serve(operations=(), **changed):
        for name, function in dict(operations).items():
            monkeypatch.setitem(OPERATIONS, name, function)
        settings = dataclasses.replace(site.settings, **changed)
        access = site.access(**changed)
        node = Node(settings)
        node.keyring = access.keyring
        server = RpcServer(node, access.keyring.transport)
        await server.start()
        await server.serve(SimpleNamespace(access=access))
        channel = grpc.aio.insecure_channel(f"127.0.0.1:{server.port}", [("grpc.enable_http_proxy", 0)])
        token = [("authorization", f"Bearer {site.admin_token}")]
        started.append(SimpleNamespace(server=server, channel=channel, token=token, keyring=access.keyring))
        return started[-1]

    yield serve
    for one in started:
        await one.channel.close()
        await one.server.stop()


async def failure(call):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await call
    return caught.value.code(), caught.value.details()


def raising(error):
    async def operation(core, caller, request):
        raise error

    return {"WhoAmI": operation}


def who_am_i(served):
    return AccessServiceStub(served.channel).WhoAmI(pb.WhoAmIRequest(), metadata=served.token)


@pytest.mark.parametrize("kind", [kind for kind in errors.Refusal.__subclasses__() if kind is not errors.Internal])
async def test_a_refusal_becomes_its_status_code_and_message(serve, kind):
    served = await serve(raising(kind("not für\nyou")))
    assert await failure(who_am_i(served)) == (Code[kind.code], "not für\nyou")


async def test_a_very_long_message_is_cut_so_that_the_status_still_arrives(serve):
    code, message = await failure(who_am_i(await serve(raising(errors.NotFound("é" * 100_000)))))
    assert (code, message) == (Code.NOT_FOUND, "é" * 1000 + "...")


async def test_an_unexpected_exception_is_logged_and_not_shown(serve, caplog):
    code, message = await failure(who_am_i(await serve(raising(KeyError("inner detail")))))
    assert code == Code.INTERNAL
    assert "inner detail" not in message
    assert "inner detail" in caplog.text


async def test_garbled_and_oversized_requests_are_refused(serve):
    async def count(core, caller, request):
        return pb.User(name=str(len(request.name)))

    served = await serve({"SetUser": count})
    raw = served.channel.unary_unary("/oncue.v1.AccessService/SetUser")
    assert (await failure(raw(b"\xff\xff", metadata=served.token)))[0] == Code.INVALID_ARGUMENT
    set_user = AccessServiceStub(served.channel).SetUser
    assert (await set_user(pb.SetUserRequest(name="x" * 33_000_000), metadata=served.token)).name == "33000000"
    too_big = set_user(pb.SetUserRequest(name="x" * 2**25), metadata=served.token)
    assert (await failure(too_big))[0] == Code.RESOURCE_EXHAUSTED


async def test_losing_the_core_ends_calls_in_flight_and_refuses_new_ones(serve):
    entered, tidied = asyncio.Event(), []

    async def hang(core, caller, request):
        entered.set()
        await asyncio.Future()

    async def stream(core, caller, request):
        try:
            yield run_service_pb2.Runs()
            await asyncio.Future()
        finally:
            tidied.append(True)

    served = await serve({"WhoAmI": hang, "WatchRuns": stream})
    check = health_pb2_grpc.HealthStub(served.channel).Check
    assert (await check(health_pb2.HealthCheckRequest())).status == health_pb2.HealthCheckResponse.SERVING
    waiting = who_am_i(served)
    watching = RunServiceStub(served.channel).WatchRuns(run_service_pb2.WatchRunsRequest(), metadata=served.token)
    await watching.read()
    await entered.wait()

    await served.server.withdraw()

    assert tidied
    for call in (waiting, watching.read(), who_am_i(served)):
        assert (await failure(call))[0] == Code.UNAVAILABLE
    assert (await check(health_pb2.HealthCheckRequest())).status == health_pb2.HealthCheckResponse.NOT_SERVING


@pytest.mark.parametrize("earlier", [0, 1])
async def test_a_stream_that_is_ended_while_an_answer_goes_out_gets_its_status(serve, caplog, earlier):
    async def stream(core, caller, request):
        for _ in range(earlier):
            yield run_service_pb2.Runs()
        asyncio.get_running_loop().call_soon(core.access.calls.end, lambda _: True, errors.Unauthenticated, "revoked")
        yield run_service_pb2.Runs()
        await asyncio.Future()

    served = await serve({"WatchRuns": stream})
    watch = RunServiceStub(served.channel).WatchRuns
    call = watch(run_service_pb2.WatchRunsRequest(), metadata=served.token, timeout=60)
    with pytest.raises(grpc.aio.AioRpcError, match="revoked"):
        async for _ in call:
            pass
    assert not caplog.records


async def test_a_client_that_hangs_up_mid_stream_closes_the_operation_and_logs_nothing(serve, caplog):
    closed = asyncio.Queue()

    async def flood(core, caller, request):
        try:
            while True:
                yield pb.User(name="x" * 100_000)
        finally:
            closed.put_nowait(True)

    served = await serve({"WatchRuns": flood})
    for _ in range(20):
        call = served.channel.unary_stream("/oncue.v1.RunService/WatchRuns")(b"", metadata=served.token)
        await call.read()
        call.cancel()
        await closed.get()
    await served.server.stop()
    assert not caplog.records


async def test_a_request_stream_that_breaks_off_is_not_taken_for_a_whole_one(serve, caplog):
    steps = asyncio.Queue()

    async def collect(core, caller, requests):
        outcome = "broken"
        try:
            async for _ in requests:
                steps.put_nowait("part")
            outcome = "whole"
        finally:
            steps.put_nowait(outcome)
        yield pb.Done()

    served = await serve({"Apply": collect})
    for whole in [True, False] * 10:
        call = served.channel.stream_stream("/oncue.v1.DefinitionService/Apply")(metadata=served.token)
        await call.write(b"")
        assert await steps.get() == "part"
        if whole:
            await call.done_writing()
            assert [answer async for answer in call] == [b""]
        else:
            call.cancel()
        assert await steps.get() == ("whole" if whole else "broken")
    assert not caplog.records


async def test_a_conversation_ends_cleanly_when_the_client_stops_sending(serve):
    async def echo(core, caller, requests):
        async for request in requests:
            yield request

    served = await serve({"Session": echo})
    call = served.channel.stream_stream("/oncue.v1.AgentService/Session")(iter([b"", b""]), metadata=served.token)
    assert [answer async for answer in call] == [b"", b""]


async def test_a_second_server_cannot_share_the_port(serve):
    first = await serve()
    with pytest.raises(errors.StartError, match="in use"):
        await serve(listen=f"127.0.0.1:{first.server.port}")


async def trusted(served, roots, name):
    options = [("grpc.ssl_target_name_override", name), ("grpc.enable_http_proxy", 0)]
    credentials = grpc.ssl_channel_credentials(roots)
    async with grpc.aio.secure_channel(f"127.0.0.1:{served.server.port}", credentials, options) as channel:
        try:
            await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        except grpc.aio.AioRpcError:
            return False
        return True


async def test_the_own_certificate_holds_the_fixed_name_the_machines_and_those_given(serve):
    served = await serve(listen="0.0.0.0:0", tls_names=("jobs.example.com",))
    roots = served.keyring.ca_certificate.encode()
    for name in ("oncue", "localhost", "127.0.0.1", "jobs.example.com"):
        assert await trusted(served, roots, name)
    assert not await trusted(served, roots, "other.example.com")


async def test_the_operators_certificate_is_renewed_without_a_restart(serve, tmp_path):
    certificate, key, ca = write_certificate(tmp_path)
    served = await serve(tls_cert=certificate, tls_key=key)
    old = ca.read_bytes()
    assert await trusted(served, old, "localhost")
    assert await trusted(served, served.keyring.authority.certificate, "oncue")

    key.write_text("half written")
    assert await trusted(served, old, "localhost")

    write_certificate(tmp_path)
    assert await trusted(served, ca.read_bytes(), "localhost")
    assert not await trusted(served, old, "localhost")


@pytest.mark.parametrize(
    ("listen", "plaintext", "transport"),
    [
        ("127.0.0.1:1", False, Transport.PLAINTEXT),
        ("[::1]:1", False, Transport.PLAINTEXT),
        ("localhost:1", False, Transport.PLAINTEXT),
        ("0.0.0.0:1", False, Transport.OWN_AUTHORITY),
        ("[::]:1", False, Transport.OWN_AUTHORITY),
        (":1", False, Transport.OWN_AUTHORITY),
        ("localhost.example.com:1", False, Transport.OWN_AUTHORITY),
        ("0.0.0.0:1", True, Transport.PLAINTEXT),
    ],
)
def test_only_loopback_is_plaintext_unless_asked(site, listen, plaintext, transport):
    assert choose_transport(dataclasses.replace(site.settings, listen=listen, plaintext=plaintext)) is transport


def test_unusable_certificate_settings_are_named(site, tmp_path):
    certificate, key, ca = write_certificate(tmp_path)
    for changed, message in [
        ({"tls_cert": certificate}, "go together"),
        ({"tls_cert": certificate, "tls_key": key, "plaintext": True}, "contradict"),
        ({"tls_cert": ca, "tls_key": key}, "its own unencrypted key"),
        ({"tls_cert": tmp_path / "absent", "tls_key": key}, "cannot read .*absent"),
    ]:
        with pytest.raises(errors.StartError, match=message):
            choose_transport(dataclasses.replace(site.settings, **changed))
