"""Forms on which the rules of the toolkit's own optimizer fail."""

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.folding import is_static, static_shape
from paddle2onnx_py.ir.dtypes import FLOAT32
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.ir.op_classes import RESHAPES
from paddle2onnx_py.rewriter import Rewriter, Rules
from paddle2onnx_py.rewriter.matching import operands, producer, slice_bounds
from paddle2onnx_py.targets._shared.broadcasting import merge_broadcast_axes
from paddle2onnx_py.targets._shared.interface import computed_scalar

rules = Rules()

_NPU_RANK = 4
_ARITHMETIC = ("Add", "Div", "Mul", "Sub")


@rules.on(*_ARITHMETIC)
def merge_axes_beside_constant(g: Helper, node: Node, *inputs: Value) -> Value | None:
    """The rule that brings arithmetic down to four axes can fail on a constant operand."""
    y = node.outputs[0]
    if not is_static(y) or y.rank <= _NPU_RANK or 0 in y.dims or not any(x.is_constant for x in inputs):
        return None
    shapes = merge_broadcast_axes([(1,) * (y.rank - x.rank) + static_shape(x) for x in inputs])
    if len(shapes[0]) > _NPU_RANK + 1:
        return None
    parts = (g.Reshape(x, (1, 1, *shape)[-_NPU_RANK:]) for x, shape in zip(inputs, shapes, strict=True))
    return g.Reshape(g.emit(node.op_type, *parts), static_shape(y))


@rules.replaces("Concat")
def copy_repeated_reshapes(g: Helper, *parts: Value, axis: int) -> Value | None:
    """The rule that moves reshapes past a Concat fails if it meets one of them twice."""
    distinct: list[Value] = []
    for x in parts:
        needs_copy = producer(x, *RESHAPES) is not None
        while needs_copy and x in distinct:
            x = g.Max(x, x)
        distinct.append(x)
    return None if distinct == list(parts) else g.Concat(*distinct, axis=axis)


@rules.on("MaxPool")
def pad_before_large_window(g: Helper, node: Node, x: Value) -> Value | None:
    """The toolkit takes a padded window that is as long as an axis for one that covers it."""
    kernel, pads = node.attrs["kernel_shape"], node.attrs.get("pads", [0])
    if (
        not any(pads)
        or not is_static(x)
        or len(node.outputs) > 1
        or max(node.attrs.get("dilations", [1])) > 1
    ):
        return None
    if all(extent < size for extent, size in zip(kernel, static_shape(x)[2:], strict=True)):
        return None
    # A window that reaches the padding holds the edge too, so copies of the edge change no maximum.
    # It would fuse a Pad into the pool again.
    for i, size in enumerate(static_shape(x)[2:]):
        x = g.Gather(x, np.arange(-pads[i], size + pads[len(kernel) + i]).clip(0, size - 1), axis=i + 2)
    return g.MaxPool(x, **node.attrs | {"pads": None})


@rules.on("Gather")
def copy_shared_table(g: Rewriter, node: Node, x: Value, indices: Value) -> Value | None:
    """The toolkit confuses the results of Gathers from one tensor, if their shapes differ."""
    if x.is_constant or indices.is_constant or len(indices.shape or ()) < 2:
        return None
    first = next((each for each in g.uses[x] if each and each.op_type == "Gather"), node)
    if first.outputs[0].shape == node.outputs[0].shape:
        return None
    return g.Gather(g.Max(x, x), indices, **node.attrs)


@rules.on("Add", "Mul")
def expand_beside_neutral_constant(g: Helper, node: Node, a: Value, b: Value) -> Value | None:
    """The toolkit removes `x + 0` and `x * 1` even if the constant broadcasts `x` to a larger shape."""
    (constant, x), y = (a, b) if a.is_constant else (b, a), node.outputs[0]
    if not constant.is_constant or x.shape == y.shape or not is_static(y):
        return None
    neutral = 1 if node.op_type == "Mul" else 0
    return g.Expand(x, list(static_shape(y))) if (constant.array() == neutral).all() else None


@rules.on("MatMul")
def compute_constant_in_attention(g: Rewriter, node: Node, a: Value, b: Value) -> Value | None:
    """The rule that fuses attention crashes if the queries, the keys or the values are constant."""
    constant, x = (a, b) if a.is_constant else (b, a)
    if x.is_constant or not constant.is_constant or constant.rank != _NPU_RANK:
        return None
    if producer(a, "Softmax") is None and not _reaches_softmax(g, node.outputs[0]):
        return None
    computed = constant + g.cast(computed_scalar(g, x, 0), constant.dtype)
    return g.MatMul(computed, b) if a.is_constant else g.MatMul(a, computed)


@rules.on("MatMul")
def copy_queries_scaled_twice(g: Rewriter, node: Node, a: Value, b: Value) -> Value | None:
    """The toolkit never ends if the queries of an attention are scaled before and after a Transpose."""
    transpose = producer(_scaled_operand(a), "Transpose")
    if transpose is None or _scaled_operand(operands(transpose)[0]) is None:
        return None
    return g.MatMul(g.Max(a, a), b) if _reaches_softmax(g, node.outputs[0]) else None


@rules.on("Where")
def compare_attention_mask(g: Rewriter, node: Node, condition: Value, *choices: Value) -> Value | None:
    """Before a Softmax, the toolkit misreads a mask that is cast to bool."""
    if (cast := producer(condition, "Cast")) is None or not _reaches_softmax(g, node.outputs[0]):
        return None
    return g.Where(g.Equal(g.cast(operands(cast)[0], FLOAT32), 0), *reversed(choices))


@rules.replaces("Pow")
def power_of_constant_by_exp(g: Helper, base: Value, exponent: Value) -> Value | None:
    """The rule that brings a Pow to four axes crashes on a constant base."""
    if not base.is_constant or base.dtype.kind != "f" or not (base.array() > 0).all():
        return None
    return g.Exp(g.cast(exponent, base.dtype) * g.constant(np.log(base.array())))


@rules.replaces("Concat")
def copy_strided_slice(g: Helper, first: Value, *others: Value, axis: int) -> Value | None:
    """The toolkit makes a Conv of a space-to-depth that is written as Slices. That fails above four axes."""
    if len(first.shape or ()) <= _NPU_RANK or not all(map(_is_strided_slice, (first, *others))):
        return None
    return g.Concat(g.Max(first, first), *others, axis=axis)


def _scaled_operand(y: Value) -> Value | None:
    node = producer(y, "Mul")
    computed = [x for x in operands(node) if not x.is_constant] if node else []
    return computed[0] if len(computed) == 1 else None


def _is_strided_slice(x: Value) -> bool:
    bounds = (node := producer(x, "Slice")) and slice_bounds(node)
    return any(step > 1 for _, _, step in (bounds or {}).values())


def _reaches_softmax(g: Rewriter, scores: Value) -> bool:
    """Whether a Softmax reads the scores, perhaps after a scale and a mask."""
    return any(
        user.op_type == "Softmax" or (user.op_type in _ARITHMETIC and _reaches_softmax(g, user.outputs[0]))
        for user in filter(None, g.uses[scores])
    )
