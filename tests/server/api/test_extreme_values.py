"""Every call, and an agent's messages, with seeded values from the edges of each field's type."""

import contextlib
import queue
import random

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message_factory import GetMessageClass

from oncue.v1 import agent_service_pb2 as pb
from oncue.v1.agent_service_pb2_grpc import AgentServiceStub
from tests.support.raw_calls import METHODS, open_channel

TEXTS = ["", " ", "\0", "job", "job", "job", "own", "/", "a/b/c", "\n", "é" * 3000, "[" * 3000, "1e999", "-1", "NaN"]
SMALL = [0, 1, 1, 1, 2, 3, -1, 10**4, 2**31 - 1, -(2**31)]
VALUES = {
    Field.CPPTYPE_STRING: TEXTS,
    Field.CPPTYPE_BOOL: [True, False],
    Field.CPPTYPE_ENUM: [0, 1, 2, 3, 4, 5, 99, -1],
    Field.CPPTYPE_INT32: SMALL,
    Field.CPPTYPE_INT64: [*SMALL, 2**63 - 1, -(2**63), 10**12],
    Field.CPPTYPE_UINT32: [0, 1, 2**32 - 1],
    Field.CPPTYPE_UINT64: [0, 1, 2**64 - 1],
    Field.CPPTYPE_DOUBLE: [0.0, -1.5, 1e308, float("inf"), float("nan")],
}
# These would take away what the other calls need, or answer only when something happens.
LEFT_OUT = ("Revoke", "Rotate", "Delete", "Backup", "Watch", "Wait", "Probe", "Session")
DEFINITIONS = """
    queues: {own: {concurrency: 100}}
    tasks:
      job: {run: x, queue: own, overlap: allow, params: {job: ""}, triggers: [{event: job}, {schedule: {at: "03:00"}}]}
      watcher: {run: x, queue: own, triggers: [{watch: {folder: /in}}, {watch: {file: /one}}]}
"""


def scalar(chance, field):
    value = chance.choice(VALUES[field.cpp_type])
    return value.encode() if field.type == Field.TYPE_BYTES else value


def fill(chance, message, depth=0):
    for field in message.DESCRIPTOR.fields:
        if chance.random() > 0.5 or (field.message_type and depth > 4):
            continue
        held = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = field.message_type.fields
            if value.message_type:
                fill(chance, held[scalar(chance, key)], depth + 1)
            else:
                held[scalar(chance, key)] = scalar(chance, value)
        elif field.message_type:
            fill(chance, held.add() if field.is_repeated else held, depth + 1)
        elif field.is_repeated:
            held.append(scalar(chance, field))
        else:
            setattr(message, field.name, scalar(chance, field))
    return message


def call(channel, method, request, token):
    stub = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    with contextlib.suppress(grpc.RpcError):  # a fault shows in the log
        list(stub(iter([request.SerializeToString()]), metadata=[("authorization", f"Bearer {token}")], timeout=0.2))


@pytest.fixture
def served(empty_cluster):
    server = empty_cluster.add_server()
    empty_cluster.apply(DEFINITIONS)
    with open_channel(server) as channel:
        yield empty_cluster, channel
    assert "Traceback" not in server.log
    assert "Traceback" not in server.restart().log and empty_cluster.client.runs(limit=None)


def test_no_call_is_a_fault(served):
    cluster, channel = served
    chance, run = random.Random(1), cluster.client.run("job")
    cluster.client.cancel(run.id)
    for method in METHODS.values():
        for _ in range(0 if method.name.startswith(LEFT_OUT) else 25):
            call(channel, method, fill(chance, GetMessageClass(method.input_type)()), cluster.token)


def test_no_message_of_an_agent_is_a_fault(served):
    cluster, channel = served
    chance, outgoing = random.Random(1), queue.SimpleQueue()
    cluster.client.run_many("job", [None] * 100)
    outgoing.put(pb.AgentMessage(beat=1, hello=pb.Hello(id="odd", life="1", name="odd", queues=["own"], slots=100)))
    metadata = [("authorization", f"Bearer {cluster.token}")]
    session = AgentServiceStub(channel).Session(iter(outgoing.get, None), metadata=metadata, timeout=60)
    leases, watches = [], []
    while len(leases) < 100 or not watches:
        message = next(session)
        leases += message.leases
        watches += message.watches
    for sequence, lease in enumerate(leases, 1):
        attempt = {"run_id": lease.run_id, "token": lease.token}
        chunk, report, readings = fill(chance, pb.OutputChunk()), fill(chance, pb.Report()), pb.SendReadingsRequest()
        chunk.MergeFrom(pb.OutputChunk(**attempt))
        report.MergeFrom(pb.Report(**attempt))
        readings.agent_id = "odd"
        fill(chance, readings.readings[chance.choice(watches).id])
        call(channel, METHODS["SendOutput"], pb.SendOutputRequest(chunks=[chunk]), cluster.token)
        call(channel, METHODS["SendReadings"], readings, cluster.token)
        outgoing.put(pb.AgentMessage(sequence=sequence, reports=[report], paths={chance.choice(TEXTS): True}))
    while next(session).stored < len(leases):
        pass
    outgoing.put(None)
    for lease in leases:
        cluster.client.output(lease.run_id)
