"""Each op on padded tensors. No element of a result depends on the padding."""

import functools
import math
from collections.abc import Callable, Sequence

from paddle2onnx_py.helper import shape_values
from paddle2onnx_py.helper.sizes import Entry, align_to_axis, entries, with_rank
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim
from paddle2onnx_py.ir.dtypes import is_float
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.ir.op_classes import SHAPE_READERS
from paddle2onnx_py.rewriter.matching import operands, optional_input, producer, scalar_value
from paddle2onnx_py.targets._shared.loop_structure import reads, shape_operands
from paddle2onnx_py.targets._shared.loops.affine import Affine
from paddle2onnx_py.targets._shared.loops.padded_body import PaddedBody, require
from paddle2onnx_py.targets._shared.loops.speculation import is_total_elementwise

# What padding must hold so that it does not change the result.
_NEUTRAL = {"ReduceSum": 0.0, "ReduceMean": 0.0, "ReduceMin": math.inf, "ArgMin": math.inf} | dict.fromkeys(
    ["ArgMax", "LogSoftmax", "ReduceMax", "Softmax"], -math.inf
)


def emit_padded(body: PaddedBody, node: Node) -> None:
    g, old = body.g, node.outputs[0]
    g.origin = node.origin
    if sizes := _read_sizes(body, old):
        body.bind(old, sizes)
    elif any(map(body.axes, reads(node))) or any(body.varies(body[x]) for x in shape_operands(node)):
        require(len(node.outputs) == 1 and not node.domain and not old.is_sequence)
        require(all(x.shape is not None for x in (*reads(node), old)))
        rule = _elementwise if is_total_elementwise(node) else require(_RULES.get(node.op_type))
        new = rule(body, node, *node.inputs)
        fixed = [None if size in body.lengths else size for size in old.dims]
        require(not any(size and dims.symbols(size) & body.lengths.keys() for size in fixed))
        body.bind(old, g.refine_shape(new, fixed))
    else:
        g.nodes.append(copy := body.copy(node))
        for before, after in zip(node.outputs, copy.outputs, strict=True):
            body.bind(before, after)


def _read_sizes(body: PaddedBody, old: Value) -> Value | None:
    """A value that holds sizes, with each from its own source, so that a fixed one is seen to be fixed."""
    if not (old.shape_values and old.node and None not in old.shape_values):
        return None
    is_reader = old.node.op_type in SHAPE_READERS
    if not any(body.axes(x) if is_reader else body.varies(body[x]) for x in reads(old.node)):
        return None
    sizes = [found for size in old.shape_values if size is not None and (found := body.size(size))]
    if len(sizes) < len(old.shape_values):
        return None
    vector = body.g.cast(body.g.vector(sizes), old.dtype)
    return vector if old.shape else body.g.scalar(vector)


def _emit(body: PaddedBody, node: Node, *inputs: Value | None) -> Value:
    """The same op, on these inputs and then on the new values of its others."""
    others = (x and body[x] for x in node.inputs[len(inputs) :])
    return body.g.emit(node.op_type, *inputs, *others, **node.attrs)


def _align(body: PaddedBody, olds: Sequence[Value], news: list[Value], axis: int, size: Dim) -> None:
    """Resize `news` so that they broadcast along an axis, counted from the end, to this old size."""
    g = body.g
    found = [i for i, x in enumerate(olds) if x.rank >= -axis and x.dims[axis] != 1]
    if not any(olds[i].dims[axis] in body.lengths for i in found):
        return
    if not body.size(size):
        lengths = (body.length(olds[i], axis) for i in found)
        body.lengths[size] = functools.reduce(lambda a, b: g.Where(g.Equal(a, 1), b, a), lengths)
    found = [i for i in found if news[i].dims[axis] != 1]
    if size in body.lengths:
        whole = [i for i in found if olds[i].dims[axis] == size][:1] or found
        capacity = functools.reduce(g.Max, [g.dim(news[i], axis) for i in whole] or [g.vector([1])])
    else:
        capacity = require(body.size(size))
    for i in found:
        position = news[i].rank + axis
        if olds[i].dims[axis] == size:
            news[i] = body.resize(news[i], position, capacity)
        else:  # its length may be 1
            positions = g.Min(g.arange(capacity), body.length(olds[i], axis) - 1)
            news[i] = body.read(news[i], position, g.refine_shape(positions, g.arange(capacity).dims))


def _elementwise(body: PaddedBody, node: Node, *inputs: Value | None) -> Value:
    olds, result = list(filter(None, inputs)), node.outputs[0]
    news = [body[x] for x in olds]
    for axis in range(-result.rank, 0):
        _align(body, olds, news, axis, result.dims[axis])
    aligned = iter(news)
    return _emit(body, node, *(x and next(aligned) for x in inputs))


