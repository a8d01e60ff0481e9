"""Reflection gives any caller the schema, in both versions of the protocol."""

import grpc
import pytest
from google.protobuf import descriptor_pb2
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2

from harness.grpc_client import GrpcLedger, ledger_service

Request = reflection_pb2.ServerReflectionRequest
NOT_FOUND = grpc.StatusCode.NOT_FOUND.value[0]


@pytest.fixture(params=["v1", "v1alpha"])
def ask(request, embedded_server):
    """Sends requests down one stream, with no token."""
    with GrpcLedger(embedded_server) as client:
        method = client.channel.stream_stream(
            f"/grpc.reflection.{request.param}.ServerReflection/ServerReflectionInfo",
            Request.SerializeToString,
            reflection_pb2.ServerReflectionResponse.FromString,
        )
        yield lambda *requests: list(method(iter(requests), timeout=60))


def file_in(response):
    (file,) = response.file_descriptor_response.file_descriptor_proto
    return descriptor_pb2.FileDescriptorProto.FromString(file)


def test_every_listed_service_is_described(ask):
    request = Request(host="here", list_services="*")
    (response,) = ask(request)
    names = [service.name for service in response.list_services_response.service]
    assert names == [
        "grpc.health.v1.Health",
        "grpc.reflection.v1.ServerReflection",
        "lastro.ledger.v1.Ledger",
    ]
    assert response.original_request == request

    files = map(file_in, ask(*(Request(file_containing_symbol=name) for name in names)))
    assert [f"{file.package}.{file.service[0].name}" for file in files] == names


def test_the_ledgers_file_is_found_by_its_name_and_by_any_symbol(ask):
    file = ledger_service().file
    symbols = ["Ledger.QueryTransfers", "Account", "AccountFilter", "Transfer.amount", "Outcome"]
    responses = ask(
        Request(file_by_filename=file.name),
        *(Request(file_containing_symbol=f"lastro.ledger.v1.{name}") for name in symbols),
    )
    expected = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    assert [file_in(response) for response in responses] == [expected] * (1 + len(symbols))


def numbering(file):
    return {
        (message.name, part.name, part.number)
        for message in file.message_type
        for part in [*message.field, *(value for e in message.enum_type for value in e.value)]
    }


def test_the_standard_services_are_numbered_as_grpc_numbers_them(ask):
    for name, module in [
        ("grpc.health.v1.Health", health_pb2),
        ("grpc.reflection.v1.ServerReflection", reflection_pb2),
    ]:
        (response,) = ask(Request(file_containing_symbol=name))
        standard = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        assert set() < numbering(file_in(response)) <= numbering(standard)


def test_what_is_not_in_the_schema_is_not_found_and_the_stream_goes_on(ask):
    symbols = [
        "",
        "lastro",
        "lastro.ledger.v1.",
        "lastro.ledger.v1.Ledgers",
        "lastro.ledger.v1.Led",
    ]
    *missing, last = ask(
        *(Request(file_containing_symbol=name) for name in symbols),
        Request(file_by_filename="lastro/ledger/v1/ledger.proto.bak"),
        Request(file_containing_extension={"containing_type": "lastro.ledger.v1.Account"}),
        Request(all_extension_numbers_of_type="lastro.ledger.v1.Account"),
    )
    assert [response.error_response.error_code for response in missing] == [NOT_FOUND] * 7
    assert last.all_extension_numbers_response.base_type_name == "lastro.ledger.v1.Account"


def test_an_oversized_request_ends_the_stream(ask):
    with pytest.raises(grpc.RpcError, match="at most 1024 bytes"):
        ask(Request(list_services=""), Request(host="x" * 2000), Request(list_services=""))
