"""Tensors made from numbers and sizes, and plain copies."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle2onnx_py import Helper, UnsupportedError, Value, Vector, mapper
from paddle2onnx_py.helper.sizes import size
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, INT64, DType, is_integer


@mapper("full")
def full(g: Helper, output: Any, *, shape: Sequence[int], value: float, dtype: DType = FLOAT32) -> Value:
    """`output` is the tensor that the in-place form overwrites."""
    if math.prod(shape) == 1:
        return g.constant(np.full(shape, value), _require_real(dtype))
    return g.full(shape, value, _require_real(dtype))


@mapper("full_int_array")
def full_int_array(g: Helper, *, value: Sequence[int], dtype: DType = INT64) -> Value:
    return g.constant(value, dtype)


@mapper("full_with_tensor")
def full_with_tensor(g: Helper, value: Value, shape: Vector, *, dtype: DType = FLOAT32) -> Value:
    if value.is_constant:
        return g.full(shape, value.array().item(), _require_real(dtype))
    return g.Expand(g.cast(g.scalar(value), _require_real(dtype)), shape)


@mapper("full_like", "fill")
def full_like(g: Helper, x: Value, value: Value, *, dtype: DType | None = None) -> Value:
    return full_with_tensor(g, value, g.dims(x), dtype=x.dtype if dtype is None else dtype)


@mapper("full_batch_size_like")
def full_batch_size_like(
    g: Helper,
    x: Value,
    *,
    shape: Sequence[int],
    dtype: DType,
    value: float,
    input_dim_idx: int,
    output_dim_idx: int,
) -> Value:
    batch = size(g, x, input_dim_idx)
    return g.full([*shape[:output_dim_idx], batch, *shape[output_dim_idx + 1 :]], value, _require_real(dtype))


@mapper("empty")
def empty(g: Helper, shape: Vector, *, dtype: DType = FLOAT32) -> Value:
    return g.full(shape, 0, _require_real(dtype))


@mapper("empty_like")
def empty_like(g: Helper, x: Value, *, dtype: DType | None = None) -> Value:
    return empty(g, g.dims(x), dtype=x.dtype if dtype is None else dtype)


@mapper("assign_value")
def assign_value(
    g: Helper, output: Any, *, shape: Sequence[int], dtype: DType, values: Sequence[float]
) -> Value:
    return g.constant(np.reshape(values, shape), _require_real(dtype))


@mapper("assign", "assign_out", "share_data", "memcpy", "memcpy_d2h", "memcpy_h2d", ignore=["dst_place_type"])
def assign(g: Helper, x: Any, output: Any) -> Any:
    return x


@mapper("arange")
def arange(g: Helper, start: Value, end: Value, step: Value, *, dtype: DType = FLOAT64) -> Value:
    start, end, step = _range_bounds(g, (start, end, step), dtype)
    if is_integer(step.dtype) or (step.is_constant and abs(step.array()) == 1):
        return g.cast(g.Range(start, end, step), dtype)
    # Range divides in float64, and would give arange(0, 0.3, 0.1) a fourth element.
    return g.cast(_accumulate_steps(g, start, step, g.Ceil((end - start) / step)), dtype)


@mapper("range_v2")
def closed_range(g: Helper, start: Value, end: Value, step: Value, *, dtype: DType = FLOAT64) -> Value:
    start, end, step = _range_bounds(g, (start, end, step), dtype)
    return g.cast(_accumulate_steps(g, start, step, (end - start) / step + 1), dtype)


@mapper("linspace")
def linspace(g: Helper, start: Value, stop: Value, number: Value, *, dtype: DType) -> Value:
    return g.cast(_linspace(g, g.cast(start, dtype), g.cast(stop, dtype), number), dtype)


@mapper("logspace")
def logspace(g: Helper, start: Value, stop: Value, num: Value, base: Value, *, dtype: DType) -> Value:
    exponents = _linspace(g, g.cast(start, dtype), g.cast(stop, dtype), num)
    return g.cast(g.Pow(g.cast(g.cast(g.scalar(base), dtype), FLOAT64), exponents), dtype)


@mapper("eye")
def eye(g: Helper, num_rows: Vector, num_columns: Vector, *, dtype: DType = FLOAT32) -> Value:
    columns = num_rows if num_columns.shape_values == (-1,) else num_columns
    return g.cast(g.Equal(g.Unsqueeze(g.arange(num_rows), [1]), g.arange(columns)), _require_real(dtype))


@mapper("meshgrid")
def meshgrid(g: Helper, inputs: list[Value]) -> list[Value]:
    vectors = [g.flatten(x) for x in inputs]
    shape = g.vector([size(g, x, 0) for x in vectors])
    return [g.Expand(g.Unsqueeze(x, list(range(1, len(vectors) - i))), shape) for i, x in enumerate(vectors)]


@mapper("one_hot")
def one_hot(g: Helper, x: Value, num_classes: Vector) -> Value:
    return g.cast(g.Equal(g.Unsqueeze(g.cast(x, INT64), [-1]), g.arange(num_classes)), FLOAT32)


@mapper("sequence_mask")
def sequence_mask(g: Helper, x: Value, max_len: Vector, *, out_dtype: DType) -> Value:
    limit = max_len.shape_values[0] if max_len.shape_values else None
    if limit is None or (isinstance(limit, int) and limit < 0):
        longest = g.cast(g.ReduceMax(x, keepdims=0), INT64)
        max_len = g.Where(g.Less(max_len, 0), longest, max_len) if limit is None else longest
    return g.cast(g.Less(g.cast(g.arange(max_len), x.dtype), g.Unsqueeze(x, [-1])), out_dtype)


@mapper("shard_index")
def shard_index(
    g: Helper, x: Value, *, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Value:
    shard_size = -(-index_num // nshards)
    return g.Where(g.Equal(x / shard_size, shard_id), x - shard_id * shard_size, ignore_value)


def _range_bounds(g: Helper, bounds: Sequence[Value], dtype: DType) -> list[Value]:
    wide = dtype if dtype.itemsize >= 4 else INT64 if is_integer(dtype) else FLOAT32
    return [g.cast(g.scalar(bound), wide) for bound in bounds]


def _accumulate_steps(g: Helper, start: Value, step: Value, count: Value) -> Value:
    """Paddle adds the step again and again, and so lets rounding errors accumulate."""
    length = g.Max(g.vector(count), 0)
    return g.CumSum(g.slice(g.Concat(g.flatten(start), g.Expand(step, length), axis=0), 0, 0, -1), 0)


def _linspace(g: Helper, start: Value, stop: Value, number: Value) -> Value:
    """In float64. Each half counts from its own end, as in Paddle, so that both ends are exact."""
    count = g.scalar(g.cast(number, INT64))
    start, stop = (g.cast(g.scalar(x), FLOAT64) for x in (start, stop))
    index, last = g.arange(count), count - 1
    step = g.Where(g.Less(last, 1), 0, (stop - start) / g.cast(g.Max(last, 1), FLOAT64))
    forward, backward = start + step * g.cast(index, FLOAT64), stop - step * g.cast(last - index, FLOAT64)
    return g.Where(g.Less(index, g.Max(count / 2, 1)), forward, backward)


def _require_real(dtype: DType) -> DType:
    if dtype.kind == "c":
        raise UnsupportedError("it fills a tensor with complex numbers")
    return dtype
