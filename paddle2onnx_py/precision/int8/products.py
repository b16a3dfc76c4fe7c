"""Matrix products in integers, and weights that are only stored in 8 bits. Neither needs calibration."""

import functools
from typing import NamedTuple

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.quantization import dequantize, rescale
from paddle2onnx_py.ir.dtypes import FLOAT32, INT8, Array
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.precision.int8.plan import Moments, Plan
from paddle2onnx_py.precision.int8.rounding import round_with_data
from paddle2onnx_py.precision.int8.weights import (
    INT8_MAX,
    QuantizedWeight,
    channel_axes,
    find_scales,
    weight_limit,
)
from paddle2onnx_py.rewriter import Replacement, Rules, rewrite
from paddle2onnx_py.rewriter.matching import operands, optional_input
from paddle2onnx_py.target import Target

_TINY = 1e-30
_MIN_WEIGHTS = 1 << 16
_MIN_WORK = 48  # multiplications for each element that quantizing adds a pass over


def is_dense(node: Node) -> bool:
    """Whether it multiplies rows by a stored matrix, and adds at most a stored bias."""
    if node.op_type not in ("Gemm", "MatMul") or node.attrs or not channel_axes(node):
        return False
    x, weight, *bias = operands(node)
    return not x.is_constant and bool(x.shape) and weight.rank == 2 and all(b.is_constant for b in bias)


def is_large_product(node: Node) -> bool:
    """Whether an integer kernel saves more time than it takes to quantize the rows."""
    if not is_dense(node):
        return False
    depth, width = map(int, operands(node)[1].dims)
    return depth * width >= max(_MIN_WEIGHTS, _MIN_WORK * (3 * depth + width))


class _Quantized(NamedTuple):
    integers: Value
    scales: Array
    bias: Value | None = None  # the layer's new bias, if calibration has corrected it


def quantize_weights(graph: Graph, plan: Plan, target: Target) -> None:
    rules, quantize_once = Rules(), functools.cache(_quantize_without_data)

    def quantize(g: Helper, layer: Node, position: int, limit: int) -> _Quantized | None:
        weight, axis = layer.inputs[position], channel_axes(layer)[position]
        found, moments = quantize_once(weight, axis, limit), plan.moments.get(layer.outputs[0])
        return _quantize_with_data(g, layer, found.scales, limit, moments) if found and moments else found

    @rules.on("Gemm", "MatMul", when=lambda g, node: node.outputs[0] in plan.integer)
    def multiply_integers(
        g: Helper, node: Node, x: Value, weight: Value, bias: Value | None = None
    ) -> Replacement:
        """Each row gets its own scale at run time, so that no token or sample affects another."""
        if not (quantized := quantize(g, node, 1, weight_limit(target))):
            return None
        peaks, step = g.Max(g.ReduceMax(g.Abs(x), [x.rank - 1]), _TINY), np.float32(1 / INT8_MAX)
        zero = np.uint8(128) if target.int8_activations == "unsigned" else np.int8(0)
        rows = g.DequantizeLinear(g.QuantizeLinear(x / peaks, step, zero), step, zero)
        product = g.MatMul(rows, dequantize(g, quantized.integers, quantized.scales, 1)) * peaks
        return product + bias if (bias := quantized.bias or bias) else product

    @rules.on("Gather", when=lambda g, node: node.outputs[0] in plan.stored)
    def look_up_integers(g: Helper, node: Node, table: Value, indices: Value) -> Replacement:
        """The table stays small in memory too."""
        if target.int8_activations != "unsigned" or not (quantized := quantize(g, node, 0, INT8_MAX)):
            return None
        rows = g.cast(g.Gather(quantized.integers, indices), FLOAT32)
        return rows * g.Gather(g.constant(quantized.scales[:, None]), indices)

    @rules.on(when=lambda g, node: node.outputs[0] in plan.stored)
    def store_integers(g: Helper, node: Node, *inputs: Value | None) -> Replacement:
        restored = list(inputs)
        for position, axis in channel_axes(node).items():
            if quantized := quantize(g, node, position, INT8_MAX):
                restored[position] = rescale(g, quantized.integers, quantized.scales, axis)
                if quantized.bias:
                    restored[2:] = [quantized.bias]
        if node.op_type == "MatMul" and len(restored) == 3:
            return g.MatMul(*restored[:2]) + restored[2]
        return g.emit_many(node.op_type, len(node.outputs), *restored, **node.attrs)

    rewrite(graph, rules, target)


def _quantize_without_data(weight: Value, axis: int, limit: int) -> _Quantized | None:
    assert weight.data is not None
    if not np.isfinite(scales := find_scales(weight.data, axis, limit)).all():
        return None
    data = QuantizedWeight(weight.data, scales, axis, limit)
    return _Quantized(Value(data.dtype, data.shape, data, name=weight.name), scales)


def _quantize_with_data(g: Helper, layer: Node, scales: Array, limit: int, moments: Moments) -> _Quantized:
    weight, bias, axis = operands(layer)[1], optional_input(layer, 2), channel_axes(layer)[1]
    rows = weight.array().swapaxes(0, axis)
    rounded, shift = round_with_data(rows / scales.reshape(-1, *[1] * (rows.ndim - 1)), limit, moments)
    integers = Value(INT8, weight.shape, rounded.swapaxes(0, axis).astype(INT8), name=weight.name)
    return _Quantized(integers, scales, g.constant((bias.array() if bias else 0) - shift * scales, FLOAT32))
