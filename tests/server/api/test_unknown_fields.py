import pytest

from oncue.server.api.methods import SERVICES, methods_of
from oncue.server.errors import Invalid
from oncue.v1 import agent_service_pb2, definition_service_pb2, run_service_pb2

METHODS = {method.name: method for service in SERVICES for method in methods_of(service)}
NEWER_FIELD = b"\xf8\x3e\x01"  # number 1007


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if not method.for_agents])
def test_every_call_refuses_a_field_of_a_newer_client(name):
    with pytest.raises(Invalid, match=r"the request has a field \(number 1007") as refused:
        METHODS[name].parse(NEWER_FIELD)
    assert refused.value.reason == "unknown_field"


def test_the_refusal_says_where_in_the_definitions_the_field_is():
    request = definition_service_pb2.ApplyRequest()
    request.definitions.tasks.add(name="load").env["HOST"].MergeFromString(NEWER_FIELD)
    with pytest.raises(Invalid, match=r"definitions\.tasks\.load\.env\.HOST has a field .* upgrade the server"):
        METHODS["Apply"].parse(request.SerializeToString())


def test_an_unusual_encoding_of_known_fields_is_taken():
    unpacked = b"\x08\x01\x08\x02\x08\x03"
    assert METHODS["HoldRuns"].parse(unpacked) == run_service_pb2.RunIds(ids=[1, 2, 3])


def test_a_newer_agent_is_still_heard():
    assert METHODS["Session"].parse(agent_service_pb2.AgentMessage(beat=1).SerializeToString() + NEWER_FIELD).beat == 1
