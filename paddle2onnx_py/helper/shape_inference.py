"""The types of a node's outputs.

ONNX's own inference is the rule. The ops here are the exceptions: those that it cannot follow through
symbolic sizes and partly known vectors, and the few that make up most of any model.
"""

import math
from collections.abc import Callable

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.helper import shape_values
from paddle2onnx_py.helper.folding import slice_range
from paddle2onnx_py.helper.onnx_inference import infer_with_onnx
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim, Shape
from paddle2onnx_py.ir.dtypes import BOOL, FLOAT32, INT32, INT64
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.ir.op_classes import COMPARISONS

END = 2**31 - 1  # a Slice that ends here or later runs to the end of any axis


def infer(node: Node, count: int) -> list[Value]:
    rule = _RULES.get(node.op_type)
    if rule and count == 1 and (result := rule(node, *node.inputs)):
        return [result]
    return infer_with_onnx(node, count)


def broadcast(first: Shape | None, second: Shape | None) -> Shape | None:
    if first is None or second is None:
        return None
    if first == second or not second:
        return first
    padding = len(first) - len(second)
    return tuple(map(dims.broadcast, (1,) * -padding + first, (1,) * padding + second))


def _same(node: Node, x: Value, *others: Value | None) -> Value:
    return Value(x.dtype, x.shape)


def _arithmetic(node: Node, x: Value, *others: Value) -> Value:
    shape = x.shape
    for other in others:
        if other.dtype != x.dtype:
            raise UnsupportedError(f"{node.op_type} cannot mix {x.dtype} and {other.dtype}")
        shape = broadcast(shape, other.shape)
    return Value(x.dtype, shape)


def _comparison(node: Node, x: Value, y: Value) -> Value:
    return Value(BOOL, _arithmetic(node, x, y).shape)


def _where(node: Node, condition: Value, x: Value, y: Value) -> Value:
    return Value(x.dtype, broadcast(_arithmetic(node, x, y).shape, condition.shape))


def _sizes(vector: Value) -> Shape | None:
    known = shape_values.of_value(vector)
    return None if known is None else tuple(dims.fresh() if size is None else size for size in known)


def measured_shapes(vector: Value) -> tuple[Shape, ...]:
    """What the vector can hold, if it is the shape of a tensor whose rank the data decide."""
    match vector.node:
        case Node("Cast", [Value() as source]):
            return measured_shapes(source)
        case Node("Shape", [Value(shape=None) as source], attrs) if not attrs:
            return source.possible_shapes
    return ()


def _shape(node: Node, x: Value) -> Value:
    part = slice(node.attrs.get("start", 0), node.attrs.get("end"))
    return Value(INT64, (dims.fresh() if x.shape is None else len(x.shape[part]),))


def _reshape(node: Node, x: Value, target: Value) -> Value:
    if (wanted := shape_values.of_value(target)) is None:
        return Value(x.dtype, None, possible_shapes=measured_shapes(target))
    sizes = [None if size == -1 else size for size in wanted]
    if not node.attrs.get("allowzero"):
        sizes = [(x.shape[i] if x.shape else None) if size == 0 else size for i, size in enumerate(sizes)]
    rest = None
    if x.shape is not None and sizes.count(None) == 1:
        rest = dims.quotient(dims.product(x.shape), dims.product(size for size in sizes if size is not None))
    return Value(
        x.dtype, tuple(size if size is not None else dims.fresh() if rest is None else rest for size in sizes)
    )


def _tile(node: Node, x: Value, repeats: Value) -> Value | None:
    if x.shape is None or (counts := _sizes(repeats)) is None:
        return None
    return Value(x.dtype, tuple(map(dims.product, zip(x.shape, counts, strict=True))))


def _range(node: Node, start: Value, limit: Value, delta: Value) -> Value:
    if start.is_constant and limit.is_constant and delta.is_constant:
        count = math.ceil((limit.array() - start.array()).item() / delta.array().item())
        return Value(start.dtype, (max(count, 0),))
    counts_up = start.shape_values == (0,) and delta.shape_values == (1,)
    return Value(start.dtype, (counts_up and _sizes(limit)) or (dims.fresh(),))


