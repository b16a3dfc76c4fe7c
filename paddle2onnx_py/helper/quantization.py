"""Emitting int8 tensors and their DequantizeLinear nodes."""

from collections.abc import Callable

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.idioms import before_cast
from paddle2onnx_py.ir.dtypes import FLOAT32, INT8, Array
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.ir.weights import ComputedWeight

SAFE_WEIGHT = 64  # x86 without VNNI adds two products in 16 bits, which hold 2 * 255 * 64


def lazy_int8(g: Helper, like: Value, compute: Callable[[], Array]) -> Value:
    return g.constant(ComputedWeight(INT8, tuple(map(int, like.dims)), compute))


def as_int8(g: Helper, x: Value) -> Value | None:
    """The int8 tensor that holds the same numbers. Paddle usually keeps quantized values in floats."""
    if x.dtype == INT8:
        return x
    if (source := before_cast(x)).dtype == INT8:
        return source
    if x.is_constant and np.array_equal(array := x.array(), np.clip(np.rint(array), -128, 127)):
        return lazy_int8(g, x, x.array)
    return None


def dequantize(g: Helper, quantized: Value, scales: Array, axis: int | None) -> Value:
    """With one scale, or with one for each index along `axis`. The zero point is 0."""
    scales = scales.reshape(() if axis is None else -1)
    if quantized.is_constant and not scales.all():
        # A bias is quantized by dividing by the scale. A channel of zeros can have any scale.
        is_zero = ~quantized.array().any(tuple(other for other in range(quantized.rank) if other != axis))
        scales = np.where(is_zero & (scales == 0), scales.max() or 1, scales)
    return g.DequantizeLinear(quantized, g.constant(scales, FLOAT32), np.zeros(scales.shape, INT8), axis=axis)


def rescale(g: Helper, integers: Value, scales: Array, axis: int) -> Value:
    """Like `dequantize`, in plain ops. Runtimes fold these when they load a model."""
    shape = [-1 if other == axis % integers.rank else 1 for other in range(integers.rank)]
    (floats,) = g.append("Cast", [integers], [Value(FLOAT32, integers.shape)], to=FLOAT32)
    return floats * g.constant(scales.reshape(shape), FLOAT32)