def _mat_mul(body: PaddedBody, node: Node, a: Value, b: Value) -> Value:
    require(a.rank > 1 and b.rank > 1)
    news, result = [body[a], body[b]], node.outputs[0]
    if a.dims[-1] in body.lengths or b.dims[-2] in body.lengths:
        length, left, right = body.length(b, -2), body.in_full(a, a.rank - 1), body.in_full(b, b.rank - 2)
        left = body.resize(left, a.rank - 1, body.g.dim(right, -2))
        news = [body.mask(left, a.rank - 1, length, 0), body.mask(right, b.rank - 2, length, 0)]
    for axis in range(-result.rank, -2):
        _align(body, [a, b], news, axis, result.dims[axis])
    return _emit(body, node, *news)


def _along_axes(body: PaddedBody, node: Node, x: Value, *others: Value) -> Value:
    """A reduction or a Softmax."""
    g, new = body.g, body[x]
    if node.op_type.startswith("Reduce"):
        require(not node.attrs.get("noop_with_empty_axes"))
        axes = require(shape_values.as_ints(others[0])) if others else list(range(x.rank))
    else:
        axes = [node.attrs.get("axis", 0 if node.op_type.startswith("Arg") else -1)]
    if not (padded := sorted({axis % x.rank for axis in axes} & set(body.axes(x)))):
        return _emit(body, node)
    require(is_float(x.dtype) or node.op_type == "ReduceSum")
    require(not node.attrs.get("select_last_index"))
    for axis in padded:
        new = body.resize(new, axis, g.dim(body.in_full(x, axis), axis))
        new = body.mask(new, axis, body.length(x, axis), _NEUTRAL[node.op_type])
    if node.op_type != "ReduceMean":
        return _emit(body, node, new)
    count = functools.reduce(g.Mul, (body.length(x, axis) for axis in axes))
    return g.ReduceSum(new, axes, **node.attrs) / g.cast(g.scalar(count), x.dtype)


def _layer_norm(body: PaddedBody, node: Node, x: Value, *parameters: Value | None) -> Value:
    require(all(axis < node.attrs.get("axis", -1) % x.rank for axis in body.axes(x)))
    return _emit(body, node)


def _trilu(body: PaddedBody, node: Node, x: Value, *diagonal: Value) -> Value:
    new = body[x]
    for axis in body.axes(x):
        new = body.resize(new, axis, body.g.dim(body.in_full(x, axis), axis))
    return _emit(body, node, new)


def _move_axes(body: PaddedBody, node: Node, x: Value, *axes: Value) -> Value:
    """Transpose, Squeeze or Unsqueeze."""
    require(all(axis.is_constant for axis in axes) and (axes or node.op_type == "Transpose"))
    require(len(body.axes(x)) == len(body.axes(node.outputs[0])))
    return _emit(body, node)


def _reshape(body: PaddedBody, node: Node, x: Value, target: Value) -> Value:
    """Only if each padded axis stays whole."""
    g, result = body.g, node.outputs[0]
    before, after = ([dims.product(y.dims[: axis + 1]) for axis in body.axes(y)] for y in (x, result))
    require(before == after and _padded_sizes(body, x) == _padded_sizes(body, result))
    sizes = entries(g, body[target])
    for source, axis in zip(body.axes(x), body.axes(result), strict=True):
        sizes[axis] = g.dim(body[x], source)
    require(not any(map(body.varies, sizes)))
    return _emit(body, node, body[x], g.vector(sizes))


def _padded_sizes(body: PaddedBody, x: Value) -> list[Dim]:
    return [x.dims[axis] for axis in body.axes(x)]


def _gather(body: PaddedBody, node: Node, x: Value, indices: Value) -> Value:
    g, axis, new = body.g, node.attrs.get("axis", 0) % x.rank, body[indices]
    for padded in body.axes(indices):
        new = body.mask(new, padded, body.length(indices, padded), 0)
    if axis not in body.axes(x):
        return _emit(body, node, body[x], new)
    return g.Gather(body.in_full(x, axis), _from_front(body, new, g.scalar(body.length(x, axis))), axis=axis)


def _from_front(body: PaddedBody, index: Value, length: Value) -> Value:
    g = body.g
    if index.is_constant and (index.array() >= 0).all():
        return index
    return g.Where(g.Less(index, 0), index + g.cast(length, index.dtype), index)


def _clamp(body: PaddedBody, bound: Entry, length: Value) -> Value:
    """Where a Slice starts or ends."""
    g = body.g
    if isinstance(bound, int):
        return g.Max(length + bound, 0) if bound < 0 else g.Min(length, bound) if bound else g.vector([0])
    return g.Max(g.Min(_from_front(body, bound, length), length), 0)


def _slice(
    body: PaddedBody, node: Node, x: Value, starts: Value, ends: Value, *others: Value | None
) -> Value:
    g, new, result = body.g, body[x], node.outputs[0]
    axes = require(shape_values.as_ints(optional_input(node, 3)))
    steps = require(shape_values.as_ints(given)) if (given := optional_input(node, 4)) else [1] * len(axes)
    bounds = zip(entries(g, g.vector(body[starts])), entries(g, g.vector(body[ends])), strict=True)
    for axis, step, (start, end) in zip((axis % x.rank for axis in axes), steps, bounds, strict=True):
        if axis not in body.axes(x) and not body.varies(start) and not body.varies(end):
            new = g.slice(new, axis, start, end, step)
            continue
        require(step == 1)
        length, size = body.length(x, axis), result.dims[axis]
        first, last = (_clamp(body, bound, length) for bound in (start, end))
        if not body.size(size):
            body.lengths[size] = g.Max(last - first, 0)
        capacity = g.dim(new, axis) if size in body.lengths else require(body.size(size))
        if isinstance(start, int) and start == 0:
            new = body.resize(new, axis, capacity)
        else:
            new = body.read(new, axis, g.arange(capacity) + first, is_filled=size == 1)
    return new