def _slice(
    node: Node, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value | None:
    first, last, chosen = (
        shape_values.of_value(starts),
        shape_values.of_value(ends),
        shape_values.as_ints(axes),
    )
    if x.shape is None or first is None or last is None or chosen is None:
        return None
    shape = list(x.shape)
    for axis, start, end, step in zip(
        chosen, first, last, shape_values.of_value(steps) or [1] * len(first), strict=True
    ):
        size = shape[axis]
        if (
            isinstance(size, int)
            and isinstance(start, int)
            and isinstance(end, int)
            and isinstance(step, int)
        ):
            shape[axis] = len(slice_range(size, start, end, step))
        elif not (start == 0 and step == 1 and (end == size or (isinstance(end, int) and end >= END))):
            shape[axis] = dims.fresh()
    return Value(x.dtype, tuple(shape))


def _concat(node: Node, x: Value, *others: Value) -> Value | None:
    shapes = [part.shape for part in (x, *others) if part.shape and part.dtype == x.dtype]
    if len(shapes) <= len(others):
        return None
    columns = list(zip(*shapes, strict=True))
    shape = [next((size for size in column if isinstance(size, int)), column[0]) for column in columns]
    joined = [size for size in columns[node.attrs["axis"]] if size != 0]
    if len(set(joined)) == 1:
        total = dims.product([len(joined), joined[0]])
    else:
        total = sum(map(int, joined)) if all(isinstance(size, int) for size in joined) else dims.fresh()
    shape[node.attrs["axis"]] = total
    return Value(x.dtype, tuple(shape))


def _transpose(node: Node, x: Value) -> Value | None:
    if x.shape is None or (order := node.attrs.get("perm")) is None:
        return None
    if sorted(order) != list(range(x.rank)):
        raise UnsupportedError(f"{order} is no order of the axes of {x}")
    return Value(x.dtype, tuple(x.shape[axis] for axis in order))


def _squeeze(node: Node, x: Value, axes: Value | None = None) -> Value | None:
    if x.shape is None or (chosen := shape_values.as_ints(axes)) is None:
        return None
    dropped = {range(len(x.shape))[axis] for axis in chosen}
    return Value(x.dtype, tuple(size for axis, size in enumerate(x.shape) if axis not in dropped))


def _unsqueeze(node: Node, x: Value, axes: Value) -> Value | None:
    if x.shape is None or (chosen := shape_values.as_ints(axes)) is None:
        return None
    shape = list(x.shape)
    for axis in sorted(range(len(shape) + len(chosen))[axis] for axis in chosen):
        shape.insert(axis, 1)
    return Value(x.dtype, tuple(shape))


def _gather(node: Node, x: Value, indices: Value) -> Value | None:
    if not x.shape or indices.shape is None or indices.dtype not in (INT64, INT32):
        return None
    axis = range(len(x.shape))[node.attrs.get("axis", 0)]
    return Value(x.dtype, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _global_pool(node: Node, x: Value) -> Value | None:
    return Value(x.dtype, (*x.shape[:2], *[1] * (len(x.shape) - 2))) if x.shape else None


def _matmul(node: Node, x: Value, y: Value) -> Value | None:
    if not x.shape or not y.shape or min(len(x.shape), len(y.shape)) < 2 or x.dtype != y.dtype:
        return None
    return Value(x.dtype, (*(broadcast(x.shape[:-2], y.shape[:-2]) or ()), x.shape[-2], y.shape[-1]))


def _conv(node: Node, x: Value, weight: Value, bias: Value | None = None) -> Value | None:
    if not x.shape or not weight.shape or "auto_pad" in node.attrs or x.dtype != weight.dtype:
        return None
    rank = len(x.shape) - 2
    ones, pads = [1] * rank, node.attrs.get("pads", [0] * 2 * rank)
    strides, dilations = node.attrs.get("strides", ones), node.attrs.get("dilations", ones)
    sizes: list[Dim] = []
    for i, (size, kernel) in enumerate(zip(x.shape[2:], weight.shape[2:], strict=True)):
        if not isinstance(kernel, int):
            return None
        growth = pads[i] + pads[i + rank] - dilations[i] * (kernel - 1)
        if isinstance(size, int):
            sizes.append((size + growth - 1) // strides[i] + 1)
        else:
            sizes.append(size if growth == 0 and strides[i] == 1 else dims.fresh())
    return Value(x.dtype, (x.shape[0], weight.shape[0], *sizes))


def _resize(
    node: Node, x: Value, roi: Value | None = None, scales: Value | None = None, sizes: Value | None = None
) -> Value | None:
    if x.shape is None or "axes" in node.attrs or "keep_aspect_ratio_policy" in node.attrs:
        return None
    if sizes is not None:
        return Value(x.dtype, _sizes(sizes) or dims.unknown_shape(len(x.shape)))
    if scales is None or not scales.is_constant:
        return None
    return Value(x.dtype, tuple(map(_scaled, x.shape, scales.array())))


def _scaled(size: Dim, scale: float) -> Dim:
    if isinstance(size, int):
        return int(FLOAT32.type(size) * scale)
    return dims.product([size, int(scale)]) if scale == int(scale) else dims.fresh()


def _constant_of_shape(node: Node, shape: Value) -> Value:
    dtype = node.attrs["value"].dtype if "value" in node.attrs else FLOAT32
    return Value(dtype, _sizes(shape), possible_shapes=measured_shapes(shape))


_SHAPE_PRESERVING = """Abs BatchNormalization Celu Clip Erf Exp Gelu GroupNormalization HardSigmoid
    HardSwish LayerNormalization LeakyRelu Log Neg Not PRelu Relu Sigmoid Softmax Sqrt Tanh"""
_RULES: dict[str, Callable[..., Value | None]] = {
    **dict.fromkeys(_SHAPE_PRESERVING.split(), _same),
    **dict.fromkeys(["Add", "And", "Div", "Max", "Min", "Mod", "Mul", "Or", "Sub", "Xor"], _arithmetic),
    **dict.fromkeys(COMPARISONS, _comparison),
    "Cast": lambda node, x: Value(node.attrs["to"], x.shape),
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "Conv": _conv,
    "Expand": lambda node, x, shape: Value(x.dtype, broadcast(x.shape, _sizes(shape))),
    "Gather": _gather,
    "GlobalAveragePool": _global_pool,
    "MatMul": _matmul,
    "Pow": lambda node, x, y: Value(x.dtype, broadcast(x.shape, y.shape)),
    "Range": _range,
    "Reshape": _reshape,
    "Resize": _resize,
    "Shape": _shape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
    "Where": _where,
}
