"""Reductions along axes. An empty list of axes means all of them."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from paddle2onnx_py import Helper, Trait, UnsupportedError, Value, Vector, mapper
from paddle2onnx_py.helper import shape_values
from paddle2onnx_py.helper.guards import may_be_empty, may_be_nan
from paddle2onnx_py.ir.dtypes import BOOL, FLOAT32, INT32, INT64, DType, is_float, is_integer

Axes: TypeAlias = Value | Sequence[int]


def reduce(g: Helper, op_type: str, x: Value, axes: Axes = (), keepdim: bool = False) -> Value:
    """Emit one of ONNX's Reduce ops over axes as Paddle gives them."""
    if is_narrow_integer(x.dtype):
        return g.cast(reduce(g, op_type, g.cast(x, INT32), axes, keepdim), x.dtype)
    if isinstance(axes, Value):
        if not axes.is_constant and x.shape != ():
            return _reduce_dynamic_axes(g, op_type, x, axes, keepdim)
        axes = shape_values.as_ints(axes) or ()
    if x.shape is not None:
        axes = sorted({g.axis(x, axis) for axis in axes}) if x.shape else ()
    return g.emit(op_type, x, list(axes) or None, keepdims=keepdim)


def extreme(g: Helper, op_type: str, x: Value, axes: Axes = (), keepdim: bool = False) -> Value:
    """A ReduceMax or ReduceMin that is NaN if any element is. ONNX does not define that case."""
    result = reduce(g, op_type, x, axes, keepdim)
    if not may_be_nan(g, x):
        return result
    total = reduce(g, "ReduceL1", x, axes, keepdim)
    return g.Where(g.IsNaN(total), total, result)


def fill_if_empty(g: Helper, result: Value, fill: float, x: Value, axes: Axes) -> Value:
    """The result of reducing `x`, or `fill` if there are no elements to reduce."""
    if x.shape is not None:
        known = shape_values.as_ints(axes) if isinstance(axes, Value) else axes
        if not x.rank or not may_be_empty(g, x, known or range(x.rank)):
            return result
    return g.Where(g.Equal(g.Size(x), 0), fill, result)


def is_narrow_integer(dtype: DType) -> bool:
    """Whether ONNX cannot sum or multiply this dtype. Casting back from int32 wraps as Paddle does."""
    return is_integer(dtype) and dtype.itemsize < INT32.itemsize


def _reduce_dynamic_axes(g: Helper, op_type: str, x: Value, axes: Value, keepdim: bool) -> Value:
    if x.shape is not None and keepdim:
        rank = x.rank
    elif x.shape is not None and isinstance(count := axes.dims[0], int):
        rank = x.rank - count if count else 0
    else:
        raise UnsupportedError("the rank of the result is known only at run time")
    return g.refine_shape(g.emit(op_type, x, axes, keepdims=keepdim), [None] * rank)


@mapper("sum", traits=Trait.ANY_SIZE)
def sum_(g: Helper, x: Value, axis: Vector, *, dtype: DType | None = None, keepdim: bool = False) -> Value:
    return _sum(g, x, axis, dtype, keepdim)


@mapper("nansum", traits=Trait.ANY_SIZE)
def nansum(
    g: Helper, x: Value, *, axis: Sequence[int] = (), dtype: DType | None = None, keepdim: bool = False
) -> Value:
    return _sum(g, g.Where(g.IsNaN(x), 0, x) if is_float(x.dtype) else x, axis, dtype, keepdim)


@mapper("reduce_as")
def reduce_as(g: Helper, x: Value, target: Value) -> Value:
    """Undo a broadcast from the shape of `target`, by summing."""
    x = g.cast(x, _sum_dtype(x))
    if leading := x.rank - target.rank:
        x = reduce(g, "ReduceSum", x, range(leading))
    for axis, size in enumerate(target.dims):
        if size == 1:
            x = reduce(g, "ReduceSum", x, [axis], keepdim=True)
        elif isinstance(size, str) and size != x.dims[axis]:
            total = reduce(g, "ReduceSum", x, [axis], keepdim=True)
            wanted = g.dim(target, axis)
            x = g.slice(g.Where(g.scalar(g.Equal(wanted, 1)), total, x), axis, 0, wanted)
    return x


