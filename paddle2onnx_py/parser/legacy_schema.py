"""The part of Paddle's ProgramDesc message that inference needs.

It is built in a private pool, so it works with any protobuf release and beside an imported Paddle.
Attributes and variable types stay bytes: a program repeats a few of them thousands of times, and each
distinct one is decoded once. Fields that are not listed here are written back unchanged.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from paddle2onnx_py.ir.dtypes import DType
from paddle2onnx_py.parser.element_types import BY_CODE

# Message -> field -> (number, type). A * marks a repeated field.
_MESSAGES = {
    "Program": {"blocks": (1, "*Block"), "version": (4, "Version")},
    "Version": {"number": (1, "int64")},
    "Block": {"index": (1, "int32"), "parent": (2, "int32"), "vars": (3, "*Var"), "ops": (4, "*Op")},
    "Op": {"inputs": (1, "*Slot"), "outputs": (2, "*Slot"), "type": (3, "string"), "attrs": (4, "*bytes")},
    "Slot": {"name": (1, "string"), "vars": (2, "*string")},
    "Var": {"name": (1, "string"), "type": (2, "bytes"), "persistable": (3, "bool")},
    "VarType": {"kind": (1, "int32"), "tensor": (3, "LodTensor"), "array": (4, "LodTensor")},
    "LodTensor": {"tensor": (1, "Tensor"), "lod_level": (2, "int32")},
    "Tensor": {"dtype": (1, "int32"), "dims": (2, "*int64")},
    "Attr": {
        "name": (1, "string"),
        "type": (2, "int32"),
        "int": (3, "int32"),
        "float": (4, "float"),
        "string": (5, "bytes"),
        "ints": (6, "*int32"),
        "floats": (7, "*float"),
        "strings": (8, "*bytes"),
        "bool": (10, "bool"),
        "bools": (11, "*bool"),
        "block": (12, "int32"),
        "long": (13, "int64"),
        "blocks": (14, "*int32"),
        "longs": (15, "*int64"),
        "doubles": (16, "*double"),
        "var": (17, "string"),
        "vars": (18, "*string"),
        "double": (19, "double"),
        "scalar": (20, "Scalar"),
        "scalars": (21, "*Scalar"),
    },
    "Scalar": {
        "kind": (1, "int32"),
        "bool": (2, "bool"),
        "int": (3, "int64"),
        "double": (4, "double"),
        "complex": (5, "Complex"),
    },
    "Complex": {"real": (1, "double"), "imag": (2, "double")},
}
_ATTR_FIELDS = dict(enumerate(list(_MESSAGES["Attr"])[2:]))  # by Attr.type, which counts in field order
_ATTR_TYPES = {field: code for code, field in _ATTR_FIELDS.items()}
DTYPE_CODES = {dtype: code for code, dtype in BY_CODE.items()}

_TENSOR, FEED_LIST, FETCH_LIST, _ARRAY, _READER, _RAW = 7, 9, 10, 13, 15, 17  # values of VarType.kind
_UNSTORED_KINDS = (FEED_LIST, FETCH_LIST, _READER, _RAW)


def _build_pool() -> descriptor_pool.DescriptorPool:
    field_type = descriptor_pb2.FieldDescriptorProto
    # The file is proto2, but proto3 reads the same bytes and also checks that names are UTF-8.
    file = descriptor_pb2.FileDescriptorProto(name="program_desc.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, type_name) in fields.items():
            label = field_type.LABEL_REPEATED if type_name[0] == "*" else field_type.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if label == field_type.LABEL_OPTIONAL:  # a oneof is written even if zero, as Paddle requires
                field.oneof_index = len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{name}")
            if (kind := type_name.lstrip("*")) in _MESSAGES:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _build_pool()


def _message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name))


ProgramDesc, OpDesc, _VarType, _Attr = map(_message_class, ("Program", "Op", "VarType", "Attr"))


class VarType(NamedTuple):
    dtype: DType | None
    shape: tuple[int | None, ...] | None
    is_list: bool
    storable: bool  # whether a persistable variable of this type has a record among the weights
    lod_level: int = 0


class VarNames(NamedTuple):
    """An attribute whose value is computed at run time."""

    names: list[str]
    is_list: bool


def decode_type(data: bytes) -> VarType:
    message = _VarType.FromString(data)
    kind = message.kind
    holder = message.array if kind == _ARRAY else message.tensor
    if kind not in (_TENSOR, _ARRAY) or not holder.HasField("tensor"):
        return VarType(None, None, kind == _ARRAY, kind not in _UNSTORED_KINDS)
    shape = tuple(None if dim < 0 else dim for dim in holder.tensor.dims)
    return VarType(BY_CODE.get(holder.tensor.dtype), shape, kind == _ARRAY, True, holder.lod_level)


def decode_attr(data: bytes) -> tuple[str, Any]:
    message = _Attr.FromString(data)
    field = _ATTR_FIELDS[message.type]
    value = getattr(message, field)
    if field in ("var", "vars"):
        return message.name, VarNames([value] if field == "var" else list(value), field == "vars")
    if field.startswith(("string", "scalar")):
        convert = _string if field.startswith("string") else _scalar
        return message.name, [convert(item) for item in value] if field.endswith("s") else convert(value)
    return message.name, list(value) if field.endswith("s") else value


def encode_type(kind: int) -> bytes:
    return bytes(_VarType(kind=kind).SerializeToString())


def encode_tensor_type(dtype: DType, shape: Sequence[int]) -> bytes:
    tensor = {"dtype": DTYPE_CODES[dtype], "dims": shape}
    return bytes(_VarType(kind=_TENSOR, tensor={"tensor": tensor}).SerializeToString())


def encode_attr(name: str, field: str, value: Any) -> bytes:
    """`field` is the field of the Attr message that holds the value, such as "int" or "longs"."""
    return bytes(_Attr(name=name, type=_ATTR_TYPES[field], **{field: value}).SerializeToString())


def _string(data: bytes) -> str:
    return data.decode(errors="replace")


def _scalar(message: Any) -> Any:
    number = complex(message.complex.real, message.complex.imag)
    return {1: message.bool, 2: message.int, 3: message.double, 4: number}[message.kind]