def _concat(body: PaddedBody, node: Node, *parts: Value) -> Value:
    g, result = body.g, node.outputs[0]
    axis = node.attrs["axis"] % result.rank
    others = {other for part in parts for other in body.axes(part)} - {axis}
    if not any(axis in body.axes(part) for part in parts):
        return _emit(body, node, *_same_sizes(body, parts, result, others))
    require(len({(other, part.dims[other]) for part in parts for other in others}) == len(others))
    size, lengths = result.dims[axis], [body.length(part, axis) for part in parts]
    if not body.size(size):
        body.lengths[size] = functools.reduce(g.Add, lengths)
    capacity = body.capacity(size) if size in body.lengths else require(body.size(size))
    news, positions = _same_sizes(body, parts, result, others), g.arange(capacity)
    joined = news[0] if news[0].dims[axis] == 1 else body.resize(news[0], axis, capacity)
    offset, form = lengths[0], Affine()
    for previous, part, new, length in zip(parts, parts[1:], news[1:], lengths[1:], strict=False):
        form += body.forms.of_size(previous.dims[axis])
        if not others and (source := _sliced_at(body, part, axis, form)):
            new = body.resize(body[source], axis, capacity)
        elif new.dims[axis] != 1:
            new = body.read(new, axis, positions - offset)
        is_earlier = align_to_axis(g, g.Less(positions, offset), axis, result.rank)
        joined, offset = g.Where(is_earlier, joined, new), offset + length
    return joined


def _same_sizes(body: PaddedBody, parts: Sequence[Value], result: Value, axes: set[int]) -> list[Value]:
    """The new values of a Concat's parts, with one size along each of these other axes."""
    news = [body[part] for part in parts]
    for axis in sorted(axes):
        require(result.dims[axis] in body.lengths and all(axis in body.axes(part) for part in parts))
        widest = max(parts, key=lambda part: body[part].dims[axis] != 1)
        news = [body.resize(new, axis, body.g.dim(body[widest], axis)) for new in news]
    return news


def _sliced_at(body: PaddedBody, part: Value, axis: int, offset: Affine) -> Value | None:
    """The tensor that `part` is cut from at this offset. Its elements are then in their places already."""
    node = producer(part, "Slice")
    if not node or optional_input(node, 4) or shape_values.as_ints(optional_input(node, 3)) != [axis]:
        return None
    return operands(node)[0] if body.forms.of_value(operands(node)[1]) == offset else None


def _expand(body: PaddedBody, node: Node, *inputs: Value) -> Value:
    """Expand or ConstantOfShape. Neither needs to repeat its elements along a padded axis."""
    g, result, (*sources, target) = body.g, node.outputs[0], inputs
    sizes = entries(g, body[target])
    for axis in range(-len(sizes), 0):
        source, size = next((x.dims[axis] for x in sources if x.rank >= -axis), 1), result.dims[axis]
        if source in body.lengths or body.varies(sizes[axis]):
            require(source in (1, size))
            if not body.size(size):
                body.lengths[size] = g.vector([sizes[axis]])
            sizes[axis] = 1 if size in body.lengths else require(body.size(size))
    return _emit(body, node, *(with_rank(g, body[x], result.rank) for x in sources), g.vector(sizes))


def _size(body: PaddedBody, node: Node, x: Value) -> Value:
    return body.g.scalar(functools.reduce(body.g.Mul, (body.length(x, axis) for axis in range(x.rank))))


def _range(body: PaddedBody, node: Node, start: Value, limit: Value, step: Value) -> Value:
    g, (size,), forms = body.g, node.outputs[0].dims, body.forms
    require(scalar_value(step) == 1 and not is_float(step.dtype))
    body.lengths.setdefault(size, g.Max(g.vector(body[limit] - body[start]), 0))
    count = forms.of_value(limit) - forms.of_value(start)
    capacity = body.capacities.get(size) or require(body.induction.upper_bound(count))
    return g.cast(g.arange(capacity), step.dtype) + body[start]


_RULES: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(_NEUTRAL, _along_axes),
    **dict.fromkeys(["Squeeze", "Transpose", "Unsqueeze"], _move_axes),
    **dict.fromkeys(["ConstantOfShape", "Expand"], _expand),
    **dict.fromkeys(["LayerNormalization", "RMSNormalization"], _layer_norm),
    "Concat": _concat,
    "Gather": _gather,
    "MatMul": _mat_mul,
    "Range": _range,
    "Reshape": _reshape,
    "Size": _size,
    "Slice": _slice,
    "Trilu": _trilu,
}
