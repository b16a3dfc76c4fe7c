"""What ONNX's operator schemas say, in the form that the builder needs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from onnx import AttributeProto, defs

from paddle2onnx_py.dtypes import FLOAT32, INT64, DType

NEWEST_OPSET = 23
RANDOM_OPS = frozenset(
    {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)
_COERCIONS: dict[int, Callable[[Any], Any]] = {
    AttributeProto.INT: lambda value: value if isinstance(value, np.dtype) else int(value),
    AttributeProto.FLOAT: float,
    AttributeProto.INTS: lambda values: list(map(int, values)),
    AttributeProto.FLOATS: lambda values: list(map(float, values)),
    AttributeProto.STRINGS: list,
}
_ONLY_TYPES: dict[tuple[str, ...], DType] = {("tensor(int64)",): INT64, ("tensor(float)",): FLOAT32}


class Signature(NamedTuple):
    input_kinds: list[str]  # inputs of one kind share a dtype
    fixed_dtypes: dict[str, DType]  # for the kinds that allow only one
    coercions: dict[str, Callable[[Any], Any]]

    def kind(self, position: int) -> str:
        return self.input_kinds[min(position, len(self.input_kinds) - 1)]


@functools.cache
def schema(op_type: str, opset: int = NEWEST_OPSET) -> defs.OpSchema:
    return defs.get_schema(op_type, opset)


@functools.cache
def signature(op_type: str) -> Signature:
    found = schema(op_type)
    inputs = found.inputs
    return Signature(
        [formal.type_str for formal in inputs],
        {
            formal.type_str: dtype
            for formal in inputs
            if (dtype := _ONLY_TYPES.get(tuple(formal.types))) is not None
        },
        {
            name: _COERCIONS.get(int(cast(int, attr.type)), lambda value: value)
            for name, attr in found.attributes.items()
        },
    )
