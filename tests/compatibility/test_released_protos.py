"""The protos change only by addition, so that programs built for any release go on working."""

import shutil
import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tests.support import releases
from tests.support.manual import ROOT


def promises(protos, scratch):
    """All that a generated client relies on: on the wire, in JSON, and in the names that its code uses."""
    target = scratch / "descriptors"
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{protos}", f"--descriptor_set_out={target}"]
    subprocess.run([*command, *protos.glob("oncue/v1/*.proto")], check=True)
    found = set()
    for file in FileDescriptorSet.FromString(target.read_bytes()).file:
        found.update(_of_types(f"{file.name}: {file.package}", file.message_type, file.enum_type))
        for service in file.service:
            for call in service.method:
                shape = call.client_streaming, call.input_type, call.server_streaming, call.output_type
                found.add((f"{file.name}: {file.package}.{service.name}.{call.name}", *shape))
    return found


def _of_types(scope, messages, enums):
    for enum in enums:
        yield from ((f"{scope}.{enum.name}.{value.name}", value.number) for value in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        yield (name,)
        for field in message.field:
            oneof = message.oneof_decl[field.oneof_index].name if field.HasField("oneof_index") else ""
            yield f"{name}.{field.name}", field.number, field.label, field.type, field.type_name, field.json_name, oneof
        yield from _of_types(name, message.nested_type, message.enum_type)


def broken(released, protos, scratch):
    return sorted(promise[0] for promise in released - promises(protos, scratch))


@pytest.fixture(scope="module", params=releases.COMMITS)
def released(request, tmp_path_factory):
    folder = releases.export_source(request.param, tmp_path_factory.mktemp("release"), "protos")
    return promises(folder / "protos", folder)


def test_nothing_that_was_released_is_changed_or_gone(released, tmp_path):
    assert broken(released, ROOT / "protos", tmp_path) == []


@pytest.mark.parametrize(
    ("file", "before", "after", "name"),
    [
        ("event_service", "string password = 2;", "", "FireRequest.password"),
        ("event_service", "string password = 2;", "string password = 99;", "FireRequest.password"),
        ("event_service", "string password = 2;", "bytes password = 2;", "FireRequest.password"),
        ("event_service", "string password = 2;", "string secret = 2;", "FireRequest.password"),
        ("event_service", "string password = 2;", "optional string password = 2;", "FireRequest.password"),
        ("event_service", "returns (FireResponse)", "returns (stream FireResponse)", "EventService.Fire"),
        ("access_service", "ROLE_EDITOR = 3;", "ROLE_EDITOR = 30;", "Role.ROLE_EDITOR"),
    ],
)
def test_each_kind_of_break_is_noticed(released, tmp_path, file, before, after, name):
    shutil.copytree(ROOT / "protos", tmp_path / "protos")
    path = tmp_path / f"protos/oncue/v1/{file}.proto"
    path.write_text(path.read_text().replace(before, after))
    assert broken(released, tmp_path / "protos", tmp_path) == [f"oncue/v1/{file}.proto: oncue.v1.{name}"]
