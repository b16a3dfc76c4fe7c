"""Patterns that ONNX Runtime's graph optimiser gets wrong, spelled so that it leaves them alone."""

from typing import Any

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


def _moves_first_axis_inward(x: Value) -> bool:
    """Whether a cast will follow a Transpose that the optimiser would like to make part of a MatMul.

    ONNX Runtime adds such casts itself where it computes float16 in float32.
    """
    is_cast = x.node is not None and x.node.op_type == "Cast"
    source = x.node.inputs[0] if x.node and is_cast else x
    if not (is_cast or x.dtype == FLOAT16) or not (source and source.node):
        return False
    perm = list(source.node.attrs.get("perm", ())) if source.node.op_type == "Transpose" else []
    return len(perm) > 2 and perm[:-2] == list(range(1, len(perm) - 1)) and 0 in perm[-2:]


def _scaling(x: Value) -> tuple[Value, float] | None:
    """What a float tensor is a constant multiple of, and the factor."""
    if x.node is None or x.node.op_type not in ("Mul", "Div") or x.dtype.kind != "f":
        return None
    a, b = x.node.inputs
    for source, factor in ((a, b), (b, a)) if x.node.op_type == "Mul" else ((a, b),):
        is_number = factor and isinstance(factor.data, np.ndarray) and factor.data.size == 1
        if source and factor and is_number and source.shape == x.shape and (number := factor.array().item()):
            return source, number if x.node.op_type == "Mul" else 1 / number
    return None


def _scaled_once(x: Value) -> Value:
    outer = _scaling(x)
    inner = outer and _scaling(outer[0])
    return inner[0] * (inner[1] * outer[1]) if outer and inner else x


@decomposes("MatMul", always)
def product_of_twice_scaled(g: Helper, x: Value, y: Value) -> Value | None:
    """The optimiser absorbs the outer factor, forgets that it reads the inner result, and may remove it."""
    a, b = _scaled_once(x), _scaled_once(y)
    return None if a is x and b is y else g.MatMul(a, b)


@decomposes("MatMul", always)
def product_with_vector(g: Helper, x: Value, y: Value) -> Value | None:
    """Fusing a Transpose into it gives wrong numbers, and the optimiser moves one past casts and factors."""
    if y.shape is None or y.rank != 1 or x.node is None or (x.shape is not None and x.rank == 1):
        return None
    return g.Squeeze(g.MatMul(x, g.Unsqueeze(y, [1])), [-1])


@decomposes("MatMul", always)
def product_of_equal_ranks(g: Helper, x: Value, y: Value) -> Value | None:
    """At unequal ranks the optimiser gives up half way through that fusion, and the process crashes."""
    if not (_moves_first_axis_inward(x) or _moves_first_axis_inward(y)):
        return None
    if x.shape is None or y.shape is None or x.rank == y.rank:
        return None
    if x.rank == 1:
        return g.Squeeze(g.MatMul(g.Unsqueeze(x, [0]), y), [-2])
    added = list(range(abs(x.rank - y.rank)))
    return g.MatMul(g.Unsqueeze(x, added), y) if x.rank < y.rank else g.MatMul(x, g.Unsqueeze(y, added))


_STOP_TRANSPOSES = frozenset({"Conv", "ConvTranspose", "Flatten", "Gemm", "MatMul", "Reshape", "Shape"})


def _changes_of_layout(x: Value) -> set[tuple[int, ...]]:
    """The permutations of the nearest Transposes that the optimiser may move down to `x`."""
    found, seen, waiting = set(), {x}, [x]
    while waiting:
        node = waiting.pop().node
        if node is None or node.op_type in _STOP_TRANSPOSES:
            continue
        if node.op_type == "Transpose":
            found.add(tuple(node.attrs.get("perm", ())))
            continue
        sources = {source for source in node.inputs if source} - seen
        seen |= sources
        waiting += sources
    return found


@decomposes("Resize", always)
def resize_after_transpose(g: Helper, x: Value, *others: Value | None, **attrs: Any) -> Value | None:
    """The optimiser moves a change of layout past a Resize, whose kernel then rejects the axes to resize.

    Only a linear one has a kernel for channels last, and only a nearest one for any other order.
    """
    mode = attrs.get("mode", "nearest")
    if mode == "nearest" or x.shape is None or x.rank != 4:
        return None
    harmful = {(0, 2, 3, 1), (0, 3, 1, 2)} if mode == "cubic" else {(0, 2, 3, 1)}
    if harmful.isdisjoint(_changes_of_layout(x)):
        return None
    return g.Resize(g.Reshape(g.Flatten(x, axis=2), g.dims(x), allowzero=1), *others, **attrs)
