"""Distinct values, histograms, and positions in a sorted sequence."""

from collections.abc import Sequence

import numpy as np

from paddle2onnx_py import Helper, Step, Trait, Value, Vector, mapper
from paddle2onnx_py.helper.guards import may_be_nan
from paddle2onnx_py.helper.sizes import reshape_to
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType, is_float

from .scatter import count_indices

_SHORT_SEQUENCE = 64  # up to here, comparing with every element is faster than a binary search


@mapper(
    "unique",
    ignore=["return_index", "return_inverse", "return_counts", "is_sorted"],
    traits=Trait.DISCONTINUOUS | Trait.ANY_SIZE,
)
def unique(
    g: Helper, x: Value, *, axis: Sequence[int] = (), dtype: DType = INT64, first_seen_order: bool = False
) -> tuple[Value, ...]:
    x, along = (x, g.axis(x, axis[0])) if axis and x.rank > 1 else (g.flatten(x), None)
    keys = _keys_with_distinct_nans(g, x) if along is None and may_be_nan(g, x) else x
    values, *indices = g.emit_many("Unique", 4, keys, axis=along, sorted=int(not first_seen_order))
    if keys is not x:
        values = g.Gather(x, indices[0])
    return values, *(g.cast(index, dtype) for index in indices)


def _keys_with_distinct_nans(g: Helper, x: Value) -> Value:
    """Integers in the order of `x`. Each NaN has one of its own, above those of all numbers."""
    is_nan = g.IsNaN(x)
    ranks = g.emit_many("Unique", 3, g.Where(is_nan, np.inf, x))[2]
    return g.Where(is_nan, ranks + g.arange(g.dim(x, 0)) + 1, ranks)


@mapper(
    "unique_consecutive",
    ignore=["return_inverse", "return_counts"],
    traits=Trait.DISCONTINUOUS | Trait.ANY_SIZE,
)
def unique_consecutive(
    g: Helper, x: Value, *, axis: Sequence[int] = (), dtype: DType = INT64
) -> tuple[Value, ...]:
    x, along = (x, g.axis(x, axis[0])) if axis and x.rank > 1 else (g.flatten(x), 0)
    changes = g.cast(g.Not(g.Equal(g.slice(x, along, 1), g.slice(x, along, 0, -1))), INT64)
    if x.rank > 1:
        changes = g.Min(g.ReduceSum(changes, [i for i in range(x.rank) if i != along], keepdims=0), 1)
    starts_run = g.slice(g.vector([1, changes]), 0, 0, g.dim(x, along))
    starts = g.Squeeze(g.NonZero(starts_run), [0])
    counts = g.slice(g.vector([starts, g.dim(x, along)]), 0, 1) - starts
    return g.Gather(x, starts, axis=along), g.cast(g.CumSum(starts_run, 0) - 1, dtype), g.cast(counts, dtype)


@mapper("bincount")
def bincount(g: Helper, x: Vector, weights: Value | None, minlength: Vector) -> Value:
    length = g.ReduceMax(g.vector([x + 1, minlength]), keepdims=1)
    return count_indices(
        g, x, length, weights and g.cast(weights, FLOAT32 if weights.dtype == FLOAT32 else FLOAT64)
    )


@mapper("histogram", traits=Trait.DISCONTINUOUS | Trait.ANY_SIZE)
def histogram(
    g: Helper,
    x: Value,
    weight: Value | None,
    *,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    density: bool = False,
) -> Value:
    x = g.flatten(x)
    low, high = g.constant(min, x.dtype), g.constant(max, x.dtype)
    if low is high:
        low, high = g.ReduceMin(x, keepdims=0), g.ReduceMax(x, keepdims=0)
        margin = g.cast(g.Equal(low, high), x.dtype)
        low, high = low - margin, high + margin
    bin_index = g.Min(g.cast((x - low) * bins / (high - low), INT64), bins - 1)
    is_inside = g.And(g.GreaterOrEqual(x, low), g.LessOrEqual(x, high))
    bin_index = g.Where(is_inside, bin_index, bins)  # the others go to an extra bin
    counts = count_indices(g, bin_index, g.vector([bins + 1]), weight and g.cast(g.flatten(weight), FLOAT32))
    counts = g.slice(counts, 0, 0, bins)
    if not density:
        return counts
    counts = g.cast(counts, FLOAT32)
    return counts * (bins / g.cast(high - low, FLOAT32) / g.ReduceSum(counts, keepdims=0))


@mapper("searchsorted", traits=Trait.DISCONTINUOUS | Trait.NEEDS_SORTED)
def searchsorted(
    g: Helper, sequence: Value, values: Value, *, out_int32: bool = False, right: bool = False
) -> Value:
    common = _common_dtype(sequence.dtype, values.dtype)
    sequence, needles = g.cast(sequence, common), g.cast(values, common)
    length = sequence.dims[-1]
    if isinstance(length, int) and length <= _SHORT_SEQUENCE:
        rows = g.Unsqueeze(sequence, [-2]) if sequence.rank > 1 else sequence
        precedes = _precedes(g, rows, g.Unsqueeze(needles, [-1]), right)
        positions = g.ReduceSum(g.cast(precedes, INT64), [values.rank], keepdims=0)
    elif sequence.rank == 1:
        positions = reshape_to(g, _binary_search(g, sequence, g.flatten(needles), right), g.dims(values))
    else:
        positions = _binary_search(g, sequence, needles, right)
    if is_float(values.dtype):  # Paddle puts all that is not finite last, even minus infinity
        positions = g.Where(g.Less(g.Abs(values), np.inf), positions, g.scalar(g.dim(sequence, -1)))
    return g.cast(positions, INT32 if out_int32 else INT64)


def _common_dtype(first: DType, second: DType) -> DType:
    """As in C++, any float wins over any integer."""
    return max(first, second, key=lambda dtype: (is_float(dtype), dtype.itemsize))


def _precedes(g: Helper, element: Value, needles: Value, right: bool) -> Value:
    return g.LessOrEqual(element, needles) if right else g.Less(element, needles)


def _binary_search(g: Helper, sequence: Value, needles: Value, right: bool) -> Value:
    length = g.scalar(g.dim(sequence, -1))

    def halve(iteration: Value, position: Value, window: Value) -> Step:
        further = g.Min(position + (window + 1) / 2, length)
        precedes = _precedes(g, g.GatherElements(sequence, further - 1, axis=-1), needles, right)
        return Step([g.Where(precedes, further, position), window / 2], condition=g.Greater(window, 1))

    return g.loop(halve, [g.full(g.dims(needles), 0, INT64), length], condition=g.Greater(length, 0))[0]
