"""Ops that ask for a tensor's shape, or change it."""

from collections.abc import Sequence
from itertools import combinations

from paddle2onnx_py import Helper, Trait, Value, Vector, mapper
from paddle2onnx_py.helper.shape_inference import measured_shapes
from paddle2onnx_py.helper.sizes import Entry, entries, known, merge_axes, reshape_to, size, with_rank
from paddle2onnx_py.helper.unification import ensure_shape
from paddle2onnx_py.ir.dims import unknown_shape
from paddle2onnx_py.ir.dtypes import INT32, INT64


@mapper("shape64", traits=Trait.ANY_SIZE)
def shape64(g: Helper, x: Value) -> Value:
    return g.dims(x)


@mapper("shape", traits=Trait.ANY_SIZE)
def shape32(g: Helper, x: Value) -> Value:
    return g.cast(g.dims(x), INT32)


@mapper("numel", traits=Trait.ANY_SIZE)
def numel(g: Helper, x: Value) -> Value:
    return g.Size(x)


@mapper("is_empty", traits=Trait.ANY_SIZE)
def is_empty(g: Helper, x: Value) -> Value:
    return g.Equal(g.Size(x), 0)


@mapper("reshape")
def reshape(g: Helper, x: Value, shape: Vector) -> Value:
    return reshape_to(g, x, shape, zero_copies=not measured_shapes(shape))


@mapper("flatten", traits=Trait.ANY_SIZE)
def flatten(g: Helper, x: Value, *, start_axis: int = 1, stop_axis: int = 1) -> Value:
    if x.rank == 0:
        return g.flatten(x)
    return merge_axes(g, x, g.axis(x, start_axis), g.axis(x, stop_axis) + 1)


@mapper("squeeze")
def squeeze(g: Helper, x: Value, axes: Vector) -> Value:
    """Paddle keeps an axis whose size is not 1, so with a dynamic one the data decide the rank.

    Saving assumes that a dynamic axis is dropped if it is named, and that it stays if no axis is named.
    """
    if x.shape is None:
        return _squeeze_at_run_time(g, x, axes)
    if not axes.is_constant:
        shapes = [unknown_shape(rank) for rank in range(max(x.rank - len(known(axes)), 0), x.rank + 1)]
    else:
        named = {g.axis(x, axis) for axis in axes.array().tolist()}
        chosen = [i for i in range(x.rank) if i in named or not named]
        ones = [i for i in chosen if x.shape[i] == 1]
        dynamic = [i for i in chosen if isinstance(x.shape[i], str)]
        if not dynamic or (named and g.assumes_rank()):
            return g.Squeeze(x, sorted(ones + dynamic))
        drops = [{*ones, *some} for n in range(len(dynamic) + 1) for some in combinations(dynamic, n)]
        shapes = [tuple(n for i, n in enumerate(x.shape) if i not in drop) for drop in drops]
        if named:
            shapes.reverse()
    result = _squeeze_at_run_time(g, x, axes)
    if g.assumes_rank() or len(shapes) == 1:
        return ensure_shape(g, result, shapes[0])
    return g.refine_ranks(result, shapes)


@mapper("unsqueeze")
def unsqueeze(g: Helper, x: Value, axis: Vector) -> Value:
    # Each axis counts in the result of inserting those before it.
    axes = entries(g, axis)
    if x.shape is None or not axis.is_constant:
        for each in axes:
            x = g.Unsqueeze(x, [each]) if isinstance(each, int) else _unsqueeze_at_run_time(g, x, each)
        return x
    is_new = [False] * x.rank
    for each in axis.array().tolist():
        is_new.insert(range(len(is_new) + 1)[each], True)
    return g.Unsqueeze(x, [i for i, new in enumerate(is_new) if new])


@mapper("transpose")
def transpose(g: Helper, x: Value, *, perm: Sequence[int]) -> Value:
    return g.Transpose(x, perm=[axis % len(perm) for axis in perm]) if len(perm) > 1 else x


