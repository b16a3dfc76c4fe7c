"""The derivatives of the ops that only move data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle2onnx_py import Helper, Value, Vector, mapper, registry
from paddle2onnx_py.helper.idioms import LAST
from paddle2onnx_py.helper.sizes import reshape_to

from ..math.segments import reduce_segments
from ..tensor.scatter import expand_index, scatter_reduce
from .binary import Pair, sum_to


def _scatter_back(g: Helper, x: Value, grad: Value, operands: Sequence[Any], attrs: dict[str, Any]) -> Value:
    """Run the forward op on the positions of `x`, and add each gradient to the position that it finds."""
    op_type, count = g.op.type.removesuffix("_grad"), g.flatten(g.Size(x))
    positions = registry.call(g, op_type, [reshape_to(g, g.arange(count), g.dims(x)), *operands], attrs)
    reduction = None if op_type in ("roll", "slice", "strided_slice") else "add"  # these repeat no position
    total = scatter_reduce(
        g, g.full(count, 0, grad.dtype), g.flatten(positions), g.flatten(grad), 0, reduction
    )
    return reshape_to(g, total, g.dims(x))


@mapper("roll_grad", "slice_grad", "strided_slice_grad", "tile_grad")
def selection_grad(g: Helper, x: Value, grad: Value, *operands: Any, **attrs: Any) -> Value:
    return _scatter_back(g, x, grad, operands, attrs)


@mapper("gather_grad", "gather_nd_grad", "index_select_grad", "take_along_axis_grad")
def gather_grad(g: Helper, x: Value, index: Value, grad: Value, *operands: Any, **attrs: Any) -> Value:
    return _scatter_back(g, x, grad, [index, *operands], attrs)


@mapper("embedding_grad")
def embedding_grad(g: Helper, ids: Vector, table: Value, grad: Value, *, padding_idx: int = -1) -> Value:
    rows = g.Where(g.Unsqueeze(g.Equal(ids, padding_idx), [1]), 0, g.Reshape(grad, [-1, g.dim(table, 1)]))
    return reduce_segments(g, rows, ids, g.dim(table, 0), "SUM")


@mapper("flatten_grad", "reshape_grad", "reshape_double_grad", "squeeze_grad", "unsqueeze_grad")
def reshape_grad(g: Helper, x: Value, grad: Value, axes: Any) -> Value:
    return reshape_to(g, grad, g.dims(x))


@mapper("expand_grad", "expand_as_grad", ignore=["target_shape"])
def expand_grad(g: Helper, x: Value, grad: Value, shape: Any) -> Value:
    return sum_to(g, grad, x)


@mapper("transpose_grad")
def transpose_grad(g: Helper, grad: Value, *, perm: Sequence[int]) -> Value:
    return g.Transpose(grad, perm=np.argsort([axis % grad.rank for axis in perm]).tolist()) if perm else grad


@mapper("concat_grad")
def concat_grad(g: Helper, xs: list[Value], grad: Value, axis: int) -> list[Value]:
    parts, start, axis = [], g.vector([0]), g.axis(grad, axis)
    for x in xs:
        parts.append(g.refine_shape(g.slice(grad, axis, start, start := start + g.dim(x, axis)), x.dims))
    return parts


@mapper("stack_grad")
def stack_grad(g: Helper, xs: Any, grad: Value, *, axis: int = 0) -> list[Value]:
    (outputs,) = g.op.outputs
    return [g.Gather(grad, i, axis=axis) for i in range(len(outputs) if isinstance(outputs, list) else 1)]


@mapper("unstack_grad")
def unstack_grad(g: Helper, grads: list[Value], *, axis: int = 0) -> Value:
    return g.stack(grads, axis)


@mapper("pad_grad")
def pad_grad(g: Helper, x: Any, grad: Value, fill: Any, *, paddings: Sequence[int]) -> Value:
    return g.Slice(
        grad, list(paddings[::2]), [-size or LAST for size in paddings[1::2]], list(range(grad.rank))
    )


@mapper("pad_double_grad")
def pad_double_grad(g: Helper, ddx: Value, fill: Any, *, paddings: Sequence[int]) -> Value:
    return g.Pad(ddx, [*paddings[::2], *paddings[1::2]])


@mapper("scatter_grad", ignore=["overwrite"])
def scatter_grad(g: Helper, index: Vector, updates: Value, grad: Value) -> Pair:
    """With or without `overwrite`, the rows that are written lose what they held."""
    rows = g.Gather(grad, index)
    zeros = g.full(g.dims(rows), 0, grad.dtype)
    return g.ScatterElements(grad, expand_index(g, index, rows), zeros, axis=0), rows


@mapper("scatter_nd_add_grad")
def scatter_nd_add_grad(g: Helper, index: Value, updates: Value, grad: Value) -> Pair:
    return grad, registry.call(g, "gather_nd", [grad, index], {})


@mapper("index_add_grad")
def index_add_grad(g: Helper, index: Vector, added: Value, grad: Value, *, axis: int = 0) -> Pair:
    return grad, g.Gather(grad, index, axis=axis)
