"""Matrix products in integers, and weights that are only stored in 8 bits. Neither needs calibration."""

import functools

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.quantization import dequantize, rescale
from paddle2onnx_py.ir.dtypes import FLOAT32, Array
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.precision.int8.weights import (
    INT8_MAX,
    QuantizedWeight,
    channel_axes,
    expected_shift,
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


def quantize_weights(graph: Graph, plan: Plan, target: Target) -> None:
    rules = Rules()

    @functools.cache
    def quantize(weight: Value, axis: int, limit: int) -> tuple[Value, Array] | None:
        assert weight.data is not None
        if not np.isfinite(scales := find_scales(weight.data, axis, limit)).all():
            return None
        data = QuantizedWeight(weight.data, scales, axis, limit)
        return Value(data.dtype, data.shape, data, name=weight.name), scales

    def correct_bias(g: Helper, layer: Node, quantized: tuple[Value, Array]) -> Value | None:
        """The layer's bias, less the mean error that calibration expects."""
        weight, bias = operands(layer)[1], optional_input(layer, 2)
        if (means := plan.input_means.get(layer.outputs[0])) is None:
            return bias
        integers, scales = quantized
        restored = integers.array() * (scales[:, None, None, None] if layer.op_type == "Conv" else scales)
        shift = expected_shift(layer, restored - weight.array(), means)
        return g.constant((bias.array() if bias else 0) - shift, FLOAT32)

    @rules.on("Gemm", "MatMul", when=lambda g, node: node.outputs[0] in plan.integer)
    def multiply_integers(g: Helper, node: Node, x: Value, weight: Value, *_: Value) -> Replacement:
        """Each row gets its own scale at run time, so that no token or sample affects another."""
        if not (quantized := quantize(weight, 1, weight_limit(target))):
            return None
        peaks = g.Max(g.ReduceMax(g.Abs(x), [x.rank - 1]), _TINY)
        parameters = 1 / INT8_MAX, np.uint8(128) if target.int8_activations == "unsigned" else np.int8(0)
        rows = g.QuantizeLinear(x / peaks, *parameters)
        rows = g.DequantizeLinear(rows, np.float32(parameters[0]), parameters[1])
        product = g.MatMul(rows, dequantize(g, *quantized, 1)) * peaks
        return product + bias if (bias := correct_bias(g, node, quantized)) else product

    @rules.on("Gather", when=lambda g, node: node.outputs[0] in plan.stored)
    def look_up_integers(g: Helper, node: Node, table: Value, indices: Value) -> Replacement:
        """The table stays small in memory too."""
        if target.int8_activations != "unsigned" or not (quantized := quantize(table, 0, INT8_MAX)):
            return None
        integers, scales = quantized
        return g.cast(g.Gather(integers, indices), FLOAT32) * g.Gather(g.constant(scales[:, None]), indices)

    @rules.on(when=lambda g, node: node.outputs[0] in plan.stored)
    def store_integers(g: Helper, node: Node, *inputs: Value | None) -> Replacement:
        restored, quantized = list(inputs), None
        for position, axis in channel_axes(node).items():
            if quantized := quantize(inputs[position], axis, INT8_MAX):
                restored[position] = rescale(g, *quantized, axis)
        if quantized and node.outputs[0] in plan.input_means:
            restored[2:] = [correct_bias(g, node, quantized)]
            if node.op_type == "MatMul":
                return g.MatMul(*restored[:2]) + restored[2]
        return g.emit_many(node.op_type, len(node.outputs), *restored, **node.attrs)

    rewrite(graph, rules, target)
