"""Integer kernels for the layers on which they are exact, and float arithmetic for the others.

On x86 without VNNI, OpenVINO adds each pair of products in 16 bits, and saturates. It first shifts a signed
input into 0..255, where two products with weights of up to 127 can overflow. Inputs in 0..127 cannot.
"""

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import INT8, UINT8, DType
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.passes.simplify_qdq import int8_scale, lower_bound
from paddle2onnx_py.rewriter import Rules, rewrite
from paddle2onnx_py.rewriter.matching import operands, optional_input, producer, scalar_value
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.quantized import compute_in_floats
from paddle2onnx_py.targets.onnxruntime.unsigned_weights import has_small_weights

_INT8_MAX = 127


def keep_exact_kernels(graph: Graph, target: Target) -> None:
    """Each exact layer gets its own QDQ nodes, so that no other layer is drawn into integers with it."""
    kept = {node for node in graph.walk() if _is_unsigned(node)}
    rules = Rules()

    def keep(g: Helper, like: Node, dtype: DType, *inputs: Value | None) -> Value:
        (y,) = g.append(like.op_type, inputs, [Value(dtype, like.outputs[0].shape)], "", **like.attrs)
        kept.add(g.nodes[-1])
        return y

    @rules.on("Conv", "Gemm", "MatMul")
    def keep_in_integers(g: Helper, layer: Node, x: Value, weight: Value, *bias: Value) -> Value | None:
        of_input, of_weight = producer(x, "DequantizeLinear"), producer(weight, "DequantizeLinear")
        quantizer = of_input and producer(of_input.inputs[0], "QuantizeLinear")
        if quantizer and quantizer.outputs[0].dtype == UINT8:  # `--int8` made it, and its weights are small
            kept.update(part.node for part in (weight, *bias) if part.node)
            return None
        if not (of_input and quantizer and of_weight) or (scale := int8_scale(quantizer)) is None:
            return None
        source, integers = operands(quantizer)[0], operands(of_weight)[0]
        if (
            not integers.is_constant
            or integers.dtype != INT8
            or scalar_value(optional_input(of_input, 2)) != 0
        ):
            return None
        if has_small_weights(integers):
            zero = g.constant(np.int8(0))
        elif _is_nonnegative(source):
            source, zero = g.Clip(source, 0, _INT8_MAX * scale), g.constant(np.uint8(0))
        else:
            return None
        quantized = keep(g, quantizer, zero.dtype, source, quantizer.inputs[1], zero)
        x = keep(g, of_input, x.dtype, quantized, of_input.inputs[1], zero)
        weight = keep(g, of_weight, weight.dtype, *of_weight.inputs)
        return g.emit(layer.op_type, x, weight, *bias, **layer.attrs)

    if any(node.op_type in ("DequantizeLinear", "QuantizeLinear") for node in graph.walk()):
        rewrite(graph, rules, target)
        compute_in_floats(graph, target, kept)


def _is_unsigned(node: Node) -> bool:
    zero = optional_input(node, 2) if node.op_type in ("DequantizeLinear", "QuantizeLinear") else None
    return zero is not None and zero.dtype == UINT8


def _is_nonnegative(x: Value) -> bool:
    if (clip := producer(x, "Clip")) is None:
        return lower_bound(x) >= 0
    low, high = (scalar_value(optional_input(clip, position)) for position in (1, 2))
    if low is None or high is None or high < 0:
        return False
    return low >= 0 or _is_nonnegative(operands(clip)[0])
