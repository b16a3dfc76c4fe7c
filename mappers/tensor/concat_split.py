"""Joining tensors, splitting them, and reversing or rolling them along an axis."""

from collections.abc import Sequence

from paddle2onnx_py import Helper, UnsupportedError, Value, Vector, mapper
from paddle2onnx_py.helper.idioms import LAST
from paddle2onnx_py.helper.sizes import entries, known, reshape_to, size, static_size

from ..common.dynamic_axis import dispatch_on_axis


@mapper("concat")
def concat(g: Helper, x: list[Value], axis: Vector) -> Value:
    def is_possible(along: int) -> bool:
        across = (sizes for i, sizes in enumerate(zip(*(part.dims for part in x), strict=True)) if i != along)
        return all(len({extent for extent in sizes if isinstance(extent, int)}) < 2 for sizes in across)

    highest_rank = max(x, key=lambda part: len(part.shape or ()))
    return dispatch_on_axis(g, highest_rank, axis, lambda along: [_concat(g, x, along)], is_possible)[0]


def _concat(g: Helper, x: list[Value], axis: int) -> Value:
    # Paddle skips an empty part, even one of another rank.
    parts = [part for part in x if 0 not in (part.shape or ())]
    if len(parts) < len(x) and all(part.rank == x[0].rank for part in x):
        parts = [part for part in x if part.dims[axis] != 0]
    parts = [g.flatten(part) if part.shape == () else part for part in parts or x[:1]]
    return g.Concat(*parts, axis=axis)


@mapper("stack")
def stack(g: Helper, x: list[Value], *, axis: int = 0) -> Value:
    if any(part.shape == () for part in x):  # a list of sizes may mix 0-d tensors with those of shape [1]
        return g.Concat(*map(g.flatten, x), axis=0)
    return g.stack(x, axis)


@mapper("split")
def split(g: Helper, x: Value, sections: Vector, axis: Vector) -> list[Value]:
    def is_possible(along: int) -> bool:
        extent, lengths = x.dims[along], known(sections)
        given = [length for length in lengths if isinstance(length, int) and length >= 0]
        return (
            isinstance(extent, str)
            or extent == sum(given)
            or (extent > sum(given) and len(given) < len(lengths))
        )

    return dispatch_on_axis(g, x, axis, lambda along: _split_sections(g, x, sections, along), is_possible)


def _split_sections(g: Helper, x: Value, sections: Value, axis: int) -> list[Value]:
    lengths = known(sections)
    if -1 in lengths or None in lengths:
        rest = g.dim(x, axis) - g.ReduceSum(sections, keepdims=1) - 1  # the sum has the -1 in it
        if -1 in lengths:
            parts = entries(g, sections)
            parts[lengths.index(-1)] = rest
            sections = g.vector(parts)
        else:
            sections = g.Where(g.Less(sections, 0), rest, sections)
    return _split(g, x, sections, axis)


@mapper("split_with_num")
def split_with_num(g: Helper, x: Value, axis: Vector, *, num: int) -> list[Value]:
    def is_possible(along: int) -> bool:
        return isinstance(extent := x.dims[along], str) or extent % num == 0

    return dispatch_on_axis(g, x, axis, lambda along: _split_evenly(g, x, num, along), is_possible)


def _split_evenly(g: Helper, x: Value, num: int, axis: int) -> list[Value]:
    extent = size(g, x, axis)
    if isinstance(extent, int) and extent % num:
        raise UnsupportedError(f"an axis of size {extent} cannot be split into {num} equal parts")
    return _split(g, x, g.vector([extent // num if isinstance(extent, int) else extent / num] * num), axis)


@mapper("unbind", "unstack", ignore=["num"])
def unbind(g: Helper, x: Value, *, axis: int = 0) -> list[Value]:
    outputs = g.op.outputs[0]
    count = len(outputs) if isinstance(outputs, list) else static_size(x, axis)
    return [g.Gather(x, index, axis=g.axis(x, axis)) for index in range(count)]


@mapper("flip")
def flip(g: Helper, x: Value, *, axis: Sequence[int]) -> Value:
    if not axis or x.rank == 0:
        return x
    axes = sorted({g.axis(x, each) for each in axis})
    backwards = [-1] * len(axes)
    return g.refine_shape(g.Slice(x, backwards, [-LAST] * len(axes), axes, backwards), x.dims)


@mapper("reverse")
def reverse(g: Helper, x: Value, axis: list[int]) -> Value:
    return flip(g, x, axis=axis)


@mapper("roll")
def roll(g: Helper, x: Value, shifts: Vector, *, axis: Sequence[int] = ()) -> Value:
    if not axis:
        return reshape_to(g, roll(g, g.flatten(x), shifts, axis=[0]), g.dims(x))
    for shift, each in zip(entries(g, shifts), axis, strict=True):
        along = g.axis(x, each)
        cut = -g.Mod(g.vector([shift]), g.Max(g.dim(x, along), 1))
        if shift != 0 and cut.shape_values != (0,):
            x = g.refine_shape(
                g.Concat(g.slice(x, along, cut), g.slice(x, along, 0, cut), axis=along), x.dims
            )
    return x


def _split(g: Helper, x: Value, sections: Value, axis: int) -> list[Value]:
    lengths = known(sections)
    if len(lengths) == 1:
        return [x]
    parts = g.emit_many("Split", len(lengths), x, sections, axis=axis)
    shapes = ([*x.dims[:axis], length, *x.dims[axis + 1 :]] for length in lengths)
    return list(map(g.refine_shape, parts, shapes))