@mapper("expand")
def expand(g: Helper, x: Value, shape: Vector) -> Value:
    wanted = known(shape)
    own = (1,) * (len(wanted) - x.rank) + x.dims
    target: list[Entry] = []
    # A size of -1 keeps the axis, which a 1 does in ONNX.
    for entry, item, extent in zip(entries(g, shape), wanted, own, strict=True):
        if item in (-1, extent) or (item is None and isinstance(extent, int) and extent != 1):
            target.append(1)
        else:
            target.append(g.Abs(entry) if item is None else entry)
    result = g.Expand(x, g.vector(target))
    return x if result is x else g.refine_shape(result, [None if item == -1 else item for item in wanted])


@mapper("expand_as")
def expand_as(g: Helper, x: Value, y: Value | None, *, target_shape: Sequence[int] = ()) -> Value:
    return expand(g, x, g.vector(target_shape) if y is None else g.dims(y))


@mapper("broadcast_tensors")
def broadcast_tensors(g: Helper, inputs: list[Value]) -> list[Value]:
    broadcast = inputs[0]
    for x in inputs[1:]:
        broadcast = g.Expand(broadcast, g.dims(x))
    return [broadcast, *(g.Expand(x, g.dims(broadcast)) for x in inputs[1:])]


@mapper("tile")
def tile(g: Helper, x: Value, repeat_times: Vector) -> Value:
    count = len(known(repeat_times))
    if count < x.rank:
        repeat_times = g.vector([*[1] * (x.rank - count), *entries(g, repeat_times)])
    return g.Tile(with_rank(g, x, count), repeat_times) if count else x


@mapper("repeat_interleave", ignore=["output_size"])
def repeat_interleave(g: Helper, x: Value, *, repeats: int, axis: int) -> Value:
    axis = g.axis(x, axis)
    copies = g.Expand(g.Unsqueeze(x, [axis + 1]), [repeats, *[1] * (x.rank - axis - 1)])
    return merge_axes(g, copies, axis, axis + 2)


@mapper("repeat_interleave_with_tensor_index", ignore=["output_size"])
def repeat_by_tensor(g: Helper, x: Value, repeats: Vector, *, axis: int) -> Value:
    return g.Gather(x, repeat_indices(g, g.Expand(repeats, g.vector([size(g, x, axis)]))), axis=axis)


def repeat_indices(g: Helper, lengths: Value) -> Value:
    """0 as many times as the first length says, then 1 as many times as the second, and so on."""
    total = g.ReduceSum(lengths, keepdims=1)
    ends = g.CumSum(lengths, 0)
    marks = g.ScatterElements(
        g.full(total + 1, 0, INT64), ends, g.full(g.dims(ends), 1, INT64), reduction="add"
    )
    return g.slice(g.CumSum(marks, 0), 0, 0, -1)


def _squeeze_at_run_time(g: Helper, x: Value, axes: Value) -> Value:
    """Drop those of the axes, or of all if there are none, whose size turns out to be 1."""
    if axes.shape == (0,):
        return g.append("Squeeze", [x], [Value(x.dtype, None)])[0]
    sizes = g.dims(x)
    rank = g.Size(sizes)
    is_named = g.Equal(g.Unsqueeze(g.Mod(axes, g.Max(rank, 1)), [1]), g.arange(rank))
    is_kept = g.Or(
        g.Not(g.Equal(sizes, 1)), g.Equal(g.ReduceSum(g.cast(is_named, INT64), [0], keepdims=0), 0)
    )
    return g.Reshape(x, g.Gather(sizes, g.flatten(g.NonZero(is_kept))), allowzero=1)


def _unsqueeze_at_run_time(g: Helper, x: Value, axis: Value) -> Value:
    rank = x.rank
    position, index = g.Mod(axis, rank + 1), g.arange(rank + 1)
    source = g.Where(g.Equal(index, position), rank, index - g.cast(g.Greater(index, position), INT64))
    return reshape_to(g, x, g.Gather(g.vector([g.dims(x), 1]), source))
