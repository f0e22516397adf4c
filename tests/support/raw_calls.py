"""Calls by method name, as any gRPC client would make them: no retries and no client library."""

import grpc
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from oncue.server.api.methods import SERVICES

METHODS = {method.name: method for service in SERVICES for method in service.methods}


def open_channel(server, *options):
    return grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0), *options])


def start_call(channel, name, token, requests, project=""):
    """Takes requests in their JSON form, and gives an iterator of responses, whatever the call's kind."""
    method = METHODS[name]
    request_type = GetMessageClass(method.input_type)
    call = channel.stream_stream(
        f"/{method.containing_service.full_name}/{name}",
        request_type.SerializeToString,
        GetMessageClass(method.output_type).FromString,
    )
    metadata = [("authorization", f"Bearer {token}")] if token else []
    metadata += [("oncue-project", project)] if project else []
    return call((ParseDict(request, request_type()) for request in requests), metadata=metadata, timeout=60)


def outcome(call, *, first_only=False):
    """The name of the status, and all that was answered, as text."""
    answers = []
    try:
        for answer in call:
            answers.append(str(answer))
            if first_only:
                call.cancel()
                break
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", "".join(answers)
