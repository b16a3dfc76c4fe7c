"""Reading and writing slices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paddle2onnx_py import Helper, Value, Vector, mapper
from paddle2onnx_py.helper.idioms import LAST
from paddle2onnx_py.helper.shape_inference import END
from paddle2onnx_py.helper.sizes import Entry, align_to_axis, entries, known, size, sizes


class AxisSlice(NamedTuple):
    """A slice of one axis, as Python has it."""

    axis: int
    start: Entry
    end: Entry
    step: Entry = 1


@mapper("slice", ignore=["infer_flags"])
def slice_(
    g: Helper,
    x: Value,
    starts: Vector,
    ends: Vector,
    *,
    axes: Sequence[int],
    decrease_axis: Sequence[int] = (),
) -> Value:
    if not decrease_axis:
        return g.Slice(x, starts, ends, list(axes)) if axes else x
    slices = [AxisSlice(*part) for part in zip(axes, entries(g, starts), entries(g, ends), strict=True)]
    x = _read(g, x, [part for part in slices if part.axis not in decrease_axis])
    first = {part.axis: part.start for part in slices}
    for axis in sorted(decrease_axis, reverse=True):
        index = first.get(axis, 0)
        x = g.Gather(x, index if isinstance(index, int) else g.scalar(index), axis=axis)
    return x


@mapper("strided_slice")
def strided_slice(
    g: Helper,
    x: Value,
    starts: Vector,
    ends: Vector,
    strides: Vector,
    *,
    axes: Sequence[int],
    old_bounds: bool = False,
) -> Value:
    slices = _axis_slices(g, x, axes, starts, ends, strides)
    return _read(
        g, x, [_from_paddle2_bounds(g, x, part, clamps_end=True) for part in slices] if old_bounds else slices
    )


@mapper("crop")
def crop(g: Helper, x: Value, shape: Vector, offsets: Vector) -> Value:
    starts = offsets if known(offsets) else g.vector([0] * x.rank)
    ends = g.Where(g.Less(shape, 0), LAST, starts + shape)
    result = g.Slice(x, starts, ends, list(range(x.rank)))
    return g.refine_shape(result, [None if extent == -1 else extent for extent in known(shape)])


@mapper("set_value")
def set_value(
    g: Helper,
    x: Value,
    starts: Vector,
    ends: Vector,
    steps: Vector,
    *,
    shape: Sequence[int],
    values: Sequence[float],
    axes: Sequence[int],
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
    old_bounds: bool = False,
) -> Value:
    value = g.constant(np.reshape(values, shape if len(values) != 1 else ()), x.dtype)
    return set_value_with_tensor(
        g,
        x,
        value,
        starts,
        ends,
        steps,
        axes=axes,
        decrease_axes=decrease_axes,
        none_axes=none_axes,
        old_bounds=old_bounds,
    )


@mapper("set_value_with_tensor")
def set_value_with_tensor(
    g: Helper,
    x: Value,
    value: Value,
    starts: Vector,
    ends: Vector,
    steps: Vector,
    *,
    axes: Sequence[int],
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
    old_bounds: bool = False,
    max_index: int | None = None,
) -> Value:
    """`canonicalize` sets `max_index` if the slice is one position, which a loop counts up to that index."""
    value = _align_value(g, g.cast(value, x.dtype), x.rank, decrease_axes, none_axes)
    slices = _axis_slices(g, x, axes, starts, ends, steps)
    if max_index is not None and isinstance(length := x.dims[slices[0].axis], int) and max_index < length:
        return _write_position(g, x, slices[0].axis, starts, value)
    return _write(
        g, x, [_from_paddle2_bounds(g, x, part) for part in slices] if old_bounds else slices, value
    )


def _axis_slices(g: Helper, x: Value, axes: Sequence[int], *bounds: Value) -> list[AxisSlice]:
    columns = [entries(g, vector) for vector in bounds]
    return [AxisSlice(g.axis(x, axis), *rest) for axis, *rest in zip(axes, *columns, strict=True)]


def _from_paddle2_bounds(g: Helper, x: Value, part: AxisSlice, *, clamps_end: bool = False) -> AxisSlice:
    """Going backwards, Paddle 2 reads an end of -1 as "through the first element".

    It moves a start before that element onto it, and in a strided slice any other such end too.
    """
    axis, start, end, step = part
    if isinstance(step, int) and step > 0:
        return part
    first, last, is_backward = -g.dim(x, axis), g.vector([end]), g.Less(g.vector([step]), 0)
    if not isinstance(start, int) or start < -1:
        start = g.Max(g.vector([start]), first)
    inside = g.Max(last, first) if clamps_end and not (isinstance(end, int) and end >= -1) else last
    (end,) = entries(g, g.Where(g.And(is_backward, g.Equal(last, -1)), -LAST, inside))
    return AxisSlice(axis, start, end, step)


def _read(g: Helper, x: Value, slices: Sequence[AxisSlice]) -> Value:
    if not slices:
        return x
    axes, starts, ends, steps = zip(*(_to_onnx_bounds(g, x, part) for part in slices), strict=True)
    strides = None if all(step == 1 for step in steps) else g.vector(steps)
    return g.Slice(x, g.vector(starts), g.vector(ends), list(axes), strides)


def _to_onnx_bounds(g: Helper, x: Value, part: AxisSlice) -> AxisSlice:
    """Going backwards from before the first element gives nothing, but ONNX would take that element."""
    axis, start, end, step = part
    if isinstance(step, int) and step > 0:
        return part
    if isinstance(start, int) and start >= -1:
        return part
    is_empty = g.And(g.Less(g.vector([step]), 0), g.Less(g.vector([start]), -g.dim(x, axis)))
    return AxisSlice(axis, start, g.Where(is_empty, 0, g.vector([end])), step)


def _align_value(g: Helper, value: Value, rank: int, dropped: Sequence[int], added: Sequence[int]) -> Value:
    """Make a value that broadcasts against an indexed tensor broadcast against the plain slice."""
    layout: list[int | None] = []  # for each axis of the indexed tensor, the slice's, if it has one
    for axis in range(rank + 1):
        layout += [None] * sum(min(place, rank) == axis for place in added)
        if axis < rank and axis not in dropped:
            layout.append(axis)
    own = ([None] * value.rank + layout)[len(layout) :]
    value = g.Squeeze(value, [i for i, axis in enumerate(own) if axis is None])
    first = next((axis for axis in own if axis is not None), rank)
    return g.Unsqueeze(value, sorted(axis - first for axis in dropped if axis > first))


def _write(g: Helper, x: Value, slices: Sequence[AxisSlice], value: Value) -> Value:
    if not slices:
        return g.refine_shape(g.Expand(value, g.dims(x)), x.dims)
    part = slices[0]
    old = _read(g, x, [part])
    new = _write(g, old, slices[1:], value)
    if old is x:
        return new
    if old.dims[part.axis] == 0:
        return x
    if part.step != 1:
        positions = _read(g, g.arange(size(g, x, part.axis)), [part._replace(axis=0)])
        index = g.Expand(align_to_axis(g, positions, part.axis, x.rank), g.dims(old))
        return g.ScatterElements(x, index, new, axis=part.axis)
    return g.refine_shape(_splice(g, x, part, new), x.dims)


def _write_position(g: Helper, x: Value, axis: int, index: Value, value: Value) -> Value:
    shape = g.vector([*sizes(g, x, 0, axis), 1, *sizes(g, x, axis + 1)])
    return g.ScatterElements(x, g.Expand(index, shape), g.Expand(value, shape), axis=axis)


def _splice(g: Helper, x: Value, part: AxisSlice, middle: Value) -> Value:
    axis, start, end, _ = part
    pieces = [middle] if start == 0 else [g.slice(x, axis, 0, start), middle]
    if not (isinstance(end, int) and end >= END):
        is_ordered = (
            isinstance(start, int) and isinstance(end, int) and (0 <= start <= end or start <= end < 0)
        )
        if start != 0 and not is_ordered:  # the end may lie before the start
            end = g.dim(pieces[0], axis) + g.dim(middle, axis)
        pieces.append(g.slice(x, axis, end))
    return g.Concat(*(piece for piece in pieces if piece.dims[axis] != 0), axis=axis)
