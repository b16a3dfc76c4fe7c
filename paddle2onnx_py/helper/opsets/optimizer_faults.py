"""Patterns that ONNX Runtime's graph optimiser gets wrong, spelled so that it leaves them alone."""

import numpy as np

from paddle2onnx_py.dtypes import FLOAT16, FLOAT32, is_integer
from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.opsets.rules import always, decomposes, decomposes_each, in_float64


def _is_mistaken_for(x: Value, neutral: float) -> bool:
    """The optimiser drops an addition of 0 or a factor of 1, and compares in float32."""
    if not isinstance(x.data, np.ndarray) or x.data.size != 1:
        return False
    number = x.data.item()
    return number != neutral and abs(number) < 2 and bool(np.float32(number) == neutral)


@decomposes_each("Add", "Sub", when=in_float64)
def tiny_term(op_type: str, g: Helper, x: Value, y: Value) -> Value | None:
    if not (_is_mistaken_for(x, 0) or _is_mistaken_for(y, 0)):
        return None
    return g.Sum(x, y if op_type == "Add" else -y)


@decomposes("Mul", in_float64)
def factor_near_one(g: Helper, x: Value, y: Value) -> Value | None:
    if _is_mistaken_for(x, 1):
        x, y = y, x
    return x * (y / 2) * 2 if _is_mistaken_for(y, 1) else None


@decomposes("Div", in_float64)
def divisor_near_one(g: Helper, x: Value, y: Value) -> Value | None:
    return x / (y * 2) * 2 if _is_mistaken_for(y, 1) else None


@decomposes("Div", always)
def integer_reciprocal(g: Helper, x: Value, y: Value) -> Value | None:
    """The optimiser turns 1 / y * z into z / y, though integers truncate."""
    if (
        not is_integer(x.dtype)
        or not isinstance(x.data, np.ndarray)
        or x.data.size != 1
        or x.data.item() != 1
    ):
        return None
    return g.Where(g.Equal(g.Abs(y), x), y, 0)


@decomposes("Clip", always)
def clip_after_relu(g: Helper, x: Value, *bounds: Value | None) -> Value | None:
    """Merging the two fails for float64 and for integers, and the model does not load."""
    if x.node is None or x.node.op_type != "Relu" or x.dtype in (FLOAT16, FLOAT32):
        return None
    return g.Clip(g.Max(x.node.inputs[0], 0), *bounds)
