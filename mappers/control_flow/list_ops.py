"""Ops on tensor lists. Each keeps the list in the simplest form that can hold it."""

from collections.abc import Callable
from typing import Any

from paddle2onnx_py import Helper, Step, Trait, UnsupportedError, Value, Vector, mapper, registry
from paddle2onnx_py.helper.unification import placeholder
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import relax_shape
from paddle2onnx_py.ir.dtypes import FLOAT32, INT32
from paddle2onnx_py.ir.program import Var, variables

from .tensor_lists import (
    SequenceList,
    StackedList,
    StaticList,
    TensorList,
    as_sequence,
    concat_lists,
    erase,
    fill_gaps,
    has_shape,
    insert,
    item_at,
    item_type,
)

_MAX_GAP = 1024  # a constant index further past the end is left to run time


@mapper("create_array", ignore=["dtype"])
def create_array(g: Helper) -> StaticList:
    return StaticList()


@mapper("array_length")
def array_length(g: Helper, array: TensorList) -> Value:
    if isinstance(array, StaticList):
        return g.constant([len(array.values)])
    return (
        g.dim(array.tensor, 0) if isinstance(array, StackedList) else g.flatten(g.SequenceLength(array.value))
    )


@mapper("array_append", traits=Trait.INTERNAL)
def array_append(g: Helper, array: TensorList, x: Value, *, stacked: bool = False) -> TensorList:
    """An `array_write` that is known to be at the end."""
    if isinstance(array, StaticList):
        return StaticList((*array.values, x))
    if isinstance(array, StackedList) and (stacked or has_shape(g, array, x.shape)):
        return concat_lists(g, array, StaticList((x,)))
    return SequenceList(insert(g, _to_sequence(g, array, x), x))


@mapper("array_write")
def array_write(g: Helper, array: TensorList, x: Value, i: Vector) -> TensorList:
    """A write past the end leaves a gap, which Paddle does not allow any op to read."""
    if (
        isinstance(array, StaticList)
        and i.is_constant
        and 0 <= (at := i.array().item()) < len(array.values) + _MAX_GAP
    ):
        gap = (g.undefined(Var("")),) * (at - len(array.values))
        return StaticList((*array.values[:at], *gap, x, *array.values[at + 1 :]))
    sequence, position = _to_sequence(g, array, x), g.scalar(i)
    missing = g.Max(position + 1 - g.SequenceLength(sequence), 0)
    (sequence,) = g.loop(lambda _, shorter: Step([insert(g, shorter, x)]), [sequence], trip_count=missing)
    return SequenceList(insert(g, erase(g, sequence, position), x, position))


@mapper("array_read", "slice_array_dense")
def array_read(g: Helper, array: TensorList, i: Vector) -> Value:
    if isinstance(array, StaticList):
        count = len(array.values)
        if i.is_constant and -count <= i.array().item() < count:
            return array.values[int(i.array().item())]
        if item_type(g, array) is None:  # as on a loop's first iteration, under a condition that then fails
            return g.undefined(_first_output(g))
        first = array.values[0]
        if not i.is_constant and not g.is_undefined(first) and has_shape(g, array, first.shape):
            array = StackedList(g.stack(fill_gaps(g, array, first)), first.shape)
    if not isinstance(array, StackedList):
        return item_at(g, _to_sequence(g, array), g.scalar(i))
    item = g.Gather(array.tensor, g.scalar(i))
    return g.refine_shape(item, array.item_shape) if array.item_shape else item


@mapper("array_pop")
def array_pop(g: Helper, array: TensorList, *, index: int) -> tuple[TensorList, Value]:
    item = array_read(g, array, g.constant([index]))
    if isinstance(array, StaticList) and not array.values:
        return array, item
    if isinstance(array, StaticList) and -len(array.values) <= index < len(array.values):
        return StaticList((*array.values[:index], *array.values[index:][1:])), item
    return SequenceList(erase(g, _to_sequence(g, array), g.constant(index))), item