def _sum(g: Helper, x: Value, axes: Axes, dtype: DType | None, keepdim: bool) -> Value:
    if dtype == BOOL:
        return _any(g, x, axes, keepdim)
    return reduce(g, "ReduceSum", g.cast(x, _sum_dtype(x) if dtype is None else dtype), axes, keepdim)


def _sum_dtype(x: Value) -> DType:
    return INT64 if x.dtype in (BOOL, INT32) else x.dtype


@mapper("mean", traits=Trait.ANY_SIZE)
def mean(g: Helper, x: Value, axis: Vector, *, keepdim: bool = False) -> Value:
    return _mean(g, x, axis, keepdim)


@mapper("mean_all", traits=Trait.ANY_SIZE)
def mean_all(g: Helper, x: Value) -> Value:
    return _mean(g, x, (), keepdim=False)


def _mean(g: Helper, x: Value, axes: Axes, keepdim: bool) -> Value:
    if x.dtype == BOOL:
        return _any(g, x, axes, keepdim)
    result = reduce(g, "ReduceMean", x, axes, keepdim)
    return fill_if_empty(g, result, math.nan, x, axes) if is_float(x.dtype) else result


@mapper("variance", traits=Trait.ANY_SIZE)
def variance(g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
    deviation = x - _mean(g, x, axis, keepdim=True)
    return _mean(g, deviation * deviation, axis, keepdim)


@mapper("var", ignore=["unbiased"], traits=Trait.ANY_SIZE)  # the API has already turned it into `correction`
def var(
    g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False, correction: float = 1.0
) -> Value:
    sizes = g.Gather(g.dims(x), list(axis)) if axis and x.rank else g.dims(x)
    count = g.cast(reduce(g, "ReduceProd", sizes), x.dtype)
    factor = g.Where(g.Less(count, correction), 0, count / (count - correction))
    return variance(g, x, axis=axis, keepdim=keepdim) * factor


@mapper("std", ignore=["unbiased"], traits=Trait.ANY_SIZE)
def std(
    g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False, correction: float = 1.0
) -> Value:
    return g.Sqrt(var(g, x, axis=axis, keepdim=keepdim, correction=correction))


@mapper("prod", traits=Trait.ANY_SIZE)
def prod(g: Helper, x: Value, axis: Vector, *, keepdim: bool = False, reduce_all: bool = False) -> Value:
    return reduce(g, "ReduceProd", x, () if reduce_all else axis, keepdim)


@mapper("max", traits=Trait.ANY_SIZE)
def max_(g: Helper, x: Value, axis: Vector, *, keepdim: bool = False) -> Value:
    return extreme(g, "ReduceMax", x, axis, keepdim)


@mapper("min", traits=Trait.ANY_SIZE)
def min_(g: Helper, x: Value, axis: Vector, *, keepdim: bool = False) -> Value:
    return extreme(g, "ReduceMin", x, axis, keepdim)


@mapper("amax", traits=Trait.ANY_SIZE)
def amax(g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
    return extreme(g, "ReduceMax", x, axis, keepdim)


@mapper("amin", traits=Trait.ANY_SIZE)
def amin(g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
    return extreme(g, "ReduceMin", x, axis, keepdim)


@mapper("any", traits=Trait.ANY_SIZE)
def any_(g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
    return _any(g, x, axis, keepdim)


@mapper("all", traits=Trait.ANY_SIZE)
def all_(g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False) -> Value:
    return g.Greater(reduce(g, "ReduceMin", _to_int_mask(g, x), axis, keepdim), 0)


def _any(g: Helper, x: Value, axes: Axes, keepdim: bool) -> Value:
    return g.Greater(reduce(g, "ReduceMax", _to_int_mask(g, x), axes, keepdim), 0)


def _to_int_mask(g: Helper, x: Value) -> Value:
    """An empty ReduceMin or ReduceMax of it gives a limit of int32, which is right for `all` and `any`."""
    return g.cast(g.cast(x, BOOL), INT32)


@mapper("logsumexp", traits=Trait.ANY_SIZE)
def logsumexp(
    g: Helper, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False, reduce_all: bool = False
) -> Value:
    axis = () if reduce_all else axis
    result = reduce(g, "ReduceLogSumExp", x, axis, keepdim)
    result += result - result  # Paddle subtracts the maximum, and gets NaN where that is infinite
    return fill_if_empty(g, result, -math.inf, x, axis)


def _register_arg_reductions(name: str) -> None:
    @mapper(f"arg{name.lower()}", traits=Trait.ANY_SIZE | Trait.DISCONTINUOUS)
    def arg_reduce(
        g: Helper,
        x: Value,
        axis: Vector,
        *,
        keepdims: bool = False,
        flatten: bool = False,
        dtype: DType | None = None,
    ) -> Value:
        if may_be_nan(g, x):  # Paddle ignores NaN
            x = g.Where(g.IsNaN(x), -math.inf if name == "Max" else math.inf, x)
        index = _arg_reduce(g, f"Arg{name}", x, None if flatten else axis, keepdims)
        return g.cast(index, INT64 if dtype is None else dtype)

    @mapper(f"{name.lower()}_with_index", traits=Trait.ANY_SIZE | Trait.DISCONTINUOUS)
    def reduce_with_index(
        g: Helper, x: Value, *, dim: int, keepdim: bool = False, flatten: bool = False
    ) -> tuple[Value, Value]:
        values = extreme(g, f"Reduce{name}", x, () if flatten else [dim], keepdim)
        return values, _arg_reduce(g, f"Arg{name}", x, None if flatten else g.vector([dim]), keepdim)


_register_arg_reductions("Max")
_register_arg_reductions("Min")


def _arg_reduce(g: Helper, op_type: str, x: Value, axis: Value | None, keepdim: bool) -> Value:
    if axis is None or x.shape == ():
        index = g.emit(op_type, g.flatten(x), axis=0, keepdims=False)
        return g.Unsqueeze(index, list(range(x.rank)) if axis is None else [0]) if keepdim else index
    if known := shape_values.as_ints(axis):
        return g.emit(op_type, x, axis=known[0] if x.shape is None else g.axis(x, known[0]), keepdims=keepdim)
    # ONNX takes the axis as an attribute, so reshape the tensor to have it at position 1.
    axis, sizes = g.Mod(axis, x.rank), g.dims(x)
    before, after = g.slice(sizes, 0, 0, axis), g.slice(sizes, 0, axis + 1)
    three_axes = [reduce(g, "ReduceProd", before), g.Gather(sizes, axis), reduce(g, "ReduceProd", after)]
    index = g.emit(op_type, g.Reshape(x, three_axes, allowzero=1), axis=1)
    shape = g.refine_shape(g.vector([before, *[1] * keepdim, after]), [x.rank if keepdim else x.rank - 1])
    return g.Reshape(index, shape, allowzero=1)


@mapper(
    "check_numerics",
    ignore=["check_nan_inf_level", "op_type", "stack_height_limit", "var_name"],
    only={"output_dir": ""},
)
def check_numerics(g: Helper, x: Value) -> tuple[Value, Value]:
    """The counts of NaN, infinity and zero, and the largest, smallest and mean value. Nothing is raised."""
    x = g.cast(g.flatten(x), FLOAT32)
    counts = [g.ReduceSum(g.cast(found, INT64)) for found in (g.IsNaN(x), g.IsInf(x), g.Equal(x, 0))]
    return g.Concat(*counts, axis=0), g.Concat(g.ReduceMax(x), g.ReduceMin(x), g.ReduceMean(x), axis=0)
