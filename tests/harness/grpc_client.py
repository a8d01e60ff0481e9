"""The ledger over gRPC, on grpcio, in the terms of harness.records."""

import functools
import subprocess
import tempfile
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from harness.http_client import LedgerClient, Refused
from harness.process import ROOT


@functools.cache
def ledger_service():
    """The service's descriptor, compiled from the .proto file as a user's would be."""
    with tempfile.TemporaryDirectory() as directory:
        compiled = Path(directory, "ledger.pb")
        command = ["protoc", f"-I{ROOT / 'proto'}", f"-o{compiled}"]
        subprocess.run([*command, "lastro/ledger/v1/ledger.proto"], check=True)
        (file,) = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool.FindServiceByName("lastro.ledger.v1.Ledger")


def method_of(operation):
    return ledger_service().methods_by_name[operation.title().replace("_", "")]


@functools.cache
def flag_bits(record):
    """The flags of a record, given its descriptor, by their names in JSON."""
    none, *values = record.file.enum_types_by_name[f"{record.name}Flag"].values
    prefix = none.name.removesuffix("NONE")
    return {value.name.removeprefix(prefix).lower(): value.number for value in values}


def _to_wire(field, value):
    """Bytes, and flags given as a number, go as they are."""
    if field.name == "flags" and isinstance(value, list):
        return sum(flag_bits(field.containing_type)[name] for name in value)
    if isinstance(value, list | tuple | range):
        return [_to_wire(field, item) for item in value]
    if field.message_type:
        return _to_fields(field.message_type, value)
    if field.type == field.TYPE_BYTES and isinstance(value, int):
        return value.to_bytes(16, "little")
    return value


def _to_fields(descriptor, values):
    fields = descriptor.fields_by_name
    return {name: _to_wire(fields[name], value) for name, value in values.items()}


def encode_request(operation, request):
    descriptor = method_of(operation).input_type
    message = message_factory.GetMessageClass(descriptor)(**_to_fields(descriptor, request))
    return message.SerializeToString()


def _from_message(message):
    """The dict that the same answer gives over HTTP."""
    values = {}
    for field in message.DESCRIPTOR.fields:
        name, value = field.name, getattr(message, field.name)
        if name == "results":
            values[name] = [_from_message(item) for item in value]
        elif field.message_type:
            if message.HasField(name):
                values[name] = _from_message(value)
        elif field.enum_type:
            values[name] = field.enum_type.values_by_number[value].name.split("_")[1].lower()
        elif name == "flags":
            bits = flag_bits(message.DESCRIPTOR)
            values[name] = [flag for flag, bit in bits.items() if value & bit]
        elif isinstance(value, bytes):
            values[name] = int.from_bytes(value, "little")
        elif name == "status":
            values[name] = value or None
        elif value or name not in ("reason", "resent"):
            values[name] = value
    return values


def decode_response(operation, response):
    message_class = message_factory.GetMessageClass(method_of(operation).output_type)
    return _from_message(message_class.FromString(response))


class GrpcLedger(LedgerClient):
    """A refusal's status is a grpc.StatusCode. `credentials` are a TLS channel's."""

    def __init__(self, server, token=None, credentials=None, options=()):
        token = server.token if token is None else token
        self.metadata = [("authorization", f"Bearer {token}")] if token else []
        options = [
            ("grpc.enable_http_proxy", 0),
            ("grpc.use_local_subchannel_pool", 1),  # A connection of its own.
            *options,
        ]
        if credentials:
            self.channel = grpc.secure_channel(server.grpc_address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(server.grpc_address, options)

    def close(self):
        self.channel.close()

    def call(self, operation, request, timeout=None):
        """`request` is a dict, or a message's bytes."""
        if not isinstance(request, bytes):
            request = encode_request(operation, request)
        path = f"/{ledger_service().full_name}/{method_of(operation).name}"
        try:
            response = self.channel.unary_unary(path)(request, timeout, self.metadata)
        except grpc.RpcError as error:
            trailers = dict(error.trailing_metadata() or ())
            not_sent = trailers.get("lastro-not-sent") == "true"
            raise Refused(
                error.code(), trailers.get("lastro-code"), error.details(), not_sent
            ) from None
        return decode_response(operation, response)