@mapper("slice_array")
def slice_array(g: Helper, array: TensorList, starts: Vector, ends: Vector) -> TensorList:
    """As in Python, except that [-1:0] is the last item. Paddle allows no empty slice."""
    length = array_length(g, array)
    ends = g.Where(g.And(g.Equal(starts, -1), g.Equal(ends, 0)), length, ends)
    return _select_items(g, array, g.Slice(g.arange(length), starts, ends))


@mapper("strided_slice", on=StaticList)
@mapper("strided_slice", on=StackedList)
@mapper("strided_slice", on=SequenceList)
def strided_slice_array(g: Helper, array: TensorList, *bounds: Any, **attrs: Any) -> TensorList:
    positions = g.arange(array_length(g, array))
    return _select_items(g, array, registry.call(g, "strided_slice", [positions, *bounds], attrs))


def _select_items(g: Helper, array: TensorList, positions: Value) -> TensorList:
    if isinstance(array, StaticList) and positions.is_constant:
        return StaticList(tuple(array.values[position] for position in positions.array().tolist()))
    if isinstance(array, StackedList):
        return StackedList(g.Gather(array.tensor, positions), array.item_shape)
    if item_type(g, array) is None:
        return array
    sequence = _to_sequence(g, array)
    (part,) = g.loop(
        lambda i, part: Step([insert(g, part, item_at(g, sequence, g.Gather(positions, i)))]),
        [placeholder(g, sequence)],
        trip_count=g.Size(positions),
    )
    return SequenceList(part)


@mapper("array_to_tensor")
def array_to_tensor(
    g: Helper, array: TensorList, *, axis: int = 0, use_stack: bool = False
) -> tuple[Value, Value | None]:
    """The items joined, and the size of each along the axis."""
    if (like := item_type(g, array)) is None:
        return g.undefined(_first_output(g)), g.constant([], INT32)
    if isinstance(array, StaticList):
        parts = fill_gaps(g, array, like)
        result = g.stack(parts, axis) if use_stack else g.Concat(*parts, axis=axis)
    elif isinstance(array, StackedList):
        result = g.move_axis(array.tensor, 0, axis) if use_stack else _concat_rows(g, array.tensor, axis)
    else:
        result = _concat_sequence(g, array.value, axis, use_stack)
    has_axis = like.shape is None or -like.rank <= axis < like.rank
    return result, g.cast(
        _item_sizes(g, array, lambda x: g.Gather(g.Shape(x), axis)), INT32
    ) if has_axis else None


def _concat_rows(g: Helper, rows: Value, axis: int) -> Value:
    if rows.rank < 2:
        raise UnsupportedError("0-d items cannot be concatenated")
    axis = range(rows.rank - 1)[axis]
    moved = g.move_axis(rows, 0, axis)
    target = [g.dims(moved, 0, axis), g.dim(moved, axis) * g.dim(moved, axis + 1), g.dims(moved, axis + 2)]
    return g.Reshape(moved, target, allowzero=1)


def _concat_sequence(g: Helper, sequence: Value, axis: int, use_stack: bool) -> Value:
    shape = relax_shape(sequence.shape)
    if shape is not None:
        axis = range(len(shape) + use_stack)[axis]
        shape = (*shape[:axis], dims.fresh(), *shape[axis if use_stack else axis + 1 :])
    result = Value(sequence.dtype, shape)
    return g.append("ConcatFromSequence", [sequence], [result], axis=axis, new_axis=int(use_stack))[0]


def _item_sizes(g: Helper, array: TensorList, size_of: Callable[[Value], Value]) -> Value:
    if isinstance(array, StaticList):
        return g.vector([0 if g.is_undefined(x) else size_of(x) for x in array.values])
    count = array_length(g, array)
    if isinstance(array, StackedList):
        return g.Expand(size_of(g.Gather(array.tensor, 0)), count)
    (sizes,) = g.loop(lambda i: Step([], [size_of(item_at(g, array.value, i))]), [], g.scalar(count))
    return sizes


def _to_sequence(g: Helper, array: TensorList, *additions: Value) -> Value:
    like = item_type(g, array, StaticList(additions))
    return as_sequence(g, array, like or Value(_first_output(g).dtype or FLOAT32, None, is_sequence=True))


def _first_output(g: Helper) -> Var:
    return next(variables(g.op.outputs))
