"""A gRPC client that knows only contract.txt, and makes concurrent calls on one connection, as Curio does.

Each line of input is a call: {"id", "rpc", "request" in proto3 JSON or "raw" in base64, "timeout"}.
Each line of output is an answer: {"id", "response"} or {"id", "code", "details"}.
"""

import base64
import json
import pathlib
import sys
import threading

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

Field = descriptor_pb2.FieldDescriptorProto
SERVICE = "cuzk.v1.ProvingEngine"


def contract():
    file = descriptor_pb2.FileDescriptorProto(name="contract.proto", package="cuzk.v1", syntax="proto3")
    service, messages = file.service.add(name="ProvingEngine"), {}
    for line in pathlib.Path(__file__).with_name("contract.txt").read_text().splitlines()[1:]:
        head, body = line.split(":")
        kind, name = head.split()
        items = [item.split() for item in body.split(";") if item]
        if kind == "rpc":
            service.method.add(name=name, input_type=items[0][0], output_type=items[0][1])
        elif kind == "message":
            messages[name] = file.message_type.add(name=name)
            for number, field_name, *repeated, type_name in items:
                label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
                field = messages[name].field.add(name=field_name, number=int(number), label=label)
                if type_name.islower():
                    field.type = Field.Type.Value("TYPE_" + type_name.upper())
                else:
                    field.type_name = ".cuzk.v1." + type_name
        else:
            outer, _, name = name.rpartition(".")
            enum = messages.get(outer, file).enum_type.add(name=name)
            for number, value in items:
                enum.value.add(name=value, number=int(number))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool.FindServiceByName(SERVICE)


def describe(service):
    """Every name, number and type that can be reached from the service."""

    def message(descriptor):
        for field in descriptor.fields:
            named = field.message_type or field.enum_type
            yield f"{field.full_name} {field.number} {field.is_repeated} {named.full_name if named else field.type}"
            if field.message_type:
                yield from message(field.message_type)
            if field.enum_type:
                yield from (f"{named.full_name} {value.name} {value.number}" for value in named.values)

    facts = set()
    for method in service.methods:
        facts.add(f"{method.full_name} {method.input_type.full_name} {method.output_type.full_name}")
        facts.update(message(method.input_type), message(method.output_type))
    return sorted(facts)


def answer(call):
    if call["rpc"] == "Health":
        status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=SERVICE)).status
        return health_pb2.HealthCheckResponse.ServingStatus.Name(status)
    if call["rpc"] == "Reflection":
        served = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel)).FindServiceByName(SERVICE)
        return {"contract": describe(service), "served": describe(served)}
    method = service.methods_by_name[call["rpc"]]
    request, response = (message_factory.GetMessageClass(kind)() for kind in (method.input_type, method.output_type))
    if "raw" in call:
        message = base64.b64decode(call["raw"])
    else:
        message = json_format.ParseDict(call["request"], request).SerializeToString()
    response.ParseFromString(channel.unary_unary(f"/{SERVICE}/{method.name}")(message, timeout=call.get("timeout")))
    return json_format.MessageToDict(response, always_print_fields_with_no_presence=True)


def serve(call):
    try:
        result = {"response": answer(call)}
    except grpc.RpcError as error:
        result = {"code": error.code().name, "details": error.details()}
    except Exception as error:
        result = {"code": "CLIENT_BUG", "details": repr(error)}
    with printing:
        print(json.dumps({"id": call["id"], **result}), flush=True)


service, printing = contract(), threading.Lock()
# Go's gRPC also says "localhost" on a Unix socket.
options = [("grpc.default_authority", "localhost"), ("grpc.enable_http_proxy", 0)]
channel = grpc.insecure_channel(sys.argv[1], options)
for line in sys.stdin:
    threading.Thread(target=serve, args=(json.loads(line),), daemon=True).start()
